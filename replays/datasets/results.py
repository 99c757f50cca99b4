"""Keeping what `rejudge gate` posts. It ran on the operator's machine, so it is only a report."""

import re
from datetime import datetime
from typing import Annotated, Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from pydantic import Field, StrictBool

from evaluations.agents.models import Agent
from evaluations.errors import Refused, listed
from evaluations.evidence.cases import MAX_CASES
from evaluations.evidence.files import MAX_TASK_ID_LENGTH
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import LAYERS, OUTCOME, Finding
from evaluations.traces import packing
from evaluations.traces.models import Tracing
from evaluations.traces.scrubbing import Scrubber
from replays.agents.gate import Decision
from replays.agents.gate.posting import MAX_FINDINGS, abridged
from replays.datasets.diff import Side
from replays.datasets.editing import pin_what_passed
from replays.datasets.models import DatasetVersion, GateCase, GateResult
from replays.datasets.shapes import Printable, Release, Shape, as_column, as_run, checked

MAX_DIMENSIONS = 200
MAX_DECISION_BYTES = 4 * 2**20


class PostedCase(Shape):
    case: Annotated[str, Field(min_length=1, max_length=MAX_TASK_ID_LENGTH), Printable]
    passed: StrictBool | None
    findings: list[Finding] = Field([], max_length=MAX_FINDINGS)
    candidate: dict[str, Any] | None = None
    baseline: dict[str, Any] | None = None


class PostedResult(Shape):
    release: Release
    dataset_version: int | None = Field(None, gt=0, lt=2**31)
    decision: Decision
    cases: list[PostedCase] = Field(max_length=MAX_CASES, fail_fast=True)


class _Stored(Shape):
    decision: Decision


def record_result(agent: Agent, posted: PostedResult, *, by: str = "") -> GateResult:
    scrubber, version = Tracing.of(agent).scrubber(), _version(agent, posted)
    decision = _checked_decision(posted.decision, scrubber)
    cases = [GateCase(case=c.case, passed=c.passed, runs=_runs(c, scrubber)) for c in posted.cases]
    with transaction.atomic():
        result = agent.gate_results.create(
            release=posted.release,
            version=version,
            rubric=decision["rubric"],
            verdict=decision["verdict"],
            decision=decision,
            author=by,
        )
        for case in cases:
            case.result = result
        GateCase.objects.bulk_create(cases, batch_size=200)
        pin_what_passed(result)
    return result


def history(agent: Agent) -> QuerySet[GateResult]:
    """Newest first, each with the names of what `regressed` in place of its whole decision."""
    rows = agent.gate_results.select_related("version").defer("decision").order_by("-pk")
    return rows.annotate(regressed=F("decision__regressed"))


def decision_of(result: GateResult) -> Decision:
    fields = {k: v for k, v in result.decision.items() if k not in ("verdict", "regressed")}
    # PostgreSQL does not keep the order of an object's keys.
    order = {name: place for place, name in enumerate((OUTCOME, *LAYERS))}
    names = sorted(fields["dimensions"], key=lambda name: (order.get(name, len(order)), name))
    fields["dimensions"] = [fields["dimensions"][name] for name in names]
    return checked(_Stored, {"decision": fields}, str(result)).decision


def runs_of(case: GateCase) -> tuple[Recording | None, Side] | None:
    """The baseline's run, where it is known, and the candidate's."""
    if case.runs is None:
        return None
    runs, version = packing.unpack(case.runs), case.result.version
    findings = [Finding(**finding) for finding in runs["findings"]]
    candidate = Side(Recording.from_document(runs["candidate"]), findings)
    if runs["baseline"]:
        return Recording.from_document(runs["baseline"]), candidate
    held = version.cases.filter(key=case.case).first() if version else None
    return held.recording if held else None, candidate


def expire_runs(at: datetime | None = None) -> None:
    """Runs are kept as long as traces are. Verdicts stay."""
    for agent in Agent.objects.filter(pk__in=GateResult.objects.values("agent")):
        before = (at or timezone.now()) - Tracing.of(agent).retention
        old = GateCase.objects.filter(result__agent=agent, result__created_at__lt=before)
        old.exclude(runs=None).update(runs=None)


def _checked_decision(decision: Decision, scrubber: Scrubber) -> Any:
    """The verdict is worked out again from the dimensions, so the two cannot disagree."""
    names = {dimension.name for dimension in decision.dimensions}
    is_named = all(0 < len(name) <= 200 and name.isprintable() for name in names)
    if not is_named or not 0 < len(names) == len(decision.dimensions) <= MAX_DIMENSIONS:
        raise Refused(f"A decision has 1 to {MAX_DIMENSIONS} dimensions, with distinct names.")
    if not re.fullmatch(r"[0-9a-f]{64}", decision.rubric):
        raise Refused("A decision's rubric is a SHA-256 hash.")
    document = as_column(abridged(decision).document())
    document["doubts"] = scrubber.value(document["doubts"])
    for dimension in document["dimensions"].values():
        dimension["reasons"] = scrubber.value(dimension["reasons"])
        for blame in dimension["cases"]:
            blame["findings"] = _scrubbed(blame["findings"], scrubber)
    if len(packing.encode(document)) > MAX_DECISION_BYTES:
        raise Refused(f"A decision may be {MAX_DECISION_BYTES >> 20} MiB.")
    return document


def _scrubbed(findings: list[dict[str, Any]], scrubber: Scrubber) -> list[dict[str, Any]]:
    return [finding | {"message": scrubber.text(finding["message"])} for finding in findings]


def _version(agent: Agent, posted: PostedResult) -> DatasetVersion | None:
    names = {case.case for case in posted.cases}
    if len(names) < len(posted.cases):
        raise Refused("The result repeats a case.")
    if posted.dataset_version is None:
        return None
    version = agent.dataset_versions.filter(number=posted.dataset_version).first()
    if version is None:
        raise Refused(f"The dataset has no version {posted.dataset_version}.")
    if odd := names ^ set(version.cases.values_list("key", flat=True)):
        raise Refused(f"The result and {version} differ in these cases: {listed(sorted(odd), 3)}.")
    return version


def _runs(case: PostedCase, scrubber: Scrubber) -> bytes | None:
    if case.candidate is None:
        return None
    return packing.pack(
        {
            "candidate": as_run(case.candidate, case.case, scrubber).document(),
            "baseline": case.baseline and as_run(case.baseline, case.case, scrubber).document(),
            "findings": _scrubbed([finding.document() for finding in case.findings], scrubber),
        }
    )
