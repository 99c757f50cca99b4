"""Saying that a cluster's fault is put right, or that it is not after all."""

from django.db import transaction
from django.utils import timezone

from evaluations.errors import plain_text
from evaluations.traces.models import Tracing
from replays.diagnosis.models import Cluster


def resolve(cluster: Cluster, *, fixed_in: str = "", by: str = "") -> None:
    """Any later failure is a recurrence, unless it is from a release that came before the fix."""
    fixed_in = plain_text(fixed_in, "The release", 100)
    older: set[str] = set()
    if fixed_in:
        traces = cluster.agent.traces.exclude(release__in=["", fixed_in])
        if first := cluster.agent.traces.filter(release=fixed_in).order_by("started_at").first():
            traces = traces.filter(started_at__lt=first.started_at)
        older = set(traces.values_list("release", flat=True).distinct())
    _set(
        cluster,
        state=Cluster.State.RESOLVED,
        resolved_at=timezone.now(),
        resolved_by=by,
        fixed_in=fixed_in,
        older_releases=sorted(older),
    )


def reopen(cluster: Cluster) -> None:
    _set(cluster, state=Cluster.State.OPEN, resolved_at=None, resolved_by="", fixed_in="")


@transaction.atomic
def _set(cluster: Cluster, **values: object) -> None:
    Tracing.lock(cluster.agent_id)
    values |= {"recurred_at": None, "recurred_in": ""}
    Cluster.objects.filter(pk=cluster.pk).update(**values)
    for name, value in values.items():
        setattr(cluster, name, value)
