"""Importing 100,000 scores, and what the drift estimate adds to a page view.

Run: python -m benchmarks.drift
"""

import random
import resource
import statistics
import time
from pathlib import Path

from benchmarks.harness import installation

SCORES = 100_000
# Agents, cases and judges.
SHAPES = [(10, 2000, 5), (100, 200, 5), (1000, 100, 1)]
GOAL_SECONDS = 10


def write_scores(path: Path, agents: int, cases: int, judges: int, shift: int) -> None:
    draw = random.Random(shift)
    with path.open("w") as file:
        file.write("agent,case,evidence,judge,score\n")
        for agent in range(agents):
            for case in range(cases):
                for judge in range(judges):
                    score = min(10, max(1, round(draw.gauss(4 + 5 * agent / agents - shift, 1.5))))
                    file.write(f"agent-{agent},case-{case},{agent}.{case},judge-{judge},{score}\n")


def page_cost(suite: str) -> tuple[int, float]:
    """The queries and the median milliseconds that the estimate beside one score takes."""
    from django.db import connection
    from django.template.loader import render_to_string
    from django.test.utils import CaptureQueriesContext

    from evaluations.events.models import Event

    event = Event.objects.filter(suite__name=suite).with_lineage().latest("leaf_id")
    times = []
    for _ in range(50):
        with CaptureQueriesContext(connection) as queries:
            start = time.perf_counter()
            text = render_to_string("drift/parts/score.html", {"event": event})
            times.append(time.perf_counter() - start)
    assert "prediction interval" in text
    return len(queries), 1000 * statistics.median(times)


def main() -> None:
    with installation() as installed:
        print(f"Importing {SCORES:,} scores, start-up included. Goal: under {GOAL_SECONDS} s.")
        for agents, cases, judges in SHAPES:
            suite, path = f"suite-{agents}", installed.folder / "scores.csv"
            print(f"{agents:,} agents x {cases:,} cases x {judges} judges")
            for shift, kind in enumerate(["originals", "replays"]):
                write_scores(path, agents, cases, judges, shift)
                names = ["--suite", suite, "--panel", f"{suite}-{kind}"]
                start, cpu = time.perf_counter(), _children_cpu()
                summary = installed.json("import_scores", path, *names, "--scale", 1, 10)
                assert (summary["scores"], summary["replays"]) == (SCORES, shift * agents)
                seconds, cpu = time.perf_counter() - start, _children_cpu() - cpu
                print(f"  {kind:9} {seconds:5.1f} s ({cpu:.1f} s of CPU)")
            queries, milliseconds = page_cost(suite)
            print(f"  the estimate on a page: {queries} queries, {milliseconds:.1f} ms")


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
