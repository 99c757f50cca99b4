"""Rejudge as its users run it: real processes, with a database of their own."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from urllib.parse import urlsplit

import psycopg

from tests.support.server import free_port


def wait_until(condition, seconds=90, longest_pause=0.5):
    """Asks less often as it goes, so as not to take the processor from what it waits for."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "gave up waiting"
        time.sleep(min(0.05 + waited / 20, longest_pause))
    return result


class Installation:
    """On SQLite, or on PostgreSQL and Redis where TEST_DATABASE_URL and TEST_BROKER_URL say so."""

    def __init__(self, folder, template=None):
        """It starts empty, or as a copy of the installation `template`."""
        self.folder, self._template = folder, template
        self.environment = os.environ | {
            "REJUDGE_DATA_DIR": str(folder / "data"),
            "REJUDGE_LEASE_SECONDS": "3",
            "RECORDED_JUDGES_KEY": "any",
            "CELERY_BROKER_URL": os.environ.get("TEST_BROKER_URL", ""),
        }
        self._server = os.environ.get("TEST_DATABASE_URL")
        self._database = f"rejudge_{uuid.uuid4().hex}"

    def __enter__(self):
        self.environment["REJUDGE_QUEUE"] = self._database
        if self._template:
            shutil.copytree(self._template.folder / "data", self.folder / "data")
        if self._server:
            source = self._template._database if self._template else "template1"
            self._administer(f"CREATE DATABASE {self._database} TEMPLATE {source}")
            url = urlsplit(self._server)._replace(path=f"/{self._database}").geturl()
            self.environment["DATABASE_URL"] = url
        return self

    def __exit__(self, *exception):
        if self._server:
            self._administer(f"DROP DATABASE {self._database} WITH (FORCE)")

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [sys.executable, "-m", "certification.site.cli", *map(str, arguments)],
            env=self.environment,
            cwd=self.folder,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    def run(self, *arguments):
        with self.start(*arguments) as process:
            output, errors = process.communicate(timeout=300)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    def json(self, *arguments):
        result = self.run(*arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    @contextlib.contextmanager
    def serving(self, command="serve", *arguments):
        port = free_port()
        with self.start(command, "--port", port, *arguments, stderr=None) as process:
            site = Site(port, process)
            try:
                wait_until(lambda: process.poll() is not None or site.is_up(), 180)
                assert process.poll() is None
                yield site
            finally:
                process.terminate()

    def _administer(self, statement):
        with psycopg.connect(self._server, autocommit=True) as connection:
            connection.execute(statement)


class Site:
    def __init__(self, port, process):
        self.url, self.process = f"http://127.0.0.1:{port}", process

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=30) as response:
            return response.read().decode()

    def json(self, path):
        return json.loads(self.get(path))

    def is_up(self, path="/healthz"):
        try:
            return self.get(path) == "ok\n"
        except OSError:
            return False
