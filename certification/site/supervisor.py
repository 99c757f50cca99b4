"""`serve`: the web server, a worker and the scheduler, started, watched and stopped together."""

import contextlib
import json
import logging.config
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Collection
from http.client import HTTPConnection, HTTPException
from threading import Event
from typing import NoReturn

lazy from django.conf import settings
lazy from django.db import connections

from evaluations.errors import Refused

PARTS = ("web", "worker", "scheduler")
WEB_THREADS = 4
START_SECONDS = 90
STOP_SECONDS = 20

logger = logging.getLogger("rejudge.serve")


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")


def check_port(host: str, port: int) -> None:
    """The web server shares ports, so it would not itself notice that this one is taken."""
    if not 0 < port < 2**16:
        raise Refused("A port is a number from 1 to 65535.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Refused(f"Cannot listen on {host}:{port}: {cause}. Try another --port.") from error


def serve(
    host: str,
    port: int,
    *,
    only: Collection[str] = PARTS,
    web_processes: int = 1,
    web_threads: int = WEB_THREADS,
    announcement: Callable[[str], str],
) -> NoReturn:
    """Replaces this process with one that only supervises, and so holds no Django in memory."""
    if "web" in only:
        check_port(host, port)
    connections.close_all()
    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = os.environ["REJUDGE_LOCAL_URL"] = (
        f"http://{f'[{local}]' if ':' in local else local}:{port}"
    )
    lines = command_lines(host, port, web_processes, web_threads)
    parts = {name: line for name, line in lines.items() if name in only}
    plan = [settings.LOGGING, parts, local, port, announcement(f"{url}/")]
    # Not an argument, which anybody could read: the demo's announcement holds passwords.
    with tempfile.TemporaryFile("w+") as file:
        json.dump(plan, file)
        file.seek(0)
        os.dup2(file.fileno(), 0)
        # The arguments are only for `ps` to show.
        os.execv(sys.executable, [sys.executable, "-P", "-m", __name__, *sys.argv])


def _supervise(parts: dict[str, list[str]], host: str, port: int, announcement: str) -> None:
    stopping = Event()
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signum == signal.SIGTERM or signal.getsignal(signum) != signal.SIG_IGN:  # as by nohup
            signal.signal(signum, lambda *_: stopping.set())
    running = {name: _start(command) for name, command in parts.items()}
    try:
        if "web" in parts and _becomes_ready(host, port, running, stopping):
            print(announcement, flush=True)
        while not stopping.wait(1):
            for name, process in running.items():
                if process.poll() is not None:
                    logger.error(
                        "The %s process exited with %s. Starting it again.", name, process.poll()
                    )
                    _reap(process)
                    running[name] = _start(parts[name])
    finally:
        _stop(list(running.values()))


def command_lines(
    host: str, port: int, web_processes: int, web_threads: int = WEB_THREADS
) -> dict[str, list[str]]:
    """Each part stops when its standard input is closed."""
    # -P keeps a folder such as ./evaluations, where the user stands, from shadowing ours.
    child = [sys.executable, "-P", "-m", "certification.site.child"]
    celery = [*child, "celery", "--app", "certification.site.celery", "--quiet"]
    return {
        "worker": [*celery, "worker", "--pool=threads", "--concurrency=4", "--without-mingle"],
        "scheduler": [*celery, "beat"],
        "web": [
            *child,
            *("granian", "certification.site.wsgi:application", "--interface=wsgi", "--no-ws"),
            *(f"--host={host}", f"--port={port}", f"--workers={web_processes}"),
            *(f"--blocking-threads={web_threads}", "--log-level=error"),
            *("--respawn-failed-workers", "--workers-kill-timeout=5"),
        ],
    }


def _start(command: list[str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        # So that Ctrl-C reaches only us, and each part is asked once to stop.
        process_group=0,
    )


def _becomes_ready(
    host: str, port: int, running: dict[str, subprocess.Popen[bytes]], stopping: Event
) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while not stopping.wait(0.1):
        for name, process in running.items():
            if process.poll() is not None:
                raise Refused(f"The {name} process could not start. Its own message is above.")
        if time.monotonic() > deadline:
            raise Refused(f"The web server did not answer within {START_SECONDS} seconds.")
        with (
            contextlib.suppress(OSError, HTTPException),
            contextlib.closing(HTTPConnection(host, port, timeout=5)) as probe,
        ):
            probe.request("GET", "/healthz", headers={"Host": "localhost"})
            if probe.getresponse().status == 200:
                return True
    return False


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for process in processes:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
        _reap(process)


def _reap(process: subprocess.Popen[bytes]) -> None:
    """End the process and any children that it left."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


if __name__ == "__main__":
    log_settings, *rest = json.load(sys.stdin)
    logging.config.dictConfig(log_settings)
    try:
        _supervise(*rest)
    except Refused as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(2)
