"""Every command as a whole process, at each size: its time, and its peak memory.

Judges and the agent answer at once, so that the time is Rejudge's own. `shadow` and `optimise`
repeat `play`, `mcp` serves until it is stopped, and `demo` takes no input, so they are left out.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.sizes import SIZES, Size
from tests.support.installation import Installation, wait_until

JUDGES = 5
TASK = "Read the catalogue from page 1."
AGENT = """
import json

def agent(messages, tools):
    def get_page(page):
        return json.dumps({{"text": "words " * 160, "next": page + 1}})

    for page in range(1, {calls} + 1):
        tools.wrap(get_page)(page)
    return "I have read it."
"""


def write_files(folder: Path, size: Size, url: str) -> None:
    def write(name: str, rows: Any) -> None:
        with (folder / name).open("w") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)

    cases = range(size.cases)
    write("cases.jsonl", ({"id": n, "input": f"Order {n}. {TASK}"} for n in cases))
    runs = (
        {
            "case": n,
            "outcome": n % 2,
            "steps": [
                {"kind": "user", "text": f"Order {n}. {TASK}"},
                *size.steps(n),
                {"kind": "assistant", "text": "I have read it."},
            ],
        }
        for n in cases
    )
    write("runs.jsonl", runs)
    for panel in ("old", "new"):
        scores = (
            {"agent": f"past-{agent}", "case": n, "judge": panel, "score": (agent + n % 3) % 10}
            for agent in range(20)
            for n in cases
        )
        write(f"{panel}.jsonl", scores)
    seats = {panel: [f"{panel}{n}" for n in range(JUDGES)] for panel in ("spring", "autumn")}
    programme = {
        "rubrics": [{"name": "r", "dimensions": [{"name": "quality"}]}],
        "suites": [{"name": "s", "rubric": "r", "cases": "cases.jsonl"}],
        "judges": [
            {"name": name, "model": f"openai/{name}", "api_base": url}
            for names in seats.values()
            for name in names
        ],
        "panels": [{"name": panel, "judges": names} for panel, names in seats.items()],
    }
    write("programme.yaml", [programme])
    (folder / "agent.py").write_text(AGENT.format(calls=size.calls))


def timed(installed: Installation, line: str) -> Any:
    """Print what the command took, and give its JSON."""
    output = installed.folder / "output"
    arguments = line.split() + ["--json"] * ("--help" not in line)
    started = time.perf_counter()
    with output.open("w") as file, installed.start(*arguments, stdout=file) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - started
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{seconds:7.2f} {cpu:7.2f} {usage.ru_maxrss >> 10:6}  {line[:60]}", flush=True)
    if process.returncode:
        raise SystemExit(f"It exited with {process.returncode}: {errors[-2000:]}")
    # A child starts as a copy of this process, which must stay small not to count in its peak.
    is_small_json = "--json" in arguments and output.stat().st_size < 2**20
    return json.loads(output.read_text()) if is_small_json else None


def certifying(installed: Installation, url: str) -> None:
    installed.run("score", "nobody")  # creates the database
    timed(installed, "--help")
    timed(installed, "score --help")
    timed(installed, f"init --judge openai/a openai/b openai/c --api-base {url}")
    timed(installed, "load programme.yaml")
    event = timed(installed, "evaluate runs.jsonl --agent a --suite s --panel spring")["id"]
    timed(installed, f"certify {event}")
    timed(installed, f"replay {event} --panel autumn --reason judge_update")
    timed(installed, "score a")
    timed(installed, "token a")
    for panel in ("old", "new"):
        timed(installed, f"import_scores {panel}.jsonl --suite past --panel {panel} --scale 0 10")
    timed(installed, "drift --suite past --from old --to new")
    key = timed(installed, f"export {event} --output bundle.json")["key"]
    timed(installed, f"verify bundle.json --key {key}")
    timed(installed, "verify")
    with installed.serving() as site:
        timed(installed, f"watch_log {site.url} --key {key} --state seen.json")
        wait_until(lambda: time.sleep(5) or site.is_up("/readyz"))
        print(f"{'':15} {resident_mb(site.process.pid):6}  serve, idle: all its processes")
    timed(installed, "rotate_key")
    timed(installed, "backup saved.zip")
    timed(installed, "restore saved.zip --replace")


def releasing(installed: Installation) -> None:
    agent = f"--agent agent.py:agent --python {sys.executable}"
    timed(installed, "show runs.jsonl")
    timed(installed, "gate --baseline runs.jsonl --candidate runs.jsonl")
    timed(installed, "diagnose runs.jsonl")
    timed(installed, "promote runs.jsonl --into dataset.jsonl")
    timed(installed, f"answer cases.jsonl {agent} --output answers.jsonl")
    timed(installed, f"play runs.jsonl {agent} --output played.jsonl")


def resident_mb(pid: int) -> int:
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = [tuple(map(int, line.split())) for line in listing.splitlines()]

    def below(parent: int) -> int:
        return sum(rss + below(child) for child, its_parent, rss in rows if its_parent == parent)

    return (below(pid) + sum(rss for each, _, rss in rows if each == pid)) >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="usual")
    size = SIZES[parser.parse_args().size]
    print(f"{'seconds':>7} {'CPU':>7} {'MiB':>6}")
    with harness.mock_judges(0) as url, harness.new_installation() as installed:
        write_files(installed.folder, size, url)
        certifying(installed, url)
        releasing(installed)


if __name__ == "__main__":
    main()
