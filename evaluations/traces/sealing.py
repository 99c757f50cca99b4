"""Sealing traces that have gone quiet, and keeping their scores up with the operator's rules."""

import hashlib
import time
from collections.abc import Sequence
from compression import zstd
from datetime import datetime, timedelta
from itertools import batched

from django.db import transaction
from django.db.models import Case, Count, Exists, Max, OuterRef, Q, Value, When
from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.evidence.trajectory import Kind
from evaluations.scoring.layers import LAYERS, rubric_hash
from evaluations.scoring.layers.findings import one_line
from evaluations.traces import feedback, gathering, packing
from evaluations.traces.checking import Checked, check, save_checked
from evaluations.traces.gathering import Assembled
from evaluations.traces.models import Assembly, Opinion, Parcel, Trace, Tracing

# Short, because a span that comes later still only makes a new revision.
IDLE_AFTER_ROOT = timedelta(seconds=2)
IDLE_WITHOUT_ROOT = timedelta(seconds=60)
TRACES_AT_ONCE = 100
# What one agent gets before the next has its turn.
TRACES_A_TURN = 2000
RESCORING_SECONDS_A_TURN = 2

_REVISED = [
    field.name
    for field in Trace._meta.concrete_fields
    if field.name not in ("id", "agent", "otel_id")
]


def catch_up(at: datetime | None = None) -> bool:
    """Give each agent a turn at what is due by `at`. Whether there was anything to do."""
    with_parcels = Agent.objects.filter(
        Exists(Parcel.objects.waiting().filter(agent=OuterRef("pk")))
    )
    done = sum(seal(agent, _due(agent, at or timezone.now())) for agent in with_parcels)
    for tracing in Tracing.objects.select_related("rules_version").filter(scored_under=""):
        done += rescore(tracing)
    return bool(done)


def seal(agent: Agent, otel_ids: Sequence[str]) -> int:
    """Assemble, check and store these traces now. Gives how many were stored."""
    stored = 0
    for some in batched(otel_ids, TRACES_AT_ONCE):
        tracing = Tracing.of(agent)
        groups = [
            group
            for group in gathering.gather(agent.pk, some)
            if any(parcel.trace_id is None for parcel in group.parcels)
        ]
        for part in gathering.read(groups):
            if not _store(tracing, part):
                break  # another worker got in first; whatever it left is still waiting
            stored += len(part)
    return stored


def rescore(tracing: Tracing) -> int:
    """Check some stored traces under the present rules, newest first. Gives how many."""
    rubric, done = rubric_hash(tracing.rules), 0
    stale = tracing.agent.traces.exclude(rubric=rubric).order_by("-started_at", "-pk")
    deadline = time.monotonic() + RESCORING_SECONDS_A_TURN
    waiting = list(stale.values_list("pk", flat=True)[:TRACES_A_TURN])
    for some in batched(waiting, TRACES_AT_ONCE):
        traces = Trace.objects.in_bulk(some)
        # A few bodies at a time, since a hundred long ones might not fit in memory.
        loaded = Trace.objects.with_recordings().filter(pk__in=traces).iterator(10)
        checked = [check(traces[one.pk], one.recording, tracing.rules) for one in loaded]
        with transaction.atomic():
            if not tracing.advance():
                return done
            save_checked(checked, ["rubric", *LAYERS])
            assemblies = [Assembly(trace_id=c.trace.pk, scored=c.scored) for c in checked]
            Assembly.objects.bulk_update(assemblies, ["scored"])
        done += len(checked)
        if time.monotonic() > deadline:
            break
    if not waiting:
        unchanged = Tracing.objects.filter(pk=tracing.pk, generation=tracing.generation)
        unchanged.update(scored_under=rubric)
    return done


def note_new_checks() -> None:
    """After an upgrade that changes the checks, stored traces are scored again."""
    for tracing in Tracing.objects.select_related("rules_version").exclude(scored_under=""):
        if tracing.scored_under != rubric_hash(tracing.rules):
            Tracing.objects.filter(pk=tracing.pk).update(scored_under="")


