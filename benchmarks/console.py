"""Times the operators' pages and API on a large record, for an agent with real evidence.

    python -m benchmarks.console [--agents 1000] [--events 20000] [--cases 240]

It exits 1 if one takes 150 ms.
"""

import argparse
import os
import sys

from benchmarks import harness
from benchmarks.pages import LIMIT_MS, measure
from tests.support.server import ModelServer


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in {"agents": 1_000, "events": 20_000, "cases": 240, "repeats": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    options = parser.parse_args()
    with harness.installation():
        from django.conf import settings

        from benchmarks.population import populate
        from tests.support import console, world

        settings.ALLOWED_HOSTS.append("testserver")
        os.environ["JUDGE_KEY"] = world.KEY
        agent = populate(options.agents, options.events).agents[0]
        with ModelServer(world.by_worth) as judges:
            programme = world.World(judges)
            suite = programme.add_suite("real", options.cases)
            event = programme.evaluate(8, agent=agent, suite=suite, panel=programme.panel("p", 5))

        person, token = console.person("owner", agent.operator), console.bearer(agent.operator)
        pages = ["", "?suite=real", "submit/", "runs/", f"runs/{event.run_id}/"]
        pages += [f"events/{event.pk}/{page}" for page in ("", "replay/", "links/")]
        routes = ["", "/runs", "/events", f"/events/{event.pk}/cases"]
        visits = [
            *((person, f"/console/{page}") for page in ("", "team/", "tokens/")),
            *((person, f"/console/agents/{agent.slug}/{page}") for page in pages),
            *((token, f"/api/v1/operator/agents/{agent.slug}{route}") for route in routes),
        ]
        slowest = 0.0
        print("queries  wall ms  CPU ms")
        for client, path in visits:
            queries, wall, cpu = measure(client, path, options.repeats)
            slowest = max(slowest, wall)
            print(f"{queries:7} {wall:8.0f} {cpu:7.0f}  {path}")
    return int(slowest >= LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
