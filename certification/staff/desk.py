"""The admin's front page: what is waiting, and the tables arranged by the job that they serve."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from certification.certificates.models import Review
from certification.requests.models import BuyerRequest
from evaluations.agents.models import Operator
from evaluations.work.models import Job

# By job: each table's model, with the name that staff know it by. The rest go under "Records".
JOBS = {
    "Certify agents": {
        "Review": "Renewal queue",
        "Certificate": "Certificates",
        "Decision": "Decisions",
        "Event": "Scores and replays",
    },
    "Answer operators and buyers": {
        "Operator": "Operators",
        "Agent": "Agents",
        "BuyerRequest": "Buyers' requests",
        "AllowedHost": "Allowed hosts",
        "Erasure": "Erasures",
    },
    "Define what is measured": {
        "Suite": "Suites",
        "Rubric": "Rubrics",
        "Judge": "Judges",
        "Panel": "Panels",
    },
    "Watch the judges": {
        "Campaign": "Replay campaigns",
        "Drift": "Drift",
        "Withdrawal": "Withdrawn judges",
        "Flag": "Integrity flags",
        "CanaryRound": "Canary rounds",
        "StaffScore": "Calibration",
        "Import": "Imported scores",
    },
    "Keep work moving": {
        "Job": "Runs",
        "Spend": "Spend",
        "JudgeProfile": "Judges' keys and prices",
        "Lane": "Rate limits",
        "Mail": "Mail",
    },
    "Set the rules": {
        "Programme": "Settings and budgets",
        "RequestSettings": "Limits on requests",
        "DriftSettings": "Drift settings",
        "Tier": "Tiers",
        "PolicyVersion": "Disclosure policy",
        "User": "Accounts",
    },
}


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
        (
            "Operators to approve",
            Operator.objects.filter(approved_at=None),
            "?approved_at__isempty=1",
        ),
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
        job: [
            tables.pop(model) | {"name": name} for model, name in names.items() if model in tables
        ]
        for job, names in JOBS.items()
    }
    return {
        "jobs": [(job, shown) for job, shown in jobs.items() if shown],
        "records": sorted(tables.values(), key=lambda table: str(table["name"])),
    }
