"""Shadow mode: handing out live traces, and scoring what a candidate made of them.

The candidate runs on the operator's machine. Both runs are scored here, by the same checks.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from pydantic import Field

from evaluations.agents.models import Agent
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import OUTCOME, Result, Rules, ScoredRun, rubric_hash
from evaluations.scoring.layers.drift import Shapes
from evaluations.traces import packing
from evaluations.traces.configuring import rules_of
from evaluations.traces.models import Trace, Tracing
from replays.agents.gate import Decision, compare
from replays.agents.gate.posting import SHADOW_BATCH
from replays.agents.playback.notes import Notes
from replays.agents.playback.scoring import score_case
from replays.agents.playback.script import started_at
from replays.datasets.diff import Side, calls_differ
from replays.datasets.models import ShadowRun
from replays.datasets.promotion import live_recording
from replays.datasets.shapes import Release, Shape, as_run

BATCH_BYTES = 16 * 2**20
COMPARED = 2000
COUNTS = {
    "traces": Count("pk"),
    "worse_traces": Count("pk", filter=~Q(worse=[])),
    "better_traces": Count("pk", filter=~Q(better=[])),
    "diverged_traces": Count("pk", filter=Q(diverged=True)),
    "unplayable_traces": Count("pk", filter=Q(is_playable=False)),
}


class PostedRun(Shape):
    trace_id: str = Field(pattern=r"^[0-9a-f]{32}$")
    revision: int
    candidate: dict[str, Any]


class PostedRuns(Shape):
    release: Release
    runs: list[PostedRun] = Field(max_length=SHADOW_BATCH)


@dataclass(frozen=True, slots=True)
class Summary:
    # Those that were scored under the same rubric as the latest.
    runs: QuerySet[ShadowRun]
    # Over the newest of them that could be played in full.
    decision: Decision

    @property
    def counts(self) -> dict[str, int]:
        return self.runs.aggregate(**COUNTS)


def sample(agent: Agent, release: str, *, percent: int, hours: int, most: int) -> Iterator[bytes]:
    """JSON Lines of the newest traces that this release has not yet played."""
    done = agent.shadow_runs.filter(release=release, rubric=rubric_hash(rules_of(agent)))
    recent = agent.traces.filter(
        is_complete=True, received_at__gte=timezone.now() - timedelta(hours=hours)
    ).exclude(pk__in=done.values("trace"))
    ids = recent.order_by("-received_at").values_list("otel_id", flat=True).iterator()
    chosen = list(islice((one for one in ids if _is_sampled(one, percent)), most))
    size = 0
    for trace in recent.with_recordings().filter(otel_id__in=chosen).iterator(5):
        if size > BATCH_BYTES:
            return
        recording = live_recording(trace)
        annex = {"revision": trace.revision, "started_at": started_at(recording)}
        line = json.dumps(replace(recording, annex=annex).document()).encode() + b"\n"
        size += len(line)
        yield line


def record_runs(agent: Agent, posted: PostedRuns) -> int:
    """How many were kept. A trace that has been deleted or has grown since is passed over."""
    rules, given = rules_of(agent), {run.trace_id: run for run in posted.runs}
    scrubber = Tracing.of(agent).scrubber()
    rows = [
        _scored(trace, as_run(run.candidate, trace.otel_id, scrubber), rules, posted.release)
        for trace in agent.traces.with_recordings().filter(otel_id__in=given).iterator(5)
        if trace.revision == (run := given[trace.otel_id]).revision
    ]
    with transaction.atomic():
        Tracing.lock(agent.pk)  # against retention
        left = set(agent.traces.filter(otel_id__in=given).values_list("pk", flat=True))
        agent.shadow_runs.filter(release=posted.release, trace__in=left).delete()
        return len(ShadowRun.objects.bulk_create(row for row in rows if row.trace_id in left))


def summarise(agent: Agent, release: str) -> Summary | None:
    runs = agent.shadow_runs.filter(release=release).order_by("-pk")
    if not (rubric := runs.values_list("rubric", flat=True).first()):
        return None
    runs = runs.filter(rubric=rubric)
    packed = runs.filter(is_playable=True).values_list("scores", flat=True)[:COMPARED]
    pairs = [_scores(scores) for scores in packed]
    decision = compare([live for live, _ in pairs], [candidate for _, candidate in pairs])
    return Summary(runs, decision)


def sides_of(run: ShadowRun) -> list[Side]:
    both = zip(packing.unpack(run.runs), _scores(run.scores), strict=True)
    return [
        Side(Recording.from_document(document), list(dict.fromkeys(scored.findings)))
        for document, scored in both
    ]


def _scores(packed: bytes | memoryview) -> list[ScoredRun]:
    return [ScoredRun.from_document(scored) for scored in packing.unpack(packed)]


def _is_sampled(otel_id: str, percent: int) -> bool:
    """The same traces for every release, so that two candidates meet the same sample."""
    return int.from_bytes(hashlib.sha256(f"shadow {otel_id}".encode()).digest()[:4]) % 100 < percent


def _scored(trace: Trace, played: Recording, rules: Rules, release: str) -> ShadowRun:
    live = Notes().attached_to(replace(live_recording(trace), annex={}))
    notes = Notes.of(played) or Notes()
    candidate = notes.attached_to(
        replace(live, trajectory=played.trajectory, harness=played.harness)
    )
    shapes = Shapes.seen_in([live])
    before, after = (_with_an_outcome(score_case(run, rules, shapes)) for run in (live, candidate))
    was, now = _failed(before), _failed(after)
    # A layer that was cut short, or had nothing to check, has not got better.
    passed = [name for name, result in after.dimensions.items() if result.status == "pass"]
    return ShadowRun(
        agent_id=trace.agent_id,
        release=release,
        trace_id=trace.pk,
        rubric=after.rubric,
        worse=[name for name in now if name not in was],
        better=[name for name in was if name in passed],
        diverged=calls_differ(live, candidate),
        is_playable=not after.unplayable,
        scores=packing.pack([before.document(), after.document()]),
        runs=packing.pack([live.document(), candidate.document()]),
    )


def _with_an_outcome(scored: ScoredRun) -> ScoredRun:
    """No user hears a shadow's answer. Unless more is expected, its outcome is that it finished."""
    if scored.unplayable or scored.dimensions[OUTCOME].score is not None:
        return scored
    return replace(scored, dimensions=scored.dimensions | {OUTCOME: Result(1)})


def _failed(scored: ScoredRun) -> list[str]:
    return [name for name, result in scored.dimensions.items() if result.status == "fail"]
