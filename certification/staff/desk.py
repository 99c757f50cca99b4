"""The admin's front page: what is waiting, and the tables arranged by the job that they serve."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from certification.certificates.models import Review
from certification.requests.models import BuyerRequest
from certification.staff.tables import JOBS, Table
from evaluations.agents.models import Operator
from evaluations.work.models import Job


@dataclass(frozen=True, slots=True)
class Tray:
    label: str
    count: int
    url: str


def trays(user: User) -> list[Tray]:
    reviews = Review.objects.open()
    waiting: list[tuple[str, QuerySet, str]] = [
        ("Reviews to decide", reviews, ""),
        ("Overdue reviews", reviews.filter(due_at__lte=timezone.now()), "?state=overdue"),
        ("Operators to approve", Operator.objects.filter(approved_at=None), "?state=waiting"),
        (
            "Requests to answer",
            BuyerRequest.objects.filter(state=BuyerRequest.State.WAITING),
            "?state__exact=waiting",
        ),
        ("Paused runs", Job.objects.filter(state=Job.State.PAUSED), "?state__exact=paused"),
    ]
    found = []
    for label, rows, query in waiting:
        app, model = rows.model._meta.app_label, rows.model._meta.model_name
        if user.has_perm(f"{app}.view_{model}"):
            url = reverse(f"admin:{app}_{model}_changelist") + query
            found.append(Tray(label, rows.count(), url))
    return found


def arrange(app_list: list[dict[str, Any]]) -> dict[str, Any]:
    """`app_list` is the admin's own, which holds only what this user may open."""
    tables = {table["object_name"]: table for app in app_list for table in app["models"]}
    jobs = {
        job: [_link(tables.pop(model), known[model]) for model in known if model in tables]
        for job, known in JOBS.items()
    }
    return {
        "jobs": [(job, shown) for job, shown in jobs.items() if shown],
        "records": sorted(tables.values(), key=lambda table: str(table["name"])),
    }


def _link(listed: dict[str, Any], table: Table) -> dict[str, Any]:
    row = "1/change/" if table.is_one_row else ""
    return listed | {"name": table.name, "admin_url": listed["admin_url"] + row}
