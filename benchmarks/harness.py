"""What the benchmarks share: a throwaway installation, the mock judges and the peers."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import django
from platformdirs import user_cache_path

from tests.support.installation import Installation, wait_until
from tests.support.server import free_port
from tests.support.shared import SHARED

PEER_PACKAGES = {
    "aiohttp": ["aiohttp"],
    "inspect": ["inspect-ai==0.3.299", "openai"],
    "mlflow": ["mlflow==3.19.0", "psycopg2-binary", "psutil", "psycopg[binary]"],
    "phoenix": ["arize-phoenix-evals==3.9.4", "openai"],
}


@contextlib.contextmanager
def new_installation() -> Iterator[Installation]:
    """With the default settings, and an empty database."""
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as installed:
        del installed.environment["REJUDGE_LEASE_SECONDS"]
        yield installed


@contextlib.contextmanager
def installation() -> Iterator[Installation]:
    """A new installation, which this process is set up to use too."""
    with new_installation() as installed:
        os.environ.update(
            installed.environment, DJANGO_SETTINGS_MODULE="certification.site.settings"
        )
        django.setup()
        from certification.site.commands import prepare_database

        prepare_database()
        yield installed


@contextlib.contextmanager
def mock_judges(latency_ms: int) -> Iterator[str]:
    port = free_port()
    command = [sys.executable, SHARED / "tools/recorded_judges.py", f"--port={port}"]
    with subprocess.Popen([*command, f"--latency-ms={latency_ms}"], stdout=subprocess.PIPE) as mock:
        try:
            mock.stdout.readline()
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            mock.kill()


def peer_environment(peer: str) -> Path:
    """The peer's own virtual environment, installed on first use."""
    folder = user_cache_path("rejudge-peers") / peer
    marker, wanted = folder / "installed", " ".join(PEER_PACKAGES[peer])
    if not marker.exists() or marker.read_text() != wanted:
        create = ["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, folder]
        subprocess.run(create, check=True)
        install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder]
        subprocess.run([*install, *PEER_PACKAGES[peer]], check=True)
        marker.write_text(wanted)
    return folder


def peer_command(peer: str, program: str, *arguments: object) -> list[str]:
    """A command from the peer's environment, with its telemetry switched off."""
    command = [peer_environment(peer) / "bin" / program, *arguments]
    script = 'source "$0" && exec "$@"'
    return ["bash", "-c", script, str(SHARED / "peers/env.sh"), *map(str, command)]


def run_peer(peer: str, *arguments: object) -> dict[str, Any]:
    command = peer_command(peer, "python", SHARED / f"peers/peer_{peer}.py", *arguments)
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(output.rpartition("RESULT")[2])


@contextlib.contextmanager
def mlflow_server() -> Iterator[tuple[str, str, int]]:
    """MLflow, on a new database at TEST_DATABASE_URL. Gives its URL, its database and its pid."""

    def is_up() -> bool:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=5):
            return True
        return False

    url = f"http://127.0.0.1:{(port := free_port())}"
    with new_installation() as empty:
        folder, dsn = empty.folder, empty.environment["DATABASE_URL"]
        store = f"--backend-store-uri=postgresql+psycopg2://{dsn.partition('://')[2]}"
        # On a busy machine, uvicorn would kill workers that are slow to answer its health check.
        options = [store, f"--port={port}", "--uvicorn-opts=--timeout-worker-healthcheck=300"]
        command = peer_command("mlflow", "mlflow", "server", *options)
        quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, process_group=0, **quiet) as server:
            try:
                wait_until(lambda: server.poll() is not None or is_up(), 600)
                yield url, dsn, server.pid
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(server.pid, signal.SIGKILL)
