"""The faults that `faults.py` makes, and the judges and exporter that keep count through them."""

import contextlib
import errno
import random
import signal
import sys
import threading
import time
import urllib.request
import uuid
from collections import Counter
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

from kombu.exceptions import OperationalError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from sqlalchemy.exc import DBAPIError

from benchmarks.cluster import Cluster, Judges, is_ready
from benchmarks.intake import one_trace
from benchmarks.servers import Process, Server
from tests.support.installation import Site, wait_until
from tests.support.server import Reply, Request, error

LEASE_SECONDS = 5


class BillingJudges(Judges):
    """They bill every answer, whether or not anyone is still there to read it."""

    def __init__(self) -> None:
        super().__init__(self._respond)
        self.billed: Counter[str] = Counter()
        self.latency = self.stalled_until = self.refusing_until = 0.0

    def _respond(self, request: Request) -> Reply:
        from tests.support.world import by_worth

        if time.monotonic() < self.refusing_until:
            return error(429, Retry_After=1)
        with self.lock:
            self.billed[request.model.partition("-")[0]] += 1
        time.sleep(max(self.latency, self.stalled_until - time.monotonic()))
        return by_worth(request)


class Exporter(threading.Thread):
    """Sends a batch until it is acknowledged, as an OpenTelemetry exporter does."""

    def __init__(self, site: Site, token: str, seed: int) -> None:
        super().__init__(daemon=True)
        self._url, self._dice = f"{site.url}/v1/traces", random.Random(seed)
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/x-protobuf",
        }
        self.acknowledged: set[tuple[str, str]] = set()
        self.failures = 0
        self.done = threading.Event()

    def run(self) -> None:
        spans = one_trace(self._dice)
        while not self.done.wait(0.2):
            batch = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": spans}]}])
            request = urllib.request.Request(self._url, batch.SerializeToString(), self._headers)
            try:
                urllib.request.urlopen(request, timeout=10).close()
            except OSError, HTTPException:
                self.failures += 1
            else:
                self.acknowledged |= {(span.trace_id.hex(), span.span_id.hex()) for span in spans}
                spans = one_trace(self._dice)


class Havoc:
    """Each fault is a method. Most outlast their call, so that they overlap."""

    def __init__(
        self,
        seed: int,
        parts: Cluster,
        judges: BillingJudges,
        *,
        web: Process,
        scheduler: Process,
        database: Server | None,
        broker: Server | None,
        disk: Path | None,
    ) -> None:
        self._dice, self._parts, self._judges = random.Random(seed), parts, judges
        self._web, self._scheduler = web, scheduler
        self._database, self._broker, self._disk = database, broker, disk
        self._repairs: list[threading.Timer] = []
        self._broker_is_up = threading.Event()
        self._broker_is_up.set()

    def run(self, count: int) -> Counter[str]:
        kinds = [
            *(self.kill_worker, self.freeze_worker, self.kill_web, self.kill_scheduler),
            *(self.empty_broker, self.deliver_twice, self.stall_judges, self.rate_limit),
        ]
        kinds += [self.crash_database, self.crash_broker] if self._database else []
        kinds += [self.fill_disk] if self._disk else []
        faults = (kinds * count)[:count]
        self._dice.shuffle(faults)
        try:
            for fault in faults:
                time.sleep(self._dice.uniform(0.5, 2))
                self._parts.revive()
                print(time.strftime("%X"), fault.__name__, file=sys.stderr)
                fault()
        finally:
            for repair in self._repairs:
                repair.join()
        return Counter(fault.__name__ for fault in faults)

    def kill_worker(self) -> None:
        self._a_worker().kill()

    def freeze_worker(self) -> None:
        """For longer than its lease, so that it wakes with answers that it may not save."""
        worker = self._a_worker()
        worker.send(signal.SIGSTOP)
        self._after(LEASE_SECONDS + 2, lambda: worker.send(signal.SIGCONT))

    def kill_web(self) -> None:
        self._web.kill()

    def kill_scheduler(self) -> None:
        self._scheduler.kill()

    def crash_database(self) -> None:
        self._database.kill()
        time.sleep(self._dice.uniform(0, 2))
        self._database.start()

    def crash_broker(self) -> None:
        def restart() -> None:
            self._broker.start()
            self._broker_is_up.set()

        self._broker_is_up.wait()
        self._broker_is_up.clear()
        self._broker.kill()
        self._after(self._dice.uniform(1, 4), restart)

    def empty_broker(self) -> None:
        from certification.site.celery import app

        def empty() -> None:
            with app.connection_for_write() as broker:
                if broker.transport.driver_type == "redis":
                    broker.default_channel.client.flushall()
                else:
                    app.control.purge(broker)

        self._with_broker(empty)

    def deliver_twice(self) -> None:
        """Every task that there is, as two messages with one id."""
        from certification.site.celery import app
        from evaluations.work.schedule import SCHEDULE

        def send() -> None:
            app.loader.import_default_modules()
            with app.connection_for_write() as broker:
                for name in [*SCHEDULE, "evaluations.work.tasks.work"]:
                    for task_id in [str(uuid.uuid4())] * 2:
                        app.send_task(name, task_id=task_id, connection=broker)

        self._with_broker(send)

    def stall_judges(self) -> None:
        self._judges.stalled_until = time.monotonic() + self._dice.uniform(1, LEASE_SECONDS + 2)

    def rate_limit(self) -> None:
        self._judges.refusing_until = time.monotonic() + self._dice.uniform(1, 3)

    def fill_disk(self) -> None:
        from django.db import DatabaseError, connection

        # SQLite reuses the space in its log, so it would not notice until that was full.
        with contextlib.suppress(DatabaseError), connection.cursor() as cursor:
            cursor.execute("PRAGMA busy_timeout = 3000")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        connection.close()
        filler = self._disk / f"filler-{len(self._repairs)}"
        with filler.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(2**20))
            except OSError as full:
                if full.errno != errno.ENOSPC:
                    raise
        self._after(self._dice.uniform(2, 6), filler.unlink)

    def _a_worker(self) -> Process:
        """One that has finished starting, since to harm any other would test little."""
        place = self._dice.random()
        ready = wait_until(
            lambda: self._parts.revive() or [*filter(is_ready, self._parts.workers)], 300
        )
        return ready[int(place * len(ready))]

    def _with_broker(self, action: Callable[[], None]) -> None:
        """Tried until it has really been done, which a full disk or a restart can put off."""

        def succeeds() -> bool:
            with contextlib.suppress(OperationalError, DBAPIError):
                action()
                return True
            return False

        self._broker_is_up.wait()
        wait_until(succeeds)

    def _after(self, seconds: float, repair: Callable[[], None]) -> None:
        self._repairs.append(threading.Timer(seconds, repair))
        self._repairs[-1].start()
