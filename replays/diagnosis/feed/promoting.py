"""Seeing that each cluster has a case in the dataset.

The dataset's own schedule goes by findings, so it can miss a tool's errors. This adds only to
clusters that it left without a case.
"""

from datetime import datetime

from django.db.models import Exists, OuterRef, Subquery
from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.errors import Refused
from replays.datasets.models import DatasetVersion
from replays.datasets.promotion import promote
from replays.datasets.sweeping import FAILURES, QUIET
from replays.diagnosis.models import Cluster, Failure


def promote_representatives(agent: Agent, at: datetime | None = None) -> DatasetVersion | None:
    _note_cases(agent)
    # In a busy cluster the representative is always fresh, so the best that has settled goes.
    settled = Failure.objects.filter(
        cluster=OuterRef("pk"),
        trace__is_complete=True,
        trace__received_at__lte=(at or timezone.now()) - QUIET,
    )
    lacking = agent.clusters.filter(case="").exclude(state=Cluster.State.RESOLVED)
    best = lacking.annotate(best=Subquery(settled.best_first().values("trace")[:1]))
    chosen = list(best.order_by("-last_seen").values_list("best", flat=True)[:FAILURES])
    version = promote(agent, agent.traces.filter(pk__in=chosen).order_by("pk"))
    _note_cases(agent)
    return version


def promote_cluster(cluster: Cluster, *, by: str) -> None:
    trace = cluster.representative
    if trace is None or not trace.is_complete:
        raise Refused("This cluster has no complete trace to make a case of.")
    promote(cluster.agent, [trace], by=by, even_if_alike=True)
    Cluster.objects.filter(pk=cluster.pk).update(case=trace.otel_id)


def _note_cases(agent: Agent) -> None:
    """A case that somebody removed counts too, so that the schedule does not replace it."""
    promoted = agent.traces.filter(otel_id__in=agent.dataset_cases.values("key"))
    held = Failure.objects.filter(cluster=OuterRef("pk"), trace__in=promoted)
    agent.clusters.filter(Exists(held), case="").update(case=held.values("trace__otel_id")[:1])
