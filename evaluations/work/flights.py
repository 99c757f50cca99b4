"""Chunks whose calls are in the air, and the saving of what comes back."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import F

from evaluations.ledger.locks import Lock, locked
from evaluations.programme.budgets import record_spend
from evaluations.work import jobs, leases
from evaluations.work.calls import Call, Context, Halted, Paused, Usage
from evaluations.work.leases import Claim
from evaluations.work.models import Chunk, Job


class Flight:
    def __init__(
        self, claim: Claim, calls: Sequence[Call], context: Context, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.chunk, self.context = claim.chunk, context
        # Both are keyed by place in the chunk. An item stays until its result is saved.
        self.items: dict[int, Any] = dict(enumerate(claim.chunk.items))
        self.results: dict[int, object] = {}
        self.error: Exception | None = None
        self._gate = asyncio.Semaphore(claim.chunk.lane.width(len(calls)))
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
                self.results[place] = await call(self.context)
        except Halted:
            pass
        except Exception as error:
            self.error = self.error or error
            self.context.halt.set()


def settle(flights: Sequence[Flight]) -> None:
    """Save results and spend, put back or delete landed chunks, and renew the other leases."""
    with locked(Lock.WORK):
        rows = Chunk.objects.filter(pk__in=[flight.chunk.pk for flight in flights])
        states = {
            (pk, lease): state for pk, lease, state in rows.values_list("pk", "lease", "job__state")
        }
        ours = [flight for flight in flights if (flight.chunk.pk, flight.chunk.lease) in states]
        _save(flights, ours)
        _update_chunks(ours)
        stopped = {flight.chunk.job: flight.error for flight in ours if flight.error}
        for job, error in stopped.items():
            stop(job, error)

    # Only after the commit, so that a failed one can be tried again with nothing lost.
    for flight in flights:
        for place in flight.results:
            del flight.items[place]
        flight.results, flight.error, flight.context.usage = {}, None, Usage()
        state = states.get((flight.chunk.pk, flight.chunk.lease))
        if state != Job.State.RUNNING or flight.chunk.job in stopped:
            flight.context.halt.set()


def stop(job: Job, error: Exception) -> None:
    if isinstance(error, Paused):
        jobs.pause(Job.objects.filter(pk=job.pk), error.cause, str(error))
    else:
        jobs.pause_on_error(job, error)


def _save(flights: Sequence[Flight], ours: Sequence[Flight]) -> None:
    usage: dict[Job, Usage] = defaultdict(Usage)
    results: dict[Job, list[object]] = defaultdict(list)
    for flight in flights:  # money is spent even where the lease was lost
        usage[flight.chunk.job] += flight.context.usage
    for flight in ours:
        results[flight.chunk.job] += flight.results.values()
    for job, spent in usage.items():
        if spent:
            record_spend(job.payer, spent)
        if results[job]:
            jobs.HANDLERS[job.kind].save(job, results[job])
        if spent or results[job]:
            Job.objects.filter(pk=job.pk).update(
                calls_done=F("calls_done") + len(results[job]),
                cost=F("cost") + spent.cost,
                unpriced_tokens=F("unpriced_tokens") + spent.unpriced_tokens,
            )


def _update_chunks(flights: Sequence[Flight]) -> None:
    done: list[int] = []
    put_back: list[int] = []
    flying: list[int] = []
    for flight in flights:
        left = [item for place, item in flight.items.items() if place not in flight.results]
        if not left:
            done.append(flight.chunk.pk)
            continue
        if flight.results:
            Chunk.objects.filter(pk=flight.chunk.pk).update(items=left, size=len(left))
        (put_back if flight.has_landed else flying).append(flight.chunk.pk)
    Chunk.objects.filter(pk__in=done).delete()
    Chunk.objects.filter(pk__in=put_back).release()
    Chunk.objects.filter(pk__in=flying).update(leased_until=leases.lease_end())
