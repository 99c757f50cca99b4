"""Keeping each agent's clusters up with its traces."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from compression import zstd
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import batched
from typing import Any

from django.db import connection, transaction
from django.db.models import Count, Exists, F, Max, Model, OuterRef, Q, Subquery, Sum, Value
from django.db.models.functions import Coalesce, Left
from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.evidence.trajectory import Kind, Step
from evaluations.scoring.layers import Finding
from evaluations.traces.models import Assembly, Feedback, Trace, TraceFinding, Tracing
from replays.diagnosis.feed.clustering import Fault, Signature, Symptoms, faults_in
from replays.diagnosis.feed.widening import widen
from replays.diagnosis.models import Cluster, Failure, Feed, Sorting

# Few enough that senders and pages never wait long for SQLite's one write lock.
TRACES_AT_ONCE = 500
# What one agent gets before the next has its turn.
TRACES_A_TURN = 50_000
# Raise this with any change to the signatures, and stored traces are sorted again.
VERSION = 1

_SEEN = ["error", "first_seen", "first_release", "last_seen", "state", "recurred_at", "recurred_in"]

# The fields of a `Sorting`.
type Stamp = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Sorted:
    trace_id: int
    stamp: Stamp
    release: str
    started_at: datetime
    faults: list[Fault]


def sort_traces(agent: Agent) -> int:
    """Sort the traces that are new, or have changed in any way that matters. Gives how many."""
    feed, mark = Feed.of(agent), _mark(agent)
    if feed.mark == mark:
        return 0
    waiting = _stale(agent)
    touched: set[int] = set()
    for some in batched(waiting.items(), TRACES_AT_ONCE):
        touched |= _store(agent, list(_examine(dict(some))))
    _tidy(agent, touched)
    if len(waiting) < TRACES_A_TURN:
        Feed.objects.filter(pk=feed.pk).update(mark=mark)
    return len(waiting)


def _mark(agent: Agent) -> str:
    overruled = agent.trace_findings.exclude(overruled_at=None)
    parts = [
        VERSION,
        Tracing.of(agent).generation,
        Feedback.objects.filter(agent=agent).aggregate(last=Max("pk"))["last"],
        *overruled.aggregate(Count("pk"), Max("overruled_at")).values(),
        agent.traces.exclude(judged_under="").count(),
    ]
    return " ".join(map(str, parts))


def _stale(agent: Agent) -> dict[int, Stamp]:
    """Stamps are read before their traces, so a change in between only has one sorted again."""
    overruled = TraceFinding.objects.filter(trace=OuterRef("pk")).exclude(overruled_at=None)
    ids = overruled.values("trace").annotate(ids=Sum("pk")).values("ids")
    now: dict[str, Any] = {
        "version": Value(VERSION),
        "revision": F("revision"),
        "rubric": Left("rubric", 8),
        "judged_under": Left("judged_under", 8),
        "outcome": Coalesce("outcome", -1.0),
        "rating": Coalesce("rating", -1.0),
        "overruled": Coalesce(Subquery(ids), 0),
    }
    is_same = Q(**{f"sorting__{name}": value for name, value in now.items()})
    stale = agent.traces.filter(Q(sorting=None) | ~is_same).order_by("pk")
    rows = stale.values_list("pk", *now.values())[:TRACES_A_TURN]
    return {pk: dict(zip(now, values, strict=True)) for pk, *values in rows}


def _examine(stamps: dict[int, Stamp]) -> Iterator[_Sorted]:
    findings = defaultdict(list)
    standing = TraceFinding.objects.standing().filter(trace__in=stamps)
    for row in standing.values_list("trace", "layer", "code", "message", "step", "tool", "field"):
        findings[row[0]].append(Finding(*row[1:]))
    bodies = Assembly.objects.filter(trace__in=stamps).values_list("trace", "recording")
    steps = {pk: _calls_if_any_failed(body) for pk, body in bodies.iterator(20)}
    traces = Trace.objects.filter(pk__in=steps)
    for pk, release, started_at, outcome, rating, judged in traces.values_list(
        "pk", "release", "started_at", "outcome", "rating", "judged"
    ):
        faults = faults_in(Symptoms(findings[pk], steps[pk], outcome, rating, judged or {}))
        yield _Sorted(pk, stamps[pk], release, started_at, faults)


def _calls_if_any_failed(body: Any) -> Sequence[Step]:
    """Most runs have no error, and looking for one is far quicker than reading them."""
    data = zstd.decompress(body)
    if b'"is_error":true' not in data:
        return ()
    return [
        Step(**step | {"kind": Kind(step["kind"])})
        if step.get("is_error")
        else _outline(step["kind"], step.get("name", ""), step.get("actor", ""))
        for step in json.loads(data)["steps"]
    ]


@lru_cache(maxsize=1024)
def _outline(kind: str, name: str, actor: str) -> Step:
    return Step(Kind(kind), name=name, actor=actor)


@transaction.atomic
def _store(agent: Agent, examined: list[_Sorted]) -> set[int]:
    """Gives the clusters that gained or lost a failure."""
    Tracing.lock(agent.pk)
    still_there = Trace.objects.filter(pk__in=[each.trace_id for each in examined])
    kept = set(still_there.values_list("pk", flat=True))
    examined = [each for each in examined if each.trace_id in kept]
    before = Failure.objects.filter(trace__in=kept)
    touched = set(before.values_list("cluster", flat=True))
    before.delete()
    clusters, zone = _clusters(agent, examined), timezone.get_default_timezone()
    failures = [
        {
            "cluster_id": clusters[fault.signature].pk,
            "trace_id": each.trace_id,
            "day": each.started_at.astimezone(zone).date().isoformat(),
            "release": each.release,
            "is_alone": len(each.faults) == 1,
            "step": fault.step,
            "tool": fault.signature.tool,
            "message": fault.message,
        }
        for each in examined
        for fault in each.faults
    ]
    _insert(Failure, failures)
    Sorting.objects.filter(trace__in=kept).delete()
    _insert(Sorting, [{"trace_id": each.trace_id, **each.stamp} for each in examined])
    return touched | {cluster.pk for cluster in clusters.values()}


def _insert(model: type[Model], rows: list[dict[str, Any]]) -> None:
    """`bulk_create` would nearly double the time that sorting takes, in preparing plain values."""
    if rows:
        table, *columns = map(connection.ops.quote_name, [model._meta.db_table, *rows[0]])
        blanks = ", ".join(["%s"] * len(columns))
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({blanks})"
        with connection.cursor() as cursor:
            cursor.executemany(statement, [tuple(row.values()) for row in rows])


def _clusters(agent: Agent, examined: list[_Sorted]) -> dict[Signature, Cluster]:
    """Those that these traces belong in, saved with what the traces add to their history."""
    signatures = {fault.signature for each in examined for fault in each.faults}
    keys = {form.key for signature in signatures for form in (signature, signature.widened)}
    clusters = {cluster.key: cluster for cluster in agent.clusters.filter(key__in=keys)}
    homes = {signature: signature.among(clusters) for signature in signatures}
    for each in sorted(examined, key=lambda each: each.started_at):
        at = each.started_at
        for signature in (homes[fault.signature] for fault in each.faults):
            if (cluster := clusters.get(signature.key)) is None:
                cluster = clusters[signature.key] = Cluster(
                    agent=agent, key=signature.key, first_seen=at, last_seen=at
                )
                cluster.layer, cluster.code, cluster.tool, cluster.field, _ = signature
            cluster.error = cluster.error or signature.error
            cluster.last_seen = max(cluster.last_seen, at)
            if at <= cluster.first_seen:
                cluster.first_seen, cluster.first_release = at, each.release
            if _is_back(cluster, each):
                cluster.state = Cluster.State.RECURRED
                cluster.recurred_at, cluster.recurred_in = at, each.release
    Cluster.objects.bulk_create(
        clusters.values(), update_conflicts=True, unique_fields=["id"], update_fields=_SEEN
    )
    return {signature: clusters[home.key] for signature, home in homes.items()}


def _is_back(cluster: Cluster, trace: _Sorted) -> bool:
    if cluster.state != Cluster.State.RESOLVED or cluster.resolved_at is None:
        return False
    return trace.started_at > cluster.resolved_at and trace.release not in cluster.older_releases


@transaction.atomic
def _tidy(agent: Agent, touched: set[int]) -> None:
    """Drop what has no trace left, join what is one fault, and choose representatives."""
    Tracing.lock(agent.pk)
    members = Failure.objects.filter(cluster=OuterRef("pk"))
    empty = agent.clusters.filter(~Exists(members))
    empty.filter(resolved_at=None).delete()
    # Its key is enough to know it again, and its words were a trace's.
    empty.update(error="")
    best = members.best_first()
    lacking = agent.clusters.filter(representative=None).values_list("pk", flat=True)
    for some in batched(touched.union(widen(agent), lacking), TRACES_AT_ONCE):
        Cluster.objects.filter(pk__in=some).update(representative=best.values("trace")[:1])
