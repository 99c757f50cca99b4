"""Claiming chunks. Concurrency, rates, budgets and priority are all applied here, and only here."""

import uuid
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet

from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.programme.budgets import Budgets
from evaluations.work import jobs
from evaluations.work.calls import Cause
from evaluations.work.models import Chunk, Job, Lane

# A rate-limited lane is booked no further ahead than this, so that urgent work can get in.
_BOOKING_HORIZON = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Claim:
    chunk: Chunk
    # In seconds: until its first call may start, and between one call and the next.
    delay: float
    spacing: float


def lease_end() -> datetime:
    return shared_now() + timedelta(seconds=settings.LEASE_SECONDS)


def release_lapsed() -> None:
    Chunk.objects.leased().filter(leased_until__lt=shared_now()).release()


def claim(scope: QuerySet[Job], room: int) -> list[Claim]:
    """Lease as many chunks of these jobs as the limits allow, up to `room` calls."""
    with locked(Lock.WORK):
        release_lapsed()
        waiting = Chunk.objects.waiting().filter(job__in=scope)
        with_work = Lane.objects.filter(Exists(waiting.filter(lane=OuterRef("pk"))))
        lanes = list(with_work.select_related("parent"))
        if not lanes:
            return []
        traffic, budgets = _Traffic(lanes), Budgets()
        for held in Chunk.objects.leased().select_related("job", "lane").defer("items"):
            traffic.occupy(held)
            budgets.reserve(held.job.payer_id, held.reservation)

        claims = []
        for chunk in _candidates(waiting, lanes, traffic, room):
            job = chunk.job
            if chunk.size > room or not traffic.admits(chunk):
                continue
            if budgets.has_room(job.payer, chunk.reservation):
                room -= chunk.size
                budgets.reserve(job.payer_id, chunk.reservation)
                claims.append(traffic.book(chunk))
            elif limit := budgets.exhausted(job.payer, chunk.reservation):
                jobs.pause(Job.objects.filter(pk=job.pk), Cause.BUDGET, limit)

        lease = uuid.uuid4()
        for granted in claims:
            granted.chunk.lease = lease
        claimed = Chunk.objects.filter(pk__in=[granted.chunk.pk for granted in claims])
        claimed.update(lease=lease, leased_until=lease_end())
        traffic.save()
        return claims


def _candidates(
    waiting: QuerySet[Chunk], lanes: list[Lane], traffic: "_Traffic", room: int
) -> list[Chunk]:
    in_order = waiting.select_related("job__payer").order_by("priority", "position", "pk")
    chunks = []
    for lane in lanes:
        # Full chunks need this many rows. The few that are not full are met on the next tick.
        most = -(-traffic.free(lane, room) // lane.width(jobs.CHUNK_SIZE))
        for chunk in in_order.filter(lane=lane)[:most]:
            chunk.lane = lane
            chunks.append(chunk)
    return sorted(chunks, key=lambda chunk: (chunk.priority, chunk.position, chunk.pk))


class _Traffic:
    """Calls in flight and starts booked in each lane, as this claim goes on."""

    def __init__(self, lanes: list[Lane]) -> None:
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

    def free(self, lane: Lane, room: int) -> int:
        limited = [link for link in lane.chain if link.concurrency]
        spare = [(link.concurrency or 0) - self._in_flight[link.pk] for link in limited]
        return max(0, min([room, *spare]))

    def admits(self, chunk: Chunk) -> bool:
        # A chunk cut before its limit was lowered takes the whole lane, and keeps to its width.
        fits = self.free(chunk.lane, chunk.size) >= chunk.lane.width(chunk.size)
        return fits and self._start(chunk.lane) <= self._now + _BOOKING_HORIZON

    def book(self, chunk: Chunk) -> Claim:
        self.occupy(chunk)
        start = self._start(chunk.lane)
        for link in chunk.lane.chain:
            if link.per_minute:
                self._booked[link.pk] = start + link.spacing * chunk.size
        spacing = max(link.spacing for link in chunk.lane.chain)
        return Claim(chunk, (start - self._now).total_seconds(), spacing.total_seconds())

    def save(self) -> None:
        for lane_id, until in self._booked.items():
            Lane.objects.filter(pk=lane_id).update(booked_until=until)

    def _start(self, lane: Lane) -> datetime:
        return max(self._booked.get(link.pk, self._now) for link in lane.chain)
