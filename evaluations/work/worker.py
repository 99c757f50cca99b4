"""The loop that does the work, the same in a Celery worker and in a command.

Calls run on an event loop for one tick; then, with the loop stopped, the database is brought up
to date. So no transaction spans a network call, and the ORM needs no threads.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from threading import Event
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import connection
from django.db.models import QuerySet

from evaluations.errors import Refused
from evaluations.ledger.locks import Lock, locked
from evaluations.work import flights, jobs, leases
from evaluations.work.calls import Cause, Context, Paused
from evaluations.work.flights import Flight
from evaluations.work.http import open_http
from evaluations.work.leases import Claim
from evaluations.work.models import Chunk, Job

if TYPE_CHECKING:
    import aiohttp

TICK_SECONDS = 0.05
# With nothing to save, this is how often leases are renewed and new work is looked for.
QUIET_TICK_SECONDS = 0.25
# A worker takes no more at one go, which leaves the rest of a large run to whoever is less busy.
CALLS_A_CLAIM = 400
# How long a stopping worker waits for calls that are already being paid for.
GRACE_SECONDS = 10
DATABASE_PATIENCE_SECONDS = 60
RECONNECT_SECONDS = 0.5
# After an outage every lease looks lapsed. Their workers get this long to come back and renew.
AMNESTY_SECONDS = 2

logger = logging.getLogger(__name__)


def work_until_done(
    scope: QuerySet[Job],
    *,
    stop: Event | None = None,
    on_tick: Callable[[], None] | None = None,
    patience: float = DATABASE_PATIENCE_SECONDS,
) -> None:
    """Work on these jobs until none of them is running, whoever else is working on them too.

    Answers in hand are paid for, so they are held for `patience` seconds if the database is away.
    """
    with asyncio.Runner() as runner:
        http = runner.run(open_http())
        worker = _Worker(scope, runner, http)
        try:
            while not (stop and stop.is_set()) and worker.tick(patience):
                if on_tick:
                    on_tick()
        finally:
            try:
                worker.land()
            finally:
                runner.run(http.close())


class _Worker:
    def __init__(
        self, scope: QuerySet[Job], runner: asyncio.Runner, http: aiohttp.ClientSession
    ) -> None:
        self._scope, self._runner, self._http = scope, runner, http
        self._boarding: dict[Job, list[Claim]] = {}
        self._flights: list[Flight] = []
        self._synced_at = self._sync_due = self._amnesty_ends = time.monotonic()

    def tick(self, patience: float) -> bool:
        """Whether there is more to do."""
        if time.monotonic() >= self._sync_due or any(flight.has_news for flight in self._flights):
            try:
                if not self._sync():
                    return False
            except jobs.DATABASE_AWAY as error:
                if time.monotonic() > self._synced_at + patience:
                    raise
                self._wait_for_database(error)
        self._runner.run(asyncio.sleep(TICK_SECONDS))
        return True

    def land(self) -> None:
        """Save what is answered within the grace period, and put the rest back."""
        deadline = time.monotonic() + GRACE_SECONDS
        for flight in self._flights:
            flight.context.halt.set()
        while self._flights or self._boarding:
            if is_late := time.monotonic() > deadline:
                for task in (task for flight in self._flights for task in flight.tasks):
                    task.cancel()
            self._runner.run(asyncio.sleep(TICK_SECONDS))
            try:
                self._settle()
                for job in list(self._boarding):
                    self._put_back(job)
            except jobs.DATABASE_AWAY as error:
                if is_late:
                    raise
                self._wait_for_database(error)

    def _wait_for_database(self, error: Exception) -> None:
        logger.warning("The database failed: %s. Trying again.", str(error).partition("\n")[0])
        connection.close()
        self._runner.run(asyncio.sleep(RECONNECT_SECONDS))
        self._amnesty_ends = time.monotonic() + AMNESTY_SECONDS

    def _sync(self) -> bool:
        self._settle()
        could_take_more = time.monotonic() >= self._amnesty_ends and self._claim()
        self._take_off()
        jobs.finish_completed(self._scope)
        has_more = bool(self._flights) or self._scope.filter(state=Job.State.RUNNING).exists()
        self._synced_at = time.monotonic()
        self._sync_due = self._synced_at + (0 if could_take_more else QUIET_TICK_SECONDS)
        return has_more

    def _settle(self) -> None:
        if self._flights:
            flights.settle(self._flights)
            self._flights = [flight for flight in self._flights if not flight.has_landed]

    def _claim(self) -> bool:
        """Whether it took as much as one claim may."""
        room = settings.WORKER_CALLS - sum(len(flight.items) for flight in self._flights)
        if self._boarding or room <= 0:
            return False
        claims = leases.claim(self._scope, min(room, CALLS_A_CLAIM))
        for claim in claims:
            self._boarding.setdefault(claim.chunk.job, []).append(claim)
        return sum(claim.chunk.size for claim in claims) > CALLS_A_CLAIM - jobs.CHUNK_SIZE

    def _take_off(self) -> None:
        """If the database fails now, the claims are kept for the next try and not left to lapse."""
        for job, claims in list(self._boarding.items()):
            try:
                calls = jobs.HANDLERS[job.kind].calls(job, [claim.chunk for claim in claims])
            except jobs.DATABASE_AWAY:
                raise
            except Exception as error:
                refused = isinstance(error, Refused)
                flights.stop(job, Paused(Cause.SETUP, str(error)) if refused else error)
                self._put_back(job)
                continue
            self._flights += [
                Flight(claim, its_calls, Context(self._http), self._runner.get_loop())
                for claim, its_calls in zip(claims, calls, strict=True)
            ]
            del self._boarding[job]

    def _put_back(self, job: Job) -> None:
        with locked(Lock.WORK):
            Chunk.objects.filter(job=job, lease=self._boarding[job][0].chunk.lease).release()
        del self._boarding[job]
