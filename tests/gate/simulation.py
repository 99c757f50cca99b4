"""Agents with known pass rates, to measure the gate's errors against."""

import random
from statistics import median

from evaluations.scoring.layers import OUTCOME, Result, ScoredRun
from replays.agents.gate import compare


def runs(rates, chance, trials=1):
    return [
        ScoredRun(str(case), "rubric", {OUTCOME: Result(float(chance.random() < rate))})
        for case, rate in enumerate(rates)
        for _ in range(trials)
    ]


def pass_rates(cases, shape, seed=0):
    """Each case's own chance of passing, from a beta distribution."""
    chance = random.Random(seed)
    return [chance.betavariate(*shape) for _ in range(cases)]


def errors(rates, trials=1, repeats=300):
    """The share of false alarms, the drop that the gate states, and how often that is caught."""
    chance = random.Random(1)

    def gate(candidate):
        return compare(runs(rates, chance, trials), runs(candidate, chance, trials))

    unchanged = [gate(rates) for _ in range(repeats)]
    drop = median(decision.dimensions[0].detectable_drop or 100 for decision in unchanged)
    kept = 1 - drop / 100 * len(rates) / sum(rates)
    worse = [gate([rate * kept for rate in rates]) for _ in range(repeats)]
    alarms, caught = (sum(bool(d.regressed) for d in ds) / repeats for ds in (unchanged, worse))
    return alarms, drop, caught
