"""Every worker process runs one loop, which looks for jobs by itself and so needs no broker."""

import logging
import math
import threading
from datetime import timedelta
from typing import Any

from celery import shared_task
from celery.signals import worker_init, worker_shutdown, worker_shutting_down
from django.db import connection
from django.db.models.functions import Now
from django.utils import timezone

from evaluations.ledger.locks import Lock, locked
from evaluations.scoring import providers
from evaluations.work import jobs, leases
from evaluations.work.calls import Cause
from evaluations.work.models import Job
from evaluations.work.schedule import every
from evaluations.work.worker import work_until_done

RETRY_PAUSED_AFTER = timedelta(minutes=5)
LOOK_EVERY_SECONDS = 0.5

_wanted = threading.Event()
_stopping = threading.Event()
logger = logging.getLogger(__name__)


@shared_task
def work() -> None:
    """Spare one worker the wait for its next look."""
    _wanted.set()


@every(timedelta(seconds=5))
def sweep() -> None:
    """Retry what may have mended, and count what a dead worker left of jobs that are paused."""
    jobs.resume(
        Job.objects.filter(
            pause_cause__in=[Cause.OUTAGE, Cause.BUDGET],
            paused_at__lt=timezone.now() - RETRY_PAUSED_AFTER,
        )
    )
    # While a job runs, the loops do this, and they know when the database has just been away.
    if not Job.objects.filter(state=Job.State.RUNNING).exists():
        with locked(Lock.WORK):
            leases.release_lapsed()


def keep_working(stop: threading.Event) -> None:
    unattended = Job.objects.exclude(attended_until__gt=Now())
    while not stop.is_set():
        _wanted.clear()
        try:
            if unattended.filter(state=Job.State.RUNNING).exists():
                work_until_done(unattended, stop=stop, patience=math.inf)
        except Exception as error:
            is_bug = not isinstance(error, jobs.DATABASE_AWAY)
            logger.error("The worker's loop failed: %s. Trying again.", error, exc_info=is_bug)
            connection.close()
            stop.wait(1)
        _wanted.wait(LOOK_EVERY_SECONDS)


_loop = threading.Thread(target=keep_working, args=[_stopping], name="work", daemon=True)


@worker_init.connect
def _start(**signal: Any) -> None:
    providers.warm_up()
    _loop.start()


@worker_shutting_down.connect
def _stop(**signal: Any) -> None:
    _stopping.set()


@worker_shutdown.connect
def _land(**signal: Any) -> None:
    _stopping.set()
    _loop.join()
