"""Times the pages and routes that list or search, for each kind of user, on a large record.

    python -m benchmarks.pages [--agents 1000] [--events 20000]

It exits 1 if one takes 150 ms. The tests bound their queries.
"""

import argparse
import os
import statistics
import sys
import time

from benchmarks import harness
from tests.support.server import ModelServer

LIMIT_MS = 150
LONG_SUITE = 2_400


def public_paths(population, long_event) -> list[str]:
    from certification.certificates.models import Certificate
    from certification.requests import handling

    certificate = Certificate.objects.filter(suite=population.suite).latest("issued_at")
    agent, suite = certificate.agent, population.suite
    event = agent.events.counting()[0]
    requester = handling.ask(event, "evidence", email="buyer@example.com", address="benchmark")
    handling.confirm(requester)
    compared = "&".join(f"agent={each.slug}" for each in population.agents[:4])
    as_of = f"as_of={certificate.issued_at:%Y-%m-%dT%H:%M:%S.%fZ}"
    pages = ["", f"?{as_of}", "badge.svg", "feed.atom", "request/"]
    routes = ["score", f"score?{as_of}", "events", "replays", "certificates", "freshness"]
    return [
        *("/", "/?page=20", "/?q=agent+7", "/?certified=on", "/policy/", "/log/", "/api/docs/"),
        *("/judges/", "/campaigns/", "/api/v1/judges", "/api/v1/campaigns"),
        *("/suites/", f"/suites/{suite}/", f"/suites/{suite}/compare/?{compared}"),
        *(f"/agents/{agent.slug}/{page}" for page in pages),
        *(f"/events/{e.pk}/{page}" for e in (event, long_event) for page in ("", "cases/")),
        *(certificate.get_absolute_url(), requester.get_absolute_url()),
        *("/api/v1/agents", f"/api/v1/events/{event.pk}", f"/api/v1/certificates/{certificate.pk}"),
        *(f"/api/v1/agents/{agent.slug}/{route}" for route in [*routes, "eligibility?tier=gold"]),
    ]


def admin_paths() -> list[str]:
    from django.contrib import admin
    from django.urls import reverse

    from certification.certificates.models import Review

    review = Review.objects.open().exclude(certificate=None).earliest("due_at")
    index = reverse("admin:index")  # loads the URLs, which fills the registry
    names = [f"{model._meta.app_label}_{model._meta.model_name}" for model in admin.site._registry]
    return [
        index,
        reverse("admin:decide", args=[review.agent_id, review.suite_id]),
        *sorted(reverse(f"admin:{name}_changelist") for name in names),
        "/admin/certification/certificate/?state=under_review",
        *(f"/admin/evaluations/event/?{query}" for query in ("q=agent-00007", "p=100")),
        "/admin/evaluations/job/?q=agent-00007",
    ]


def operator_visits(agent) -> list:
    """For this, the agent gets real evidence and judgments."""
    from tests.support import console, world

    os.environ["JUDGE_KEY"] = world.KEY
    with ModelServer(world.by_worth) as judges:
        programme = world.World(judges)
        suite = programme.add_suite("real", 240)
        event = programme.evaluate(8, agent=agent, suite=suite, panel=programme.panel("p", 5))
    person, token = console.person("owner", agent.operator), console.bearer(agent.operator)
    pages = ["", "?suite=real", "submit/", "runs/", f"runs/{event.run_id}/"]
    pages += [f"events/{event.pk}/{page}" for page in ("", "replay/", "links/")]
    routes = ["", "/runs", "/events", f"/events/{event.pk}/cases"]
    return [
        *((person, f"/console/{page}") for page in ("", "team/", "tokens/")),
        *((person, f"/console/agents/{agent.slug}/{page}") for page in pages),
        *((token, f"/api/v1/operator/agents/{agent.slug}{route}") for route in routes),
    ]


def measure(client, path: str, repeats: int) -> tuple[int, float, float]:
    """Its queries, and the medians of its wall and CPU milliseconds."""
    from django.db import connection

    queries, walls, cpus = [], [], []
    with connection.execute_wrapper(lambda run, *query: queries.append(query) or run(*query)):
        response = client.get(path, follow=True)
    if response.status_code != 200:
        raise SystemExit(f"{path} answered {response.status_code}")
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        client.get(path, follow=True)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return len(queries), statistics.median(walls) * 1000, statistics.median(cpus) * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1_000)
    parser.add_argument("--events", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with harness.installation():
        from django.conf import settings
        from django.contrib.auth.models import User
        from django.test import Client

        from benchmarks.population import populate

        long = populate(1, 2, cases=LONG_SUITE, name="long")
        population = populate(options.agents, options.events)
        settings.ALLOWED_HOSTS.append("testserver")
        stranger, staff = Client(), Client()
        staff.force_login(User.objects.create_superuser("benchmark"))
        paths = public_paths(population, long.agents[0].events.counting()[0])
        visits = [(stranger, path) for path in paths] + [(staff, path) for path in admin_paths()]
        visits += operator_visits(population.agents[-1])
        missed = 0
        print(f"{'queries':>7} {'ms':>7} {'CPU ms':>7}")
        for client, path in visits:
            queries, wall, cpu = measure(client, path, options.repeats)
            misses = wall >= LIMIT_MS
            missed += misses
            print(f"{queries:7} {wall:7.1f} {cpu:7.1f} {'MISS' if misses else '':4} {path[:70]}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
