import json
import sys
from importlib import import_module
from pathlib import Path

import pytest

from certification.site.file_options import write_recordings
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings

AGENTS = Path(__file__).with_name("agents.py")


def callable_named(name, file=AGENTS):
    return ["--agent", f"{file}:{name}", "--python", sys.executable]


@pytest.fixture
def offline(tmp_path, monkeypatch, capsys):
    """Run a command that needs no database, and give its exit status and JSON."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        command = import_module(f"certification.site.offline.{name}")
        status = command.main([*map(str, arguments), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def play(offline):
    """Play recordings, and give the command's summaries with the runs that it saved."""

    def run(recordings, *agent):
        write_recordings(Path("in.jsonl"), recordings)
        agent = (
            agent if agent and "--timeout" not in agent else (*callable_named("scripted"), *agent)
        )
        _, rows = offline("play", "in.jsonl", "--output", "out.jsonl", *agent)
        return rows, read_recordings(Source.at(Path("out.jsonl")))

    return run
