"""Scoring a dataset's case, as recorded or as played. Its outcome is whether it met its terms."""

from dataclasses import replace

from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import reasoning
from evaluations.scoring.layers.drift import Shapes
from evaluations.scoring.layers.expectations import against_expected
from evaluations.scoring.layers.findings import OUTCOME, Finding, Result, ScoredRun
from evaluations.scoring.layers.rules import Rules
from evaluations.scoring.layers.run import Run
from evaluations.scoring.layers.scorer import score_recording
from replays.agents.playback.notes import Notes


def score_case(recording: Recording, rules: Rules, shapes: Shapes | None = None) -> ScoredRun:
    """A recording with no playback notes is scored as any other, and keeps its own outcome."""
    scored, notes = score_recording(recording, rules, shapes), Notes.of(recording)
    if notes is None:
        return scored
    run = Run(recording, rules)
    unmet = [*against_expected(run), *reasoning.untold(run)]
    unmet += [finding for finding in scored.findings if finding.fault in notes.must_not_recur]

    obstacle = notes.obstacle
    if cut := [divergence for divergence in notes.divergences if not divergence.answered_by]:
        # The agent was stopped, so what it left undone is not held against it.
        is_unfinished = any(map(_is_omission, unmet))
        is_unfinished |= not all(run.changes_state(divergence.tool) for divergence in cut)
        unmet = [finding for finding in unmet if not _is_omission(finding)]
        scored = _without_omissions(scored)
        # A call that is wrong on its own merits needs no result to fail.
        unmet += [f for f in scored.findings if f.step in {d.step for d in cut}]
        if is_unfinished and not unmet:
            obstacle = obstacle or (
                f"Its call to {cut[0].tool} at step {cut[0].step + 1} is not in the recording. "
                "Give that call a stub."
            )

    has_terms = recording.expected_calls is not None or recording.expected_outputs
    if notes.failure:
        outcome = Result(0, (Finding(OUTCOME, "agent_failed", notes.failure),))
    elif obstacle:
        reason = "The case could not be played back."
        nothing = dict.fromkeys(scored.dimensions, Result(None, reason=reason))
        return replace(scored, dimensions=nothing, unplayable=obstacle)
    elif unmet:
        outcome = Result(0, tuple(dict.fromkeys(unmet)))
    elif has_terms or notes.must_not_recur:
        outcome = Result(1)
    else:
        outcome = Result(None, reason="The case does not say what should have happened.")
    return replace(scored, dimensions=scored.dimensions | {OUTCOME: outcome})


def _is_omission(finding: Finding) -> bool:
    return finding.step is None or finding.code in ("early_stop", "lost_hand_off")


def _without_omissions(scored: ScoredRun) -> ScoredRun:
    def trimmed(result: Result) -> Result:
        kept = tuple(finding for finding in result.findings if not _is_omission(finding))
        if kept or not result.findings:
            return replace(result, findings=kept)
        return Result(None, reason="The turn was cut short.")

    return replace(scored, dimensions={name: trimmed(r) for name, r in scored.dimensions.items()})
