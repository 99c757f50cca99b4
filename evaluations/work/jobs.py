"""Starting, pausing, resuming and finishing jobs."""

import logging
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any, Protocol

from django.conf import settings
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone
from django.utils.module_loading import import_string

from evaluations.ledger.locks import Lock, locked
from evaluations.work.calls import Call, Cause, Usage
from evaluations.work.models import Chunk, Job, Lane

CHUNK_SIZE = 8
# The database is restarting, or its disk is full. That is no fault of any job.
DATABASE_AWAY = (OperationalError, InterfaceError)

# Sent inside the transaction, with `job`.
job_paused = Signal()

logger = logging.getLogger(__name__)


class Handler(Protocol):
    """One kind of job. A worker keeps no state between these, and may die between any two."""

    kind: str

    def calls(self, job: Job, chunks: Sequence[Chunk]) -> list[list[Call]]:
        """For each chunk, a call for each of its items. May raise `Paused`."""

    def save(self, job: Job, results: Sequence[Any]) -> None:
        """Store what calls returned, in the transaction that strikes out their items."""

    def finish(self, job: Job) -> None:
        """Conclude a job that has no chunks left, in one transaction with `mark_finished`."""


HANDLERS: dict[str, Handler] = {}


def register(handler: Handler) -> None:
    """Call this from the topic's `receivers`, which every process imports."""
    HANDLERS[handler.kind] = handler


def enqueue(job: Job, plan: Mapping[Lane, Sequence[tuple[Any, Usage]]]) -> None:
    """Cut a job into chunks. `plan` gives each lane's items, with the most that each can cost."""
    chunks = [
        Chunk(
            job=job,
            lane=lane,
            priority=job.priority,
            position=position,
            items=[item for item, _ in batch],
            size=len(batch),
            most_cost=max(most.cost for _, most in batch),
            most_unpriced_tokens=max(most.unpriced_tokens for _, most in batch),
        )
        for lane, items in plan.items()
        for position, batch in enumerate(batched(items, lane.width(CHUNK_SIZE)))
    ]
    Chunk.objects.bulk_create(chunks)
    job.calls = sum(chunk.size for chunk in chunks)
    job.save(update_fields=["calls"])


def wake_workers() -> None:
    send_task("evaluations.work.tasks.work")


def send_task(name: str) -> None:
    """Run a task after the commit. The scheduler repeats it, so a lost message costs only time."""

    def send() -> None:
        # Celery is imported now, and not at start-up, where every command would wait for it.
        app = import_string(settings.TASK_APP)
        # One try: neither a page nor a worker with leases to renew can wait for a broker.
        with app.connection_for_write(transport_options={"max_retries": 0}) as broker:
            app.send_task(name, connection=broker, retry=False)

    transaction.on_commit(send, robust=True)


@transaction.atomic
def pause(jobs: QuerySet[Job], cause: Cause, message: str) -> int:
    now = timezone.now()
    count = jobs.filter(state=Job.State.RUNNING).update(
        state=Job.State.PAUSED, pause_cause=cause, pause_message=message, paused_at=now
    )
    for job in Job.objects.filter(state=Job.State.PAUSED, paused_at=now).select_related("payer"):
        job_paused.send(Job, job=job)
    return count


def resume(jobs: QuerySet[Job]) -> int:
    return jobs.filter(state=Job.State.PAUSED).update(
        state=Job.State.RUNNING, pause_cause="", pause_message="", paused_at=None
    )


@locked(Lock.WORK)
def replace(jobs: QuerySet[Job]) -> list[int]:
    """Call off those that are open, and give their ids. Nothing more of them is saved."""
    still_open = jobs.filter(state__in=[Job.State.RUNNING, Job.State.PAUSED])
    # Locked, because finishing a job does not take the WORK lock.
    replaced = list(still_open.select_for_update(of=["self"]).values_list("pk", flat=True))
    Job.objects.filter(pk__in=replaced).update(state=Job.State.REPLACED)
    # Calls in flight keep their place in lanes and budgets until they land.
    Chunk.objects.filter(job__in=replaced, lease=None).delete()
    return replaced


def mark_finished(job: Job) -> bool:
    """False if another worker got there first."""
    running = Job.objects.filter(pk=job.pk, state=Job.State.RUNNING)
    return bool(running.update(state=Job.State.FINISHED))


def finish_completed(jobs: QuerySet[Job]) -> None:
    for job in jobs.filter(state=Job.State.RUNNING, chunks=None):
        try:
            HANDLERS[job.kind].finish(job)
        except DATABASE_AWAY:
            raise
        except Exception as error:
            pause_on_error(job, error)


def pause_on_error(job: Job, error: Exception) -> None:
    """One broken job must not stop the worker that all the others share."""
    logger.error("%s failed", job, exc_info=error)
    message = f"Rejudge met an unexpected {type(error).__name__}. The log has the details."
    pause(Job.objects.filter(pk=job.pk), Cause.SETUP, message)
