"""Every page, admin screen and API route, on evidence and a trace of one size.

It reads the addresses from the privacy test, which fails if the site has one that is not listed.
Memory is what Python allocates at most while it answers.
"""

import argparse
import os
import statistics
import time
import tracemalloc
from collections import deque

from benchmarks import harness
from benchmarks.sizes import SIZES
from tests.support.server import ModelServer

REPEATS = 3


def measure(client, route) -> tuple[float, float, int]:
    """Its median milliseconds, its MiB, and the KiB of its answer."""
    from tests.acceptance.visiting import ask

    tracemalloc.start()
    response = ask(client, route.method, route.address)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert response.status_code < 500 or route.address == "/readyz", route
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        ask(client, route.method, route.address)
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000, peak / 2**20, len(response.body) >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="usual")
    parser.add_argument("--shown", type=int, default=10, help="how many of the slowest")
    options = parser.parse_args()
    size = SIZES[options.size]
    with harness.installation(), ModelServer(None) as judges, ModelServer(None) as endpoint:
        from django.conf import settings
        from django.urls import get_resolver

        from evaluations.evidence.cases import Case
        from tests.acceptance.programme import JUDGE_KEY, FilledProgramme
        from tests.acceptance.routes import routes
        from tests.acceptance.visiting import model_pages
        from tests.support.world import World

        settings.ALLOWED_HOSTS.append("testserver")
        os.environ["JUDGE_KEY"] = JUDGE_KEY
        judges.requests = deque(maxlen=1)
        cases = [Case(f"c{n:04}", f"Question {n}?") for n in range(size.cases - 2)]
        filled = FilledProgramme(World(judges), endpoint, cases, size.steps(0))
        get_resolver().url_patterns  # noqa: B018 (fills the admin's registry)
        results = []
        for route in [*routes(filled.ids), *model_pages()[0]]:
            who = min(route.audience or ["administrator"])
            results.append((*measure(filled.visitors[who], route), route))
    results.sort(key=lambda result: -result[0])
    print(f"{'ms':>7} {'MiB':>6} {'KiB':>6}")
    for ms, peak, answer, route in results[: options.shown]:
        print(f"{ms:7.0f} {peak:6.1f} {answer:6}  {route.method} {route.address[:90]}")
    times, peaks, *_ = zip(*results, strict=True)
    median = statistics.median(times)
    print(f"{len(results)} routes: median {median:.0f} ms, {max(peaks):.0f} MiB at most")


if __name__ == "__main__":
    main()
