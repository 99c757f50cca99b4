"""The worked example in the docs, run as it is written there."""

import re
import shlex
import shutil
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_fix_passes_and_the_fix_that_breaks_an_older_case_is_stopped(offline, monkeypatch):
    shutil.copytree(DOCS / "example", ".", dirs_exist_ok=True)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    results = []
    for line in re.findall(r"^uv run rejudge (.*)", (DOCS / "playback.md").read_text(), re.M):
        arguments = shlex.split(line, comments=True)
        one_process = ["--concurrency=1"] if "--agent" in arguments else []
        status, result = offline(*arguments, *one_process)
        assert status == (1 if line.endswith("exits 1") else 0), line
        results.append(result)

    old, fixed, broken = results[-3:]
    assert (old["regressed"], fixed["verdict"]) == (["outcome", "tool_arguments"], "pass")
    blamed = broken["dimensions"]["tool_arguments"]["cases"]
    assert {case["case"] for case in blamed} == {"cracked-mug", "wrong-size", "last-day"}
    assert {(f["tool"], f["field"]) for case in blamed for f in case["findings"]} == {
        ("issue_refund", "amount")
    }
