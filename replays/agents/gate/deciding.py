"""The whole gate, from two sides' runs to a decision."""

from dataclasses import replace

from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import OUTCOME, ScoredRun
from replays.agents.gate.comparison import compare
from replays.agents.gate.decision import Decision, Settings
from replays.agents.gate.sides import Scorers, Side, score_sides
from replays.agents.playback.notes import Notes


def decide(
    baseline: Side, candidate: Side, scorers: Scorers, settings: Settings
) -> tuple[Decision, list[ScoredRun]]:
    """The decision, and the candidate's scores. Cases that a dataset pins are pinned here."""
    before, after = score_sides(baseline, candidate, scorers)
    pinned = {
        run.case: {OUTCOME}
        for run in [*baseline, *candidate]
        if isinstance(run, Recording) and (notes := Notes.of(run)) and notes.pinned
    }
    for run in after:
        if run.case in pinned:  # so that the layer at fault is named, and not the outcome alone
            pinned[run.case] |= {finding.layer for finding in run.dimensions[OUTCOME].findings}
    pins = {case: tuple(sorted(dimensions)) for case, dimensions in pinned.items()}
    return compare(before, after, replace(settings, pinned=pins | settings.pinned)), after
