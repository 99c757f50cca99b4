from evaluations.capture.capturing import Capturing
from evaluations.work import jobs

jobs.register(Capturing())
