"""One run on one worker and then on four, where the judges' latency is the limit, on PostgreSQL."""

import argparse
import json
import sys
import time
from typing import Any

from benchmarks import servers
from benchmarks.cluster import Judges, cluster
from tests.support.installation import wait_until

JUDGES = 5
PROVIDER_LIMIT = 80


def time_run(world: Any, agent: str, suite: Any, panel: Any) -> dict[str, Any]:
    """From submission to recorded event."""
    from evaluations.events.models import Event
    from evaluations.work import jobs

    world.server.requests, world.server.peak_in_flight = [], 0
    started = time.perf_counter()
    run = world.submit(8, agent=agent, suite=suite, panel=panel)
    jobs.wake_workers()
    wait_until(Event.objects.filter(run=run.pk).exists, 900, longest_pause=0.05)
    seconds = time.perf_counter() - started
    print(f"{agent}: {seconds:.2f} s", file=sys.stderr)
    calls = suite.adoption().version.case_count * JUDGES
    assert Event.objects.get(run=run.pk).composite == 80
    assert len(world.server.requests) == run.judgments.filter(status="ok").count() == calls
    return {"seconds": round(seconds, 2), "most_at_once": world.server.peak_in_flight}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", choices=servers.BROKERS, default="redis")
    parser.add_argument("--cases", type=int, default=256)
    parser.add_argument("--latency-ms", type=int, default=2000)
    parser.add_argument("--worker-calls", type=int, default=32)
    options = parser.parse_args()

    with (
        servers.postgresql() as database,
        servers.BROKERS[options.broker]() as broker,
        cluster(database, broker, REJUDGE_WORKER_CALLS=options.worker_calls) as parts,
        Judges(None) as judges,
    ):
        from evaluations.scoring.definitions import limit_provider
        from tests.support.world import World, by_worth

        judges.respond = lambda request: time.sleep(options.latency_ms / 1000) or by_worth(request)
        world = World(judges)
        suite, panel = world.add_suite("wide", options.cases), world.panel("five", JUDGES)
        results: dict[str, Any] = vars(options).copy()
        for name, more in (("one", 1), ("four", 3)):
            parts.add_workers(more)
            time_run(world, f"warm-up-{name}", world.suite, panel)
            results[name] = time_run(world, name, suite, panel)
        results["four_times_one"] = round(results["one"]["seconds"] / results["four"]["seconds"], 2)

        limit_provider(panel.seated[0].spec.host, {"concurrency": PROVIDER_LIMIT})
        limited = time_run(world, "limited", suite, panel)
        results[f"four_limited_to_{PROVIDER_LIMIT}"] = limited
        assert limited["most_at_once"] <= PROVIDER_LIMIT
        # Workers find jobs without the broker, so the times alone would not show that it works.
        assert any(worker.has_said("succeeded") for worker in parts.workers)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
