from evaluations.traces.judging import TraceJudging
from evaluations.work import jobs

jobs.register(TraceJudging())
