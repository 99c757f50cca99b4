"""The loop that does the work, the same in a Celery worker and in a command.

Calls run on an event loop for one tick; then, with the loop stopped, the database is brought up
to date. So no transaction spans a network call, and the ORM needs no threads.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from threading import Event
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import OperationalError, connection
from django.db.models import QuerySet

from evaluations.errors import Refused
from evaluations.work import flights, jobs, leases
from evaluations.work.calls import Cause, Context, Paused
from evaluations.work.flights import Flight
from evaluations.work.http import open_http
from evaluations.work.models import Chunk, Job

if TYPE_CHECKING:
    import aiohttp

TICK_SECONDS = 0.05
# With nothing to save, this is how often leases are renewed and new work is looked for.
QUIET_TICK_SECONDS = 0.25
# How long a stopping worker waits for calls that are already being paid for.
GRACE_SECONDS = 10
DATABASE_PATIENCE_SECONDS = 60

logger = logging.getLogger(__name__)


def work_until_done(
    scope: QuerySet[Job], *, stop: Event | None = None, on_tick: Callable[[], None] | None = None
) -> None:
    """Work on these jobs until none of them is running, whoever else is working on them too."""
    with asyncio.Runner() as runner:
        http = runner.run(open_http())
        worker = _Worker(scope, runner, http)
        try:
            while not (stop and stop.is_set()) and worker.tick():
                if on_tick:
                    on_tick()
        finally:
            worker.land()
            runner.run(http.close())


class _Worker:
    def __init__(
        self, scope: QuerySet[Job], runner: asyncio.Runner, http: "aiohttp.ClientSession"
    ) -> None:
        self._scope, self._runner, self._http = scope, runner, http
        self._flights: list[Flight] = []
        self._synced_at = time.monotonic() - QUIET_TICK_SECONDS

    def tick(self) -> bool:
        """Whether there is more to do."""
        quiet_for = time.monotonic() - self._synced_at
        if quiet_for >= QUIET_TICK_SECONDS or any(flight.has_news for flight in self._flights):
            try:
                if not self._sync():
                    return False
            except OperationalError:
                # Answers in hand are paid for, so hold them through a restart of the database.
                if quiet_for > DATABASE_PATIENCE_SECONDS:
                    raise
                logger.warning("The database is not answering. Trying again.")
                connection.close()
                self._runner.run(asyncio.sleep(1))
        self._runner.run(asyncio.sleep(TICK_SECONDS))
        return True

    def land(self) -> None:
        """Save what is answered within the grace period, and put the rest back."""
        deadline = time.monotonic() + GRACE_SECONDS
        for flight in self._flights:
            flight.context.halt.set()
        while self._flights:
            if time.monotonic() > deadline:
                for task in (task for flight in self._flights for task in flight.tasks):
                    task.cancel()
            self._runner.run(asyncio.sleep(TICK_SECONDS))
            self._settle()

    def _sync(self) -> bool:
        self._settle()
        self._take_off()
        jobs.finish_completed(self._scope)
        self._synced_at = time.monotonic()
        return bool(self._flights) or self._scope.filter(state=Job.State.RUNNING).exists()

    def _settle(self) -> None:
        if self._flights:
            flights.settle(self._flights)
            self._flights = [flight for flight in self._flights if not flight.has_landed]

    def _take_off(self) -> None:
        room = settings.WORKER_CALLS - sum(len(flight.items) for flight in self._flights)
        claims = defaultdict(list)
        for claim in leases.claim(self._scope, room):
            claims[claim.chunk.job].append(claim)
        for job, granted in claims.items():
            chunks = [claim.chunk for claim in granted]
            try:
                calls = jobs.HANDLERS[job.kind].calls(job, chunks)
            except OperationalError:
                raise
            except Exception as error:
                refused = isinstance(error, Refused)
                flights.stop(job, Paused(Cause.SETUP, str(error)) if refused else error)
                Chunk.objects.filter(job=job, lease=chunks[0].lease).release()
                continue
            self._flights += [
                Flight(claim, its_calls, Context(self._http), self._runner.get_loop())
                for claim, its_calls in zip(granted, calls, strict=True)
            ]
