"""How well the checks do on real runs. Tests hold these figures, and the benchmark prints them."""

from dataclasses import replace

from evaluations.scoring.layers import score_recording
from tests.support import faults

AGAINST_EXPECTED = {"wrong_tool", "wrong_value", "missing_call", "needless_call"}


def blind(run):
    return replace(run, outcome=None, annex={})


def unguided(run):
    return replace(blind(run), expected_calls=None, expected_outputs=())


def flagged(runs, rules, shown, codes=None):
    """(flagged, all) for the failed runs, and for the passing ones."""
    counts = {False: [0, 0], True: [0, 0]}
    for run in runs:
        findings = score_recording(shown(run), rules).findings
        counts[run.outcome == 1][0] += any(not codes or f.code in codes for f in findings)
        counts[run.outcome == 1][1] += 1
    return counts[False], counts[True]


def landed(planter, shown, seed=0):
    """How many planted faults gave a finding in the right layer at the right step, of how many."""
    planted = faults.planted(planter, seed)
    hits = 0
    for fault in planted:
        scored = score_recording(shown(fault.recording), faults.airline_rules())
        hits += any(f.step == fault.step for f in scored.dimensions[fault.layer].findings)
    return hits, len(planted)
