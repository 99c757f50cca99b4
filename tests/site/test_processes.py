"""The real commands, worker, scheduler and web server, each in its own process."""

import os
import signal
import socket
import stat
import subprocess
import threading
from collections import Counter

import pytest

from tests.support.installation import wait_until
from tests.support.shared import JURY, needs_shared, recorded_judges
from tests.support.world import by_worth

CASES = 40
EVALUATE = ["evaluate", "answers.csv", "--agent=a", "--suite=s", "--panel=p"]


@pytest.fixture
def held(installation, judges):
    """A programme whose judges answer 60 calls, and hold the rest until `go` is set."""
    seats = [
        f"{{name: j{n}, model: openai/j{n}, api_base: '{judges.url}', concurrency: 4}}"
        for n in range(3)
    ]
    files = {
        "cases.csv": "id,input\n" + "".join(f"{n},Question {n}\n" for n in range(CASES)),
        "answers.csv": "case,output\n" + "".join(f"{n},worth {n % 5}\n" for n in range(CASES)),
        "p.yaml": "rubrics: [{name: r, dimensions: [{name: quality}]}]\n"
        "suites: [{name: s, rubric: r, cases: cases.csv}]\n"
        f"judges: [{', '.join(seats)}]\npanels: [{{name: p, judges: [j0, j1, j2]}}]\n",
    }
    for name, text in files.items():
        (installation.folder / name).write_text(text)
    installation.json("load", "p.yaml")
    go, allowance = threading.Event(), threading.Semaphore(60)

    def respond(request):
        if not allowance.acquire(blocking=False):
            go.wait(120)
        return by_worth(request)

    judges.respond = respond
    yield go
    go.set()


def paid_twice(judges):
    asked = Counter((request.model, request.text) for request in judges.requests)
    assert len(asked) == CASES * 3
    return asked.total() - len(asked)


def children(pid, pattern="."):
    found = subprocess.run(["pgrep", "-P", str(pid), "-f", pattern], capture_output=True)
    return [int(child) for child in found.stdout.split()]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state) and not state.strip().startswith(b"Z")


def test_a_killed_command_picks_up_where_it_stopped(installation, judges, held):
    with installation.start(*EVALUATE) as process:
        wait_until(lambda: len(judges.requests) > 60)
        process.kill()
    held.set()
    event = installation.json(*EVALUATE)
    assert (event["composite"], event["scored_cases"]) == (20, CASES)
    assert paid_twice(judges) <= 12


def test_serve_replaces_a_killed_worker_and_the_run_ends_in_one_event(installation, judges, held):
    with installation.serving() as site, installation.start(*EVALUATE, "--worker") as waiting:
        wait_until(lambda: len(judges.requests) > 60)
        [worker] = children(site.process.pid, "celery.* worker")
        os.kill(worker, signal.SIGKILL)
        held.set()
        assert waiting.wait(120) == 0
        [event] = site.json("/api/v1/agents/a/events")["results"]
    assert event["composite"] == 20
    assert paid_twice(judges) <= 12


@needs_shared
def test_gold_then_a_replay_through_a_worker_with_flaky_judges(installation):
    with recorded_judges("--messy", "--flaky=0.1") as endpoint, installation.serving() as site:
        installation.json("load", endpoint.programme(installation.folder))
        options = ["--agent=mimo", "--suite=open-questions", "--panel=spring", "--worker"]
        original = installation.json("evaluate", JURY / "evidence/mimo_v2_flash.jsonl", *options)
        gold = installation.json("certify", original["id"])
        options = ["--panel=autumn", "--reason=judge_update", "--worker"]
        installation.json("replay", original["id"], *options)

        now = site.json("/api/v1/agents/mimo/score")
        then = site.json(f"/api/v1/agents/mimo/score?as_of={gold['issued_at']}")
        assert [round(score["composite"], 2) for score in (then, now)] == [87.49, 79.94]
        assert (now["certificate"]["tier"], now["certificate"]["state"]) == ("gold", "under_review")
        assert endpoint.stats()["repeats"] == 0


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.same_on_postgresql
def test_serve_leaves_no_process_behind(installation, stop):
    with installation.serving() as site:
        parts = children(site.process.pid)
        assert len(parts) == 3
        parts += [grandchild for part in parts for grandchild in children(part)]
        site.process.send_signal(stop)
        assert site.process.wait(30) == (0 if stop == signal.SIGTERM else -stop)
        wait_until(lambda: not any(map(is_running, parts)), 30)


@pytest.mark.same_on_postgresql
def test_the_demo_serves_tiers_and_a_replay_that_changed_one_apart_from_real_data(installation):
    with installation.serving("demo") as site:
        directory = site.get("/")
        assert "light-dark" in site.get("/static/rejudge/site.css")
    for expected in ("This is a demo", "Platinum", "Gold", "Silver", "lower score is awaiting"):
        assert expected in directory
    assert installation.run("score", "exact-desk").returncode == 2


@pytest.mark.same_on_postgresql
def test_first_use_keeps_its_files_private_and_refuses_in_one_line(unused_installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = unused_installation.run("serve", "--port", taken.getsockname()[1], "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.splitlines()[-1].startswith("Cannot listen on 127.0.0.1")
    data = unused_installation.folder / "data"
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [data, *data.iterdir()]} == {0}


def test_parts_that_run_apart_become_ready_and_find_an_abandoned_run(installation, judges, held):
    with installation.start(*EVALUATE) as process:
        wait_until(lambda: len(judges.requests) > 60)
        process.kill()
    held.set()
    with installation.serving("serve", "--only=web") as site:
        assert len(children(site.process.pid)) == 1
        with pytest.raises(OSError, match="503"):
            site.get("/readyz")
        with installation.start("serve", "--only", "worker", "scheduler", stderr=None) as others:
            try:
                wait_until(lambda: site.is_up("/readyz"))
                wait_until(lambda: "20.00" in site.get("/"))
            finally:
                others.terminate()


@pytest.mark.same_on_postgresql
def test_a_command_with_the_key_finishes_beside_a_server_without_it(installation, judges, held):
    programme = installation.folder / "p.yaml"
    programme.write_text(programme.read_text().replace("4}", "4, api_key_env: LATE_KEY}"))
    installation.json("load", "p.yaml")
    held.set()
    del installation.environment["REJUDGE_LEASE_SECONDS"]  # a busy machine must not lapse it
    with installation.serving():
        installation.environment["LATE_KEY"] = "set-in-another-terminal"
        installation.json(*EVALUATE, "--agent=first")  # by now the worker has started
        assert installation.json(*EVALUATE)["scored_cases"] == CASES
