"""PostgreSQL, Redis, RabbitMQ and a small disk, on loopback, for as long as a script runs."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import psycopg

from tests.support.installation import wait_until
from tests.support.server import free_port


class Process:
    """A program, with any children, that can be killed and started again."""

    def __init__(self, command: list[Any], log: Path, **options: Any) -> None:
        self._command, self._options, self.log = list(map(str, command)), options, log

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._logged_before = log.tell()
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, process_group=0, **self._options
            )

    def has_said(self, text: str) -> bool:
        """Since it last started."""
        return text.encode() in self.log.read_bytes()[self._logged_before :]

    def send(self, signum: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signum)

    def kill(self, signum: int = signal.SIGKILL) -> None:
        self.send(signum)
        self._process.wait()
        if self._process.stdin:
            self._process.stdin.close()


class Server(Process):
    def __init__(
        self,
        command: list[Any],
        folder: Path,
        url: str,
        probe: Callable[[], Any],
        *,
        killed_by: int = signal.SIGKILL,
        **options: Any,
    ) -> None:
        super().__init__(command, folder / "server.log", cwd=folder, **options)
        self.url, self._probe, self._killed_by = url, probe, killed_by

    def start(self) -> None:
        super().start()
        try:
            wait_until(self._answers, 180)
        except BaseException:
            self.kill()
            raise

    def kill(self, signum: int | None = None) -> None:
        super().kill(signum or self._killed_by)

    def _answers(self) -> bool:
        assert self.is_running, self.log.read_text()
        with contextlib.suppress(OSError, psycopg.OperationalError):
            self._probe().close()
            return True
        return False


@contextlib.contextmanager
def postgresql() -> Iterator[Server]:
    versions = Path("/usr/lib/postgresql").glob("*/bin")
    programs = max(versions, key=lambda path: float(path.parent.name))
    user = "postgres" if os.geteuid() == 0 else None  # it will not run as root
    with _folder() as folder:
        if user:
            shutil.chown(folder, user)
        create = [programs / "initdb", "data", "-U", "rejudge", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(create, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)
        port = free_port()
        url = f"postgres://rejudge@127.0.0.1:{port}/postgres"
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder]
        # SIGQUIT is a crash that takes the backends along: the next start replays the WAL.
        with Server(
            command, folder, url, lambda: psycopg.connect(url), killed_by=signal.SIGQUIT, user=user
        ) as server:
            yield server


@contextlib.contextmanager
def redis() -> Iterator[Server]:
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with (
        _folder() as folder,
        Server(command, folder, f"redis://127.0.0.1:{port}/0", _knock(port)) as server,
    ):
        yield server


@contextlib.contextmanager
def rabbitmq() -> Iterator[Server]:
    """Debian's, with an Erlang port mapper of its own, which would otherwise stay as a daemon."""
    port, mapper_port = free_port(), free_port()
    with _folder() as folder:
        environment = os.environ | {
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(mapper_port),
            "ERL_AFLAGS": "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_NODENAME": f"rejudge{port}@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": str(port),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_LOGS": "-",
        }
        for name in ("CONF_ENV_FILE", "CONFIG_FILE", "ENABLED_PLUGINS_FILE", "MNESIA_BASE"):
            environment[f"RABBITMQ_{name}"] = str(folder / name.lower())
        environment["RABBITMQ_LOG_BASE"] = str(folder)
        command, url = ["/usr/lib/rabbitmq/bin/rabbitmq-server"], f"amqp://127.0.0.1:{port}"
        with (
            Server(["epmd"], folder, "", _knock(mapper_port), env=environment),
            Server(command, folder, url, _knock(port), env=environment) as server,
        ):
            yield server


BROKERS = {"redis": redis, "rabbitmq": rabbitmq}


@contextlib.contextmanager
def small_disk(megabytes: int) -> Iterator[Path]:
    """A tmpfs, which needs root."""
    with _folder() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
        subprocess.run(mount, check=True)
        try:
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def _folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rejudge-") as name:
        yield Path(name)


def _knock(port: int) -> Callable[[], socket.socket]:
    return lambda: socket.create_connection(("127.0.0.1", port), timeout=5)
