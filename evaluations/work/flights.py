"""Chunks whose calls are in the air, and the saving of what comes back."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F

from evaluations.ledger.locks import Lock, locked
from evaluations.work import charges, jobs, leases
from evaluations.work.calls import Call, Context, Halted, Paused, Usage
from evaluations.work.leases import Claim
from evaluations.work.models import Chunk, Job


class Flight:
    def __init__(
        self, claim: Claim, calls: Sequence[Call], context: Context, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.chunk, self.context = claim.chunk, context
        context.leased_until = claim.leased_until
        # Both are keyed by place in the chunk. An item stays until its result is saved.
        self.items: dict[int, Any] = dict(enumerate(claim.chunk.items))
        self.results: dict[int, object] = {}
        self.error: Exception | None = None
        self._gate = asyncio.Semaphore(self.chunk.lane.width(settings.WORKER_CALLS))
        self.tasks = [
            loop.create_task(self._fly(place, call, claim.delay + place * claim.spacing))
            for place, call in enumerate(calls)
        ]

    @property
    def has_landed(self) -> bool:
        return all(task.done() for task in self.tasks)

    @property
    def has_news(self) -> bool:
        return bool(self.results or self.context.usage or self.error or self.has_landed)

    async def _fly(self, place: int, call: Call, delay: float) -> None:
        try:
            async with self._gate:
                await self.context.wait(delay)
                try:
                    self.results[place] = await call(self.context)
                except asyncio.CancelledError:
                    self.context.usage += self.chunk.most  # it was sent, and will be billed
                    raise
        except Halted:
            pass
        except Exception as error:
            self.error = self.error or error
            self.context.halt.set()


def settle(flights: Sequence[Flight]) -> None:
    """Save results and spend, put back or delete landed chunks, and renew the other leases."""
    with locked(Lock.WORK):
        leased_until = leases.local_lease_end()
        held = _still_held(flights)
        _charge(flights, held)
        by_job: dict[Job, dict[Flight, list[Any]]] = defaultdict(dict)
        for flight, items in held.items():
            by_job[flight.chunk.job][flight] = items
        for job, its_flights in by_job.items():
            held |= _save(job, its_flights)
            if error := next((flight.error for flight in its_flights if flight.error), None):
                stop(job, error)
        _update_chunks(held)
        running = Job.objects.filter(pk__in=[job.pk for job in by_job], state=Job.State.RUNNING)
        going_on = set(running.values_list("pk", flat=True))

    # Only after the commit, so that a failed one can be tried again with nothing lost.
    for flight in flights:
        for place in flight.results:
            del flight.items[place]
        flight.results, flight.error, flight.context.usage = {}, None, Usage()
        if flight in held and flight.chunk.job_id in going_on:
            flight.context.leased_until = leased_until
        else:
            flight.context.halt.set()


def stop(job: Job, error: Exception) -> None:
    if isinstance(error, Paused):
        jobs.pause(Job.objects.filter(pk=job.pk), error.cause, str(error))
    else:
        jobs.pause_on_error(job, error)


def _still_held(flights: Sequence[Flight]) -> dict[Flight, list[Any]]:
    """Those whose lease is still ours, with the items that the database has yet to see answered.

    It can know better than we do: a commit may succeed although its reply is lost.
    """
    by_lease = {(flight.chunk.pk, flight.chunk.lease): flight for flight in flights}
    rows = Chunk.objects.filter(pk__in=[flight.chunk.pk for flight in flights])
    held = {}
    for pk, lease, items, state in rows.values_list("pk", "lease", "items", "job__state"):
        if flight := by_lease.get((pk, lease)):
            held[flight], flight.chunk.job.state = items, state
    return held


def _charge(flights: Sequence[Flight], held: dict[Flight, list[Any]]) -> None:
    usage: dict[Job, Usage] = defaultdict(Usage)
    for flight in flights:  # money is spent even where the lease was lost
        usage[flight.chunk.job] += flight.context.usage
        if flight.has_landed and flight not in held:
            charges.refund_lapsed(flight.chunk)
    for job, spent in usage.items():
        charges.charge(job, spent)


def _save(job: Job, held: dict[Flight, list[Any]]) -> dict[Flight, list[Any]]:
    """Store one job's new results, and give the items then left in each chunk that had some."""
    results: list[object] = []
    left = {}
    for flight, items in held.items():
        new = [place for place in flight.results if flight.items[place] in items]
        if new:
            results += [flight.results[place] for place in new]
            answered = [flight.items[place] for place in new]
            left[flight] = [item for item in items if item not in answered]
    if not results or not job.is_open:
        return {}
    try:
        with transaction.atomic():
            jobs.HANDLERS[job.kind].save(job, results)
    except jobs.DATABASE_AWAY:
        raise
    except Exception as error:
        jobs.pause_on_error(job, error)
        return {}
    Job.objects.filter(pk=job.pk).update(calls_done=F("calls_done") + len(results))
    for flight, items in left.items():
        if items:
            Chunk.objects.filter(pk=flight.chunk.pk).update(items=items, size=len(items))
    return left


def _update_chunks(held: dict[Flight, list[Any]]) -> None:
    done: list[int] = []
    put_back: list[int] = []
    flying: list[int] = []
    for flight, items in held.items():
        (done if not items else put_back if flight.has_landed else flying).append(flight.chunk.pk)
    if done:
        Chunk.objects.filter(pk__in=done).delete()
    if put_back:
        Chunk.objects.filter(pk__in=put_back).release()
    if flying:
        Chunk.objects.filter(pk__in=flying).update(leased_until=leases.lease_end())
