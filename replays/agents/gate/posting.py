"""Decisions and runs, as they are posted to a server."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import OUTCOME, ScoredRun
from replays.agents.gate.decision import Decision
from replays.agents.gate.sides import Side

MAX_POSTED_BYTES = 64 * 2**20
MAX_FINDINGS = 100  # for each case
SHADOW_BATCH = 50
# What is left of the limit is for the decision, and for naming every case.
_RUNS_BYTES = MAX_POSTED_BYTES // 2
_BLAMED_CASES, _BLAMED_FINDINGS = 100, 3

type _Trial = tuple[ScoredRun, Recording | ScoredRun]


def abridged(decision: Decision) -> Decision:
    """With no more blame than a page shows. Its reasons still count every case."""
    dimensions = [
        replace(
            dimension,
            cases=[
                replace(blame, findings=blame.findings[:_BLAMED_FINDINGS])
                for blame in dimension.cases[:_BLAMED_CASES]
            ],
        )
        for dimension in decision.dimensions
    ]
    return replace(decision, dimensions=dimensions)


def posted_result(
    decision: Decision, baseline: Side, candidate: Side, scores: Sequence[ScoredRun]
) -> dict[str, Any]:
    """Each case with its worst trial. Runs go along while they fit, those at fault first."""
    trials: dict[str, list[_Trial]] = defaultdict(list)
    for scored, run in zip(scores, candidate, strict=True):
        trials[scored.case].append((scored, run))
    before = {run.case: run.document() for run in baseline if isinstance(run, Recording)}
    blamed = {blame.case for dimension in decision.dimensions for blame in dimension.cases}
    worst = [max(runs, key=_badness) for runs in trials.values()]
    worst.sort(key=lambda trial: (trial[0].case in blamed, _badness(trial)), reverse=True)

    cases, room = [], _RUNS_BYTES
    for scored, run in worst:
        passed = {"pass": True, "fail": False}.get(scored.dimensions[OUTCOME].status)
        case: dict[str, Any] = {"case": scored.case, "passed": passed}
        if isinstance(run, Recording):
            findings = list(dict.fromkeys(scored.findings))[:MAX_FINDINGS]
            runs = {
                "candidate": run.document(),
                "baseline": before.get(scored.case),
                "findings": [finding.document() for finding in findings],
            }
            if (size := len(json.dumps(runs))) <= room:
                case, room = case | runs, room - size
        cases.append(case)
    return {"decision": asdict(abridged(decision)), "cases": cases}


def posted_runs(live: Sequence[Recording], played: Sequence[Recording]) -> dict[str, Any]:
    """A shadow's plays, each with the revision of the trace that it played."""
    runs = [
        {"trace_id": one.case, "revision": one.annex["revision"], "candidate": run.document()}
        for one, run in zip(live, played, strict=True)
    ]
    return {"runs": runs}


def _badness(trial: _Trial) -> tuple[bool, bool, int]:
    status = trial[0].dimensions[OUTCOME].status
    return status == "fail", status != "pass", len(trial[0].findings)
