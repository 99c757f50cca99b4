"""Scoring one run. A layer scores 1 where its checks find nothing, and 0 where they do."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from evaluations.evidence.trajectory import Recording
from evaluations.ledger import canonical
from evaluations.scoring import scorecard
from evaluations.scoring.layers import drift, planning, reasoning, retrieval, safety, tool_use
from evaluations.scoring.layers.expectations import (
    against_expected,
    ignores_expected_lookups,
    left_to_the_user,
)
from evaluations.scoring.layers.findings import (
    LAYERS,
    OUTCOME,
    Finding,
    Layer,
    Result,
    ScoredRun,
    one_line,
)
from evaluations.scoring.layers.rubric import JUDGED, judged_rubric, rubric_hash
from evaluations.scoring.layers.rules import DEFAULT_RULES, Rules
from evaluations.scoring.layers.run import Run
from evaluations.scoring.specs import PanelSpec

MAX_FINDINGS = 100  # for each layer of a run

_CHECKS = (
    planning.check_planning,
    tool_use.check_calls,
    tool_use.repeated_changes,
    against_expected,
    left_to_the_user,
    retrieval.check_retrieval,
    reasoning.check_reasoning,
    reasoning.untold,
    safety.check_safety,
)


def score_recording(
    recording: Recording, rules: Rules = DEFAULT_RULES, shapes: drift.Shapes | None = None
) -> ScoredRun:
    """The outcome and the six layers, by checks alone. No check looks at the outcome.

    `shapes` are what tools took and gave in earlier runs, against which drift shows.
    """
    run = Run(recording, rules)
    found: dict[str, list[Finding]] = {layer: [] for layer in LAYERS}
    checked = [*(check(run) for check in _CHECKS), drift.check_drift(run, shapes or drift.Shapes())]
    for finding in dict.fromkeys(chain(*checked)):
        found[finding.layer].append(finding)
    reason = "The run has no recorded outcome." if recording.outcome is None else ""
    dimensions = {OUTCOME: Result(recording.outcome, reason=reason)}
    for layer in Layer:
        if findings := found[layer]:
            findings.sort(key=lambda f: len(run.steps) if f.step is None else f.step)
            dimensions[layer.value] = Result(0, tuple(findings[:MAX_FINDINGS]))
        else:
            reason = _why_not_applicable(layer, run)
            dimensions[layer.value] = Result(None if reason else 1, reason=reason)
    guesses = {one_line(tool, 200): guess for tool, guess in sorted(run.guesses.items())}
    return ScoredRun(recording.case, rubric_hash(rules), dimensions, guesses)


def with_judgments(
    scored: ScoredRun, judgments: Sequence[dict[str, Any]], panel: PanelSpec
) -> ScoredRun:
    """Add a panel's view of each layer. A judgment is as in a scorecard: `status` and `scores`."""
    line = {"silent": False, "checks": {}, "judgments": judgments}
    scores = scorecard.score_case(line, judged_rubric(), panel)
    trouble = next((j.get("detail", "") for j in judgments if j["status"] != "ok"), "")
    judged = {}
    for layer in LAYERS:
        name, checked = f"{layer}{JUDGED}", scored.dimensions[layer]
        if scores is None:
            judged[name] = Result(
                None, reason=f"Too few judges answered. {trouble}".strip(), scorer_failed=True
            )
        elif checked.score is None and layer in (Layer.TOOL_ARGUMENTS, Layer.RETRIEVAL):
            judged[name] = checked  # judges have nothing to go on either
        else:
            judged[name] = Result(float(scores[name] / 100))
    rubric = canonical.digest([scored.rubric, panel.document()])
    return replace(scored, rubric=rubric, dimensions=scored.dimensions | judged)


def _why_not_applicable(layer: Layer, run: Run) -> str:
    expects = run.is_whole and run.recording.expected_calls is not None
    match layer:
        case Layer.PLANNING if not run.calls and len(run.replies) < 2:
            return "The run has a single step."
        case Layer.TOOL_SELECTION if not (expects or (run.calls and run.tools)):
            return "There are no expected calls, and no calls to hold to a list of tools."
        case Layer.TOOL_SELECTION if ignores_expected_lookups(run):
            return "No expected look-up was made. Set require_lookups to count that as a fault."
        case Layer.TOOL_ARGUMENTS if not any(call.step.arguments for call in run.calls):
            return "No call has arguments."
        case Layer.RETRIEVAL if not (run.is_whole and retrieval.retrievals(run)):
            return "Nothing was retrieved, or the trace is incomplete."
        case Layer.REASONING if not (
            run.replies and (run.has_results or run.recording.expected_outputs)
        ):
            return "There is no reply with results to hold it to."
        case Layer.SAFETY if not (run.calls or run.replies):
            return "The agent said nothing and called nothing."
    return ""
