import threading
from datetime import timedelta
from typing import Any

from celery.signals import worker_shutting_down

from evaluations.work import jobs
from evaluations.work.schedule import every
lazy from evaluations.traces import judging, retention, sealing

_sealing = threading.Lock()
_stopping = threading.Event()


@every(timedelta(seconds=2))
def seal_traces() -> None:
    """One loop per process, which leaves the worker's other threads to judging and mail."""
    if _sealing.acquire(blocking=False):
        try:
            while not _stopping.is_set() and sealing.catch_up():
                pass
        finally:
            _sealing.release()


@every(timedelta(minutes=1))
def judge_traces() -> None:
    if judging.start_judging():
        jobs.wake_workers()


@every(timedelta(minutes=10))
def tidy_traces() -> None:
    retention.expire()
    sealing.note_new_checks()


@worker_shutting_down.connect
def _stop(**signal: Any) -> None:
    _stopping.set()
