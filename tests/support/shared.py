"""Public data and tools that live beside the checkout, in ../shared."""

import contextlib
import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support.server import free_port

SHARED = Path(__file__).resolve().parents[3] / "shared"
DATA = SHARED / "data"
JURY = DATA / "jury"

needs_shared = pytest.mark.skipif(not DATA.is_dir(), reason="needs the public data in ../shared")


class RecordedJudges:
    def __init__(self, port):
        self.port = port

    def stats(self):
        """Counts since the last time they were asked for."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/stats") as response:
            return json.load(response)

    def programme(self, folder):
        """The jury programme, pointed at this endpoint."""
        text = (JURY / "program.yaml").read_text().replace(":8901", f":{self.port}")
        path = folder / "jury.yaml"
        path.write_text(text.replace("cases.jsonl", str(JURY / "cases.jsonl")))
        return path


@contextlib.contextmanager
def recorded_judges(*options):
    port = free_port()
    command = [sys.executable, SHARED / "tools/recorded_judges.py", JURY / "judgments.jsonl.gz"]
    with subprocess.Popen(
        [*command, f"--port={port}", *options], stdout=subprocess.PIPE
    ) as process:
        try:
            process.stdout.readline()
            yield RecordedJudges(port)
        finally:
            process.kill()
