"""Claiming chunks. Concurrency, rates, budgets and fairness are all applied here, and only here."""

import time
import uuid
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet

from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.programme.budgets import Budgets
from evaluations.work import charges, jobs
from evaluations.work.calls import Cause
from evaluations.work.models import Chunk, Job, Lane
from evaluations.work.rota import Rota

# A rate-limited lane is booked no further ahead than this, so that urgent work can get in.
_BOOKING_HORIZON = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Claim:
    chunk: Chunk
    # In seconds: until its first call may start, and between one call and the next.
    delay: float
    spacing: float
    # On this process's monotonic clock, and never later than the lease really ends.
    leased_until: float


def lease_end() -> datetime:
    return shared_now() + timedelta(seconds=settings.LEASE_SECONDS)


def local_lease_end() -> float:
    """Read this before `lease_end`."""
    return time.monotonic() + float(settings.LEASE_SECONDS)


def release_lapsed() -> None:
    """Take back what silent workers hold. The caller holds the WORK lock."""
    lapsed = Chunk.objects.leased().filter(leased_until__lt=shared_now())
    if chunks := list(lapsed.select_related("job__payer").defer("items")):
        charges.charge_lapsed(chunks)
        Chunk.objects.filter(pk__in=[chunk.pk for chunk in chunks]).release()


def claim(scope: QuerySet[Job], room: int) -> list[Claim]:
    """Lease as many chunks of these jobs as the limits allow, up to `room` calls."""
    with locked(Lock.WORK):
        release_lapsed()
        rota = Rota(Chunk.objects.waiting().filter(job__in=scope))
        if not rota.lanes:
            return []
        traffic, budgets = _Traffic(rota.lanes, room), Budgets()
        leased = Chunk.objects.leased().select_related("job", "lane")
        for held in leased.defer("items", "lane__turns"):
            traffic.occupy(held)
            budgets.reserve(held.job.payer_id, held.reservation)
        claims = _choose(rota, traffic, budgets)
        if claims:
            lease = uuid.uuid4()
            for granted in claims:
                granted.chunk.lease = lease
            claimed = Chunk.objects.filter(pk__in=[granted.chunk.pk for granted in claims])
            claimed.update(lease=lease, leased_until=lease_end())
            traffic.save()
            rota.save()
        return claims


def _choose(rota: Rota, traffic: _Traffic, budgets: Budgets) -> list[Claim]:
    """A chunk that must wait is not overtaken, or smaller ones could keep it waiting for ever."""
    claims = []
    short_of_budget: set[int | None] = set()
    for chunk in rota.offers(traffic.free):
        job = chunk.job
        if min(chunk.size, settings.WORKER_CALLS) > traffic.room:
            break
        if job.payer_id in short_of_budget and chunk.reservation:
            continue
        if not traffic.admits(chunk):
            continue
        if budgets.has_room(job.payer, chunk.reservation):
            budgets.reserve(job.payer_id, chunk.reservation)
            claims.append(traffic.book(chunk))
            rota.served(chunk)
        elif limit := budgets.exhausted(job.payer, chunk.reservation):
            jobs.pause(Job.objects.filter(pk=job.pk), Cause.BUDGET, limit)
        else:
            short_of_budget.add(job.payer_id)
    return claims


class _Traffic:
    """The worker's room, and each lane's calls in flight and booked starts, as a claim goes on."""

    def __init__(self, lanes: list[Lane], room: int) -> None:
        self.room = room
        self._leased_until = local_lease_end()
        self._now = shared_now()
        self._in_flight: Counter[int | None] = Counter()
        self._booked = {
            link.pk: max(link.booked_until, self._now)
            for lane in lanes
            for link in lane.chain
            if link.per_minute
        }

    def occupy(self, chunk: Chunk) -> None:
        self._in_flight.update({chunk.lane_id: chunk.size, chunk.lane.parent_id: chunk.size})

    def free(self, lane: Lane) -> int:
        if self._start(lane) > self._now + _BOOKING_HORIZON:
            return 0
        return max(0, min([self.room, *self._spare(lane).values()]))

    def admits(self, chunk: Chunk) -> bool:
        """If not, what is spare in the lane that is too full is set aside for it."""
        # A chunk cut before its limit was lowered takes the whole lane, and keeps to its width.
        for lane_id, spare in self._spare(chunk.lane).items():
            if spare < chunk.lane.width(chunk.size):
                self._in_flight[lane_id] += spare
                return False
        return True

    def book(self, chunk: Chunk) -> Claim:
        self.room -= chunk.size
        self.occupy(chunk)
        start = self._start(chunk.lane)
        for link in chunk.lane.chain:
            if link.per_minute:
                self._booked[link.pk] = start + link.spacing * chunk.size
        spacing = max(link.spacing for link in chunk.lane.chain)
        delay = (start - self._now).total_seconds()
        return Claim(chunk, delay, spacing.total_seconds(), self._leased_until)

    def save(self) -> None:
        for lane_id, until in self._booked.items():
            Lane.objects.filter(pk=lane_id).update(booked_until=until)

    def _spare(self, lane: Lane) -> dict[int, int]:
        return {
            link.pk: link.concurrency - self._in_flight[link.pk]
            for link in lane.chain
            if link.concurrency
        }

    def _start(self, lane: Lane) -> datetime:
        return max(self._booked.get(link.pk, self._now) for link in lane.chain)
