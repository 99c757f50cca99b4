"""Writing the record of a release that passed the gate."""

import logging
from collections import Counter, defaultdict
from typing import Any

from django.db import transaction

from evaluations.errors import plain_text
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import LAYERS, OUTCOME, Result, ScoredRun, rubric_hash
from evaluations.traces.models import Tracing
from replays.agents.playback.scoring import score_case
from replays.datasets.models import GateResult
from replays.datasets.results import runs_of
from replays.diagnosis.feed.clustering import Signature, Symptoms, faults_in
from replays.diagnosis.feed.resolving import resolve
from replays.diagnosis.feed.titles import title_of
from replays.diagnosis.fixes.validation import Validation, validate
from replays.diagnosis.models import Cluster, ReleaseRecord
from replays.diagnosis.releases.changes import changes_between

MAX_NOTE = 2000

logger = logging.getLogger(__name__)


def record_new_passes() -> None:
    passes = GateResult.objects.filter(verdict=GateResult.Verdict.PASS, record=None)
    for result in passes.select_related("agent", "version").order_by("pk"):
        try:
            record_release(result)
        except Exception:
            logger.exception("%s could not be recorded", result)


def record_release(result: GateResult) -> ReleaseRecord:
    """Also resolves each cluster whose cases all pass now."""
    passed, blocked = _predecessors(result)
    recorded, signatures = _as_promoted(result)
    before = recorded | _outcomes(passed)
    before |= {case: run for case, run in _outcomes(blocked).items() if _fails(run)}
    validation = validate(list(before.values()), list(_outcomes(result).values()))
    clusters = _clusters(signatures, validation)
    layers = Counter(s.layer for case in validation.fixed for s in signatures.get(case, ()))
    layers.update(blocked.decision["regressed"] if blocked else ())
    record = {
        "agent": result.agent,
        "blocked": blocked,
        "has_fix": bool(blocked or validation.fixed),
        "layers": [name for name, _ in layers.most_common() if name in LAYERS] or [OUTCOME],
        "changes": _changes(result, blocked, validation.fixed),
        "clusters": clusters,
        "validation": validation.document(),
    }
    with transaction.atomic():
        made, is_new = ReleaseRecord.objects.get_or_create(result=result, defaults=record)
        mended = result.agent.clusters.filter(key__in=[c["key"] for c in clusters if c["mended"]])
        for cluster in mended.exclude(state=Cluster.State.RESOLVED) if is_new else ():
            resolve(cluster, fixed_in=result.release)
    return made


def add_note(record: ReleaseRecord, note: str, *, by: str) -> None:
    record.note, record.noted_by = plain_text(note, "The note", MAX_NOTE), by
    record.save(update_fields=["note", "noted_by"])


def _predecessors(result: GateResult) -> tuple[GateResult | None, GateResult | None]:
    """The last pass by the same scorers, and the last block since then."""
    earlier = result.agent.gate_results.filter(rubric=result.rubric, pk__lt=result.pk)
    passed = earlier.filter(verdict=GateResult.Verdict.PASS).order_by("pk").last()
    since = earlier.filter(pk__gt=passed.pk if passed else 0)
    return passed, since.filter(verdict=GateResult.Verdict.REGRESSION).order_by("pk").last()


def _as_promoted(result: GateResult) -> tuple[dict[str, ScoredRun], dict[str, list[Signature]]]:
    """How each of the dataset's cases went in production, and the clusters that it fell in."""
    rules, scores, signatures = Tracing.of(result.agent).rules, {}, {}
    # After a change of rules, a case that is no longer at fault was not fixed by this release.
    is_comparable = rubric_hash(rules) == result.rubric
    keys = set(result.agent.clusters.values_list("key", flat=True))
    for case in result.version.recordings() if result.version else ():
        scored = score_case(case, rules)
        if is_comparable:
            scores[case.case] = scored
        symptoms = Symptoms(scored.dimensions[OUTCOME].findings, case.trajectory.steps)
        signatures[case.case] = [fault.signature.among(keys) for fault in faults_in(symptoms)]
    return scores, signatures


def _outcomes(result: GateResult | None) -> dict[str, ScoredRun]:
    if result is None:
        return {}
    known = result.cases.exclude(passed=None).order_by("case").values_list("case", "passed")
    return {
        case: ScoredRun(case, result.rubric, {OUTCOME: Result(float(bool(passed)))})
        for case, passed in known
    }


def _fails(run: ScoredRun) -> bool:
    return run.dimensions[OUTCOME].status == "fail"


def _clusters(
    signatures: dict[str, list[Signature]], validation: Validation
) -> list[dict[str, Any]]:
    cases = defaultdict(set)
    for case, its_signatures in signatures.items():
        # Playback repeats a tool's errors, so it cannot show that one has stopped.
        for signature in (s for s in its_signatures if s.layer in LAYERS):
            cases[signature].add(case)
    fixed = set(validation.fixed)
    passing = fixed.union(validation.still_passing)
    return [
        {
            "key": signature.key,
            "title": title_of(signature),
            "layer": signature.layer,
            "cases": len(members),
            "passing": len(members & passing),
            "mended": members <= passing,
        }
        for signature, members in cases.items()
        if members & fixed
    ]


def _changes(result: GateResult, blocked: GateResult | None, fixed: list[str]) -> list[str]:
    """From one case that was fixed: the run in which it last failed, and its run now."""
    cases = result.cases.exclude(runs=None).order_by("pk")
    case = cases.filter(case__in=fixed[:500]).first() or cases.first()
    if not (case and (runs := runs_of(case))):
        return []
    before: Recording | None = runs[0]
    failed = blocked and blocked.cases.filter(case=case.case).exclude(passed=True).first()
    if failed and (its_runs := runs_of(failed)):
        before = its_runs[1].recording
    return changes_between(before, runs[1].recording) if before else []
