"""A trace's layers and findings: from the scorer, and as the operator has overruled them."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

from evaluations.errors import Refused, plain_text
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import (
    LAYERS,
    Finding,
    Result,
    Rules,
    ScoredRun,
    rubric_hash,
    score_recording,
)
from evaluations.traces import packing
from evaluations.traces.models import Trace, TraceFinding, Tracing

_OVERRULING = ("overruled_at", "overruled_by", "overruled_because")

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Checked:
    trace: Trace
    findings: list[Finding]
    # The packed `ScoredRun`.
    scored: bytes


def check(trace: Trace, recording: Recording, rules: Rules) -> Checked:
    """Set the trace's layers, without saving anything."""
    try:
        scored = score_recording(recording, rules)
    except Exception:
        # One trace that trips a check must not hold up all those behind it.
        logger.exception("%s could not be checked", trace)
        failed = Result(None, reason="The checks failed on this trace.", scorer_failed=True)
        scored = ScoredRun(recording.case, rubric_hash(rules), dict.fromkeys(LAYERS, failed))
    trace.rubric = scored.rubric
    for layer in LAYERS:
        result = scored.dimensions[layer]
        setattr(trace, layer, None if result.score is None else not result.findings)
    return Checked(trace, scored.findings, packing.pack(scored.document()))


def save_checked(checked: Sequence[Checked], fields: Sequence[str]) -> None:
    """Insert traces or update their `fields`, and replace their findings. Needs the agent's lock.

    A finding that was overruled stays so, where it is found again.
    """
    before = TraceFinding.objects.filter(trace__in=[c.trace.pk for c in checked if c.trace.pk])
    overruled: dict[tuple[Any, ...], list[TraceFinding]] = defaultdict(list)
    for old in before.exclude(overruled_at=None).order_by("-pk"):
        overruled[old.identity].append(old)
    before.delete()

    findings = []
    for item in checked:
        rows = [_row(item.trace, finding) for finding in item.findings]
        for row in rows:
            if same := overruled.get(row.identity):
                old = same.pop()
                for name in _OVERRULING:
                    setattr(row, name, getattr(old, name))
        standing = {row.layer for row in rows if not row.overruled_at}
        for layer in {row.layer for row in rows} - standing:
            setattr(item.trace, layer, True)
        findings += rows
    traces = [item.trace for item in checked]
    Trace.objects.bulk_create(
        traces, update_conflicts=True, unique_fields=["id"], update_fields=fields
    )
    TraceFinding.objects.bulk_create(findings, batch_size=1000)


def overrule(finding: TraceFinding, *, by: str, because: str) -> None:
    """Say that a finding is wrong. Its layer passes once none of the layer's findings stands."""
    if not (because := plain_text(because, "The reason", 500)):
        raise Refused("Say why the finding is wrong.")
    _rule(finding, timezone.now(), by, because)


def reinstate(finding: TraceFinding) -> None:
    _rule(finding, None, "", "")


@transaction.atomic
def _rule(finding: TraceFinding, *values: object) -> None:
    Tracing.lock(finding.agent_id)
    ruling = dict(zip(_OVERRULING, values, strict=True))
    if not TraceFinding.objects.filter(pk=finding.pk).update(**ruling):
        raise Refused("This trace has just been checked again. Look at its findings once more.")
    standing = TraceFinding.objects.standing().filter(trace=finding.trace_id, layer=finding.layer)
    Trace.objects.filter(pk=finding.trace_id).update(**{finding.layer: not standing.exists()})


def _row(trace: Trace, finding: Finding) -> TraceFinding:
    return TraceFinding(
        trace=trace,
        agent_id=trace.agent_id,
        release=trace.release,
        started_at=trace.started_at,
        **finding.document(),
    )
