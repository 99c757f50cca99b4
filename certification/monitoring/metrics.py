"""Prometheus gauges. They are read from the database, so any web process speaks for them all."""

from collections.abc import Iterator

from django.db.models import Count, Max, Sum
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily

from certification.certificates.models import Review
from certification.monitoring import pulse
from evaluations.ledger.models import Leaf
from evaluations.programme.budgets import this_month
from evaluations.programme.models import Mail, Programme, Spend
from evaluations.traces.models import Parcel
from evaluations.work.models import Chunk, Job


class Gauges:
    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("rejudge_jobs", "Open jobs", labels=["kind", "state", "cause"])
        open_jobs = Job.objects.filter(state__in=[Job.State.RUNNING, Job.State.PAUSED])
        for *labels, count in open_jobs.values_list("kind", "state", "pause_cause").annotate(
            Count("pk")
        ):
            jobs.add_metric(labels, count)
        yield jobs
        for name, meaning, value in _values():
            yield GaugeMetricFamily(f"rejudge_{name}", meaning, value=float(value or 0))


def _values() -> list[tuple[str, str, float | None]]:
    chunks, reviews = Chunk.objects, Review.objects.open()
    spend = Spend.objects.filter(month=this_month()).aggregate(
        dollars=Sum("cost"), tokens=Sum("unpriced_tokens")
    )
    leaves = Leaf.objects.aggregate(size=Max("index") + 1)["size"]
    return [
        ("pulse_age_seconds", "Since a worker ran a scheduled task", pulse.age_in_seconds()),
        ("calls_waiting", "Calls not yet begun", chunks.waiting().aggregate(n=Sum("size"))["n"]),
        ("calls_in_flight", "Calls on lease", chunks.leased().aggregate(n=Sum("size"))["n"]),
        ("span_parcels_waiting", "Stored, and not yet checked", Parcel.objects.waiting().count()),
        ("mail_waiting", "Messages not yet sent", Mail.objects.exclude(due_at=None).count()),
        ("reviews_open", "Reviews awaiting staff", reviews.count()),
        ("reviews_overdue", "Those past due", reviews.filter(due_at__lt=timezone.now()).count()),
        ("month_spend_dollars", "Spent this month", spend["dollars"]),
        ("month_budget_dollars", "The monthly budget", float(Programme.current().monthly_budget)),
        ("month_unpriced_tokens", "Used this month at no known price", spend["tokens"]),
        ("log_leaves", "The size of the log", leaves),
    ]