def _due(agent: Agent, at: datetime) -> list[str]:
    # A late span of a sealed trace waits no longer than a root does.
    ends = Q(has_root=True) | Q(trace__isnull=False)
    parcels = Parcel.objects.filter(otel_id__in=agent.parcels.waiting().values("otel_id"))
    traces = (
        parcels.filter(agent=agent)
        .values("otel_id")
        .annotate(last=Max("received_at"), ends=Count("pk", filter=ends))
        .filter(Q(ends__gt=0, last__lte=at - IDLE_AFTER_ROOT) | Q(last__lte=at - IDLE_WITHOUT_ROOT))
    )
    return list(traces.order_by("last").values_list("otel_id", flat=True)[:TRACES_A_TURN])


def _store(tracing: Tracing, part: Sequence[Assembled]) -> bool:
    """All the slow work comes first, so that the transaction is a handful of statements."""
    revised: list[Checked] = []
    bodies: list[bytes] = []
    homes: list[tuple[Trace, Assembled]] = []
    for assembled in part:
        data = packing.encode(assembled.recording.document())
        trace, before = _trace(tracing, assembled, data), assembled.group.traces
        if [(old.digest, old.span_count) for old in before] == [(trace.digest, trace.span_count)]:
            trace = before[0]  # only repeats arrived
        else:
            revised.append(check(trace, assembled.recording, tracing.rules))
            bodies.append(zstd.compress(data))
        homes.append((trace, assembled))

    with transaction.atomic():
        if not tracing.advance():
            return False
        feedback.apply(tracing.pk, [(trace, a.group.otel_ids) for trace, a in homes])
        _save_revisions(revised, bodies)
        _move_parcels(homes)
        Trace.objects.filter(pk__in=[old.pk for a in part for old in a.group.traces[1:]]).delete()
    return True


def _trace(tracing: Tracing, assembled: Assembled, data: bytes) -> Trace:
    group, recording = assembled.group, assembled.recording
    before, steps = group.traces[0] if group.traces else None, recording.trajectory.steps
    otel_id = before.otel_id if before else group.otel_ids[0]
    asked = next((step.text for step in steps if step.kind is Kind.USER), "")
    return Trace(
        pk=before.pk if before else None,
        agent_id=tracing.pk,
        otel_id=otel_id,
        conversation=group.conversation,
        case=one_line(recording.case, 200) if recording.has_case_id else "",
        release=one_line(recording.harness.release, 100),
        opening=one_line(asked, 200),
        revision=before.revision + 1 if before else 1,
        digest=hashlib.sha256(data).hexdigest(),
        turn_count=len(group.otel_ids),
        span_count=assembled.span_counts.total(),
        step_count=len(steps),
        size=group.size,
        is_complete=not recording.gaps,
        started_at=assembled.started_at,
        received_at=max(parcel.received_at for parcel in group.parcels),
        outcome=recording.outcome,
        awaits_judges=not recording.gaps and _is_sampled(otel_id, tracing.judged_percent),
    )


def _is_sampled(otel_id: str, percent: int) -> bool:
    # By a hash, because the sender's own sampling has already chosen by the id's digits.
    return int.from_bytes(hashlib.sha256(otel_id.encode()).digest()[:4]) % 100 < percent


def _save_revisions(revised: Sequence[Checked], bodies: Sequence[bytes]) -> None:
    Opinion.objects.filter(trace__in=[item.trace.pk for item in revised if item.trace.pk]).delete()
    save_checked(revised, _REVISED)
    Assembly.objects.bulk_create(
        (
            Assembly(trace_id=item.trace.pk, scored=item.scored, recording=body)
            for item, body in zip(revised, bodies, strict=True)
        ),
        update_conflicts=True,
        unique_fields=["trace"],
        update_fields=["scored", "recording"],
    )


def _move_parcels(homes: Sequence[tuple[Trace, Assembled]]) -> None:
    moves = [
        (parcel, trace)
        for trace, assembled in homes
        for parcel in assembled.group.parcels
        if parcel.trace_id != trace.pk
    ]
    for some in batched(moves, 5 * TRACES_AT_ONCE):
        places = {parcel.otel_id: trace.pk for parcel, trace in some}
        home = Case(*(When(otel_id=otel_id, then=Value(pk)) for otel_id, pk in places.items()))
        Parcel.objects.filter(pk__in=[parcel.pk for parcel, _ in some]).update(trace=home)
