"""Deleting traces that are older than their operator wants to keep."""

from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from evaluations.traces.models import Feedback, Parcel, Trace, Tracing

# Few enough that senders and pages never wait long for SQLite's one write lock.
TRACES_AT_ONCE = 200


def expire(at: datetime | None = None) -> None:
    for tracing in Tracing.objects.all():
        delete_before(tracing.pk, (at or timezone.now()) - tracing.retention)


def delete_before(agent_id: int, moment: datetime) -> None:
    old = {"agent": agent_id, "received_at__lt": moment}
    while traces := list(Trace.objects.filter(**old).values_list("pk", flat=True)[:TRACES_AT_ONCE]):
        with transaction.atomic():
            Tracing.lock(agent_id).advance()
            Trace.objects.filter(pk__in=traces, **old).only("pk").delete()
    Parcel.objects.waiting().filter(**old).delete()
    spans = Parcel.objects.filter(agent=agent_id, otel_id=OuterRef("otel_id"))
    Feedback.objects.filter(~Exists(spans), **old).delete()


@transaction.atomic
def delete_trace(trace: Trace) -> None:
    """For a trace that holds what it should not: all of it goes, now."""
    Tracing.lock(trace.agent_id).advance()
    turns = {
        "agent": trace.agent_id,
        "otel_id__in": set(trace.parcels.values_list("otel_id", flat=True)),
    }
    Feedback.objects.filter(**turns).delete()
    Parcel.objects.filter(**turns).delete()
    trace.delete()
