"""Times every public page, oracle route and admin list on a large record.

    python -m benchmarks.pages [--agents 1000] [--events 20000]

It exits 1 if one takes 150 ms, or makes over 24 queries, as a query for each row of a list would.
"""

import argparse
import statistics
import sys
import time

from benchmarks import harness

LIMIT_MS = 150
MOST_QUERIES = 24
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

    index = reverse("admin:index")  # loads the URLs, which fills the registry
    names = [f"{model._meta.app_label}_{model._meta.model_name}" for model in admin.site._registry]
    return [index, *sorted(reverse(f"admin:{name}_changelist") for name in names)]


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
        from django.contrib.auth.models import User
        from django.test import Client

        from benchmarks.population import populate

        long = populate(1, 2, cases=LONG_SUITE, name="long")
        population = populate(options.agents, options.events)
        stranger, staff = Client(SERVER_NAME="localhost"), Client(SERVER_NAME="localhost")
        staff.force_login(User.objects.create_superuser("benchmark"))
        paths = public_paths(population, long.agents[0].events.counting()[0])
        missed = 0
        print(f"{'queries':>7} {'ms':>7} {'CPU ms':>7}")
        for client, path in [(stranger, p) for p in paths] + [(staff, p) for p in admin_paths()]:
            queries, wall, cpu = measure(client, path, options.repeats)
            misses = wall >= LIMIT_MS or queries > MOST_QUERIES
            missed += misses
            print(f"{queries:7} {wall:7.1f} {cpu:7.1f} {'MISS' if misses else '':4} {path[:70]}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
