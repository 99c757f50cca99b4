from datetime import timedelta

from evaluations.work import jobs
from evaluations.work.schedule import every
from replays.stability import canary


@every(timedelta(hours=1))
def start_canaries() -> None:
    canary.start_due_rounds()
    jobs.wake_workers()
