"""Making one cluster of those that differ only in their tool."""

from collections import defaultdict

from evaluations.agents.models import Agent
from replays.diagnosis.feed.clustering import ANY_TOOL, widespread
from replays.diagnosis.models import Cluster, Failure


def widen(agent: Agent) -> set[int]:
    """Gives the clusters that gained failures. One that was ever resolved keeps its history."""
    narrow = agent.clusters.filter(resolved_at=None).exclude(tool=ANY_TOOL).order_by("first_seen")
    keys = widespread(cluster.signature for cluster in narrow)
    groups = defaultdict(list)
    for cluster in narrow:
        if (key := cluster.signature.widened.key) in keys:
            groups[key].append(cluster)
    return {_merged(agent, key, parts).pk for key, parts in groups.items()}


def _merged(agent: Agent, key: str, parts: list[Cluster]) -> Cluster:
    first = parts[0]
    history = {
        "first_seen": first.first_seen,
        "first_release": first.first_release,
        "last_seen": max(part.last_seen for part in parts),
        "case": next((part.case for part in parts if part.case), ""),
    }
    whole, _ = agent.clusters.get_or_create(
        key=key, defaults=first.signature.widened._asdict() | history
    )
    Failure.objects.filter(cluster__in=parts).update(cluster=whole)
    agent.clusters.filter(pk__in=[part.pk for part in parts]).delete()
    return whole
