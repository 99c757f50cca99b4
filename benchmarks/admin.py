"""Every admin list and the decision screen, on a large record: `python -m benchmarks.admin`."""

import argparse
import statistics
import time

from benchmarks import harness

ROUNDS = 5


def pages() -> list[str]:
    from django.contrib import admin
    from django.urls import reverse

    from certification.certificates.models import Review

    review = Review.objects.open().exclude(certificate=None).earliest("due_at")
    decide = reverse("admin:decide", args=[review.agent_id, review.suite_id])
    tables = sorted(
        f"{model._meta.app_label}_{model._meta.model_name}" for model in admin.site._registry
    )
    return [
        "/admin/",
        decide,
        *(reverse(f"admin:{table}_changelist") for table in tables),
        "/admin/certification/certificate/?state=under_review",
        "/admin/evaluations/event/?q=agent-00007",
        "/admin/evaluations/event/?p=100",
        "/admin/evaluations/job/?q=agent-00007",
    ]


def measure() -> None:
    """As a programme manager, whose lists also have to leave out what is private."""
    from django.contrib.auth.models import Group, User
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from certification.staff.groups import MANAGER

    user = User.objects.create(username="manager", is_staff=True)
    user.groups.add(Group.objects.get(name=MANAGER))
    client = Client(headers={"host": "localhost"})
    client.force_login(user)
    print(f"{'page':60} {'queries':>7} {'ms':>6} {'CPU ms':>6}")
    for page in pages():
        with CaptureQueriesContext(connection) as queries:
            status = client.get(page).status_code
        count = len(queries)
        if status == 403:
            continue
        assert status == 200, (page, status)
        rounds = []
        for _ in range(ROUNDS):
            wall, cpu = time.perf_counter(), time.process_time()
            client.get(page)
            rounds.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall, cpu = (statistics.median(column) * 1000 for column in zip(*rounds, strict=True))
        print(f"{page:60} {count:7} {wall:6.0f} {cpu:6.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1_000)
    parser.add_argument("--events", type=int, default=20_000)
    options = parser.parse_args()
    with harness.installation():
        from benchmarks.population import populate

        populate(options.agents, options.events)
        measure()


if __name__ == "__main__":
    main()
