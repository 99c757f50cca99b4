from evaluations.events.judging import Judging
from evaluations.work import jobs

jobs.register(Judging())
