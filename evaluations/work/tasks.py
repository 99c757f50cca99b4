import threading
from datetime import timedelta
from typing import Any

from celery import shared_task
from celery.signals import worker_init, worker_shutting_down
from django.utils import timezone

from evaluations.scoring import providers
from evaluations.work import jobs
from evaluations.work.calls import Cause
from evaluations.work.models import Job
from evaluations.work.schedule import every
from evaluations.work.worker import work_until_done

RETRY_PAUSED_AFTER = timedelta(minutes=5)

_wanted = threading.Event()
_working = threading.Lock()
_stopping = threading.Event()


@shared_task
def work() -> None:
    """One loop per process carries every job, so a message that finds it running leaves a note."""
    _wanted.set()
    while _wanted.is_set() and _working.acquire(blocking=False):
        try:
            _wanted.clear()
            work_until_done(Job.objects.all(), stop=_stopping)
        finally:
            _working.release()


@every(timedelta(seconds=5))
def sweep() -> None:
    """Pick up what a dead worker or a lost message left, and retry what may have mended."""
    jobs.resume(
        Job.objects.filter(
            pause_cause__in=[Cause.OUTAGE, Cause.BUDGET],
            paused_at__lt=timezone.now() - RETRY_PAUSED_AFTER,
        )
    )
    if Job.objects.filter(state=Job.State.RUNNING).exists():
        jobs.wake_workers()


@worker_init.connect
def _warm_up(**signal: Any) -> None:
    providers.warm_up()


@worker_shutting_down.connect
def _stop(**signal: Any) -> None:
    _stopping.set()
