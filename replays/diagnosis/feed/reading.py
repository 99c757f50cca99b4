"""Clusters with their counts and trends, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from math import sqrt
from typing import Any

from django.db.models import Count, F, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.traces.trends import MAX_RELEASES
from replays.diagnosis.feed.clustering import ANY_TOOL
from replays.diagnosis.models import Cluster, Failure

WEEK = 7
DAYS = 2 * WEEK


@dataclass(frozen=True, slots=True)
class Entry:
    cluster: Cluster
    # Among the traces that are still kept.
    count: int
    # Failures on each of the last fourteen days, ending today.
    daily: list[int]
    trend: str
    # Where it showed, the most frequent first.
    tools: list[str]


def ranked(agent: Agent) -> QuerySet[Cluster]:
    """Those that came back first, then the largest."""
    members = Failure.objects.filter(cluster=OuterRef("pk")).values("cluster")
    size = Coalesce(Subquery(members.annotate(size=Count("*")).values("size")), 0)
    clusters = agent.clusters.select_related("representative").annotate(size=size)
    return clusters.order_by(F("recurred_at").desc(nulls_last=True), "-size", "pk")


def entries(agent: Agent, clusters: Iterable[Cluster]) -> list[Entry]:
    clusters, days = list(clusters), last_days()
    counts: dict[int, dict[date, int]] = defaultdict(dict)
    rows = Failure.objects.filter(cluster__in=clusters).values_list("cluster", "day")
    for cluster_id, day, count in rows.annotate(Count("pk")).order_by():
        counts[cluster_id][day] = count
    tools = _tools(clusters)
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    start, middle = (midnight - timedelta(days=back - 1) for back in (DAYS, WEEK))
    traffic = agent.traces.filter(started_at__gte=start).aggregate(
        before=Count("pk", filter=Q(started_at__lt=middle)),
        now=Count("pk", filter=Q(started_at__gte=middle)),
    )
    found = []
    for cluster in clusters:
        daily = [counts[cluster.pk].get(day, 0) for day in days]
        way = trend(sum(daily[:WEEK]), traffic["before"], sum(daily[WEEK:]), traffic["now"])
        is_new = cluster.first_seen >= middle
        count = sum(counts[cluster.pk].values())
        found.append(Entry(cluster, count, daily, "new" if is_new else way, tools[cluster.pk]))
    return found


def _tools(clusters: list[Cluster]) -> dict[int, list[str]]:
    tools = {c.pk: [] if c.tool in ("", ANY_TOOL) else [c.tool] for c in clusters}
    wide = Failure.objects.filter(cluster__in=clusters, cluster__tool=ANY_TOOL)
    rows = wide.values_list("cluster", "tool").annotate(count=Count("pk"))
    for cluster_id, tool, _ in rows.order_by("-count", "tool"):
        tools[cluster_id].append(tool)
    return tools


def last_days() -> list[date]:
    today = timezone.localdate()
    return [today - timedelta(days=back) for back in reversed(range(DAYS))]


def trend(failed_before: int, traces_before: int, failed: int, traces: int) -> str:
    """By its share of the traces, so that a busy week is not a worse one, and beyond chance."""
    if not failed:
        return "quiet"
    if not (traces_before and traces):
        return "steady"
    share = min(1, (failed_before + failed) / (traces_before + traces))
    chance = 1.96 * sqrt(share * (1 - share) * (1 / traces_before + 1 / traces))
    change = failed / traces - failed_before / traces_before
    return "rising" if change > chance else "falling" if change < -chance else "steady"


def by_release(cluster: Cluster) -> list[dict[str, Any]]:
    """The latest releases, newest first, those without the fault among them."""
    failed = dict(cluster.failures.values_list("release").annotate(Count("pk")).order_by())
    releases = cluster.agent.traces.values("release").annotate(
        traces=Count("pk"), since=Min("started_at")
    )
    rows: list[dict[str, Any]] = [dict(row) for row in releases.order_by("-since")[:MAX_RELEASES]]
    for row in rows:
        row["failures"] = failed.get(row["release"], 0)
        row["percent"] = 100 * row["failures"] / row["traces"]
    return rows
