"""An installation whose parts run as separate processes, on servers that the script started."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks import harness
from benchmarks.servers import Process, Server
from certification.site.supervisor import command_lines
from tests.support.installation import Installation, Site, wait_until
from tests.support.server import ModelServer, free_port


class Judges(ModelServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # as when a worker is killed
            super().handle_error(request, client_address)


class Cluster:
    def __init__(self, installed: Installation, logs: Path, stack: contextlib.ExitStack) -> None:
        self.installed, self._logs, self._stack = installed, logs, stack
        self._port = free_port()
        self._commands = command_lines("127.0.0.1", self._port, web_processes=2)
        self.workers: list[Process] = []
        self.parts: list[Process] = []

    def add_workers(self, count: int) -> None:
        for _ in range(count):
            self.workers.append(self._start("worker"))
        wait_until(lambda: all(map(is_ready, self.workers)), 180)

    def add_scheduler(self) -> Process:
        return self._start("scheduler")

    def add_web(self) -> Site:
        site = Site(self._port, self._start("web"))
        wait_until(site.is_up, 180)
        return site

    def revive(self) -> None:
        """What a supervisor would do."""
        for part in self.parts:
            if not part.is_running:
                part.kill()
                part.start()

    def _start(self, name: str) -> Process:
        part = Process(
            self._commands[name],
            self._logs / f"{name}-{len(self.parts)}.log",
            env=self.installed.environment | {"REJUDGE_LOG_LEVEL": "INFO"},
            stdin=subprocess.PIPE,
        )
        self.parts.append(self._stack.enter_context(part))
        return part


def is_ready(worker: Process) -> bool:
    return worker.is_running and worker.has_said(" ready.")


@contextlib.contextmanager
def cluster(
    database: Server | None,
    broker: Server | None,
    *,
    disk: Path | None = None,
    logs: Path | None = None,
    **settings: object,
) -> Iterator[Cluster]:
    """With no servers it is on SQLite, in a folder on `disk`. It has no parts yet."""
    os.environ.update(
        {name: str(value) for name, value in settings.items()},
        DATABASE_URL="",
        REJUDGE_SMTP_URL="",
        TEST_DATABASE_URL=database.url if database else "",
        TEST_BROKER_URL=broker.url if broker else "",
        JUDGE_KEY="any",
    )
    with contextlib.ExitStack() as stack:
        logs = logs or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        logs.mkdir(parents=True, exist_ok=True)
        with mock.patch.object(tempfile, "tempdir", disk and str(disk)):
            installed = stack.enter_context(harness.installation())
        installed.environment.update({name: str(value) for name, value in settings.items()})
        yield Cluster(installed, logs, stack)
