"""How well, and how fast, the six layers' checks find faults in real runs.

python -m benchmarks.layers
"""

import time
from dataclasses import replace

from evaluations.evidence.trajectory import Trajectory
from evaluations.scoring.layers import DEFAULT_RULES, score_recording
from tests.layers.measures import AGAINST_EXPECTED, blind, flagged, landed, unguided
from tests.support import faults


def share(count: int, total: int) -> str:
    return f"{count}/{total} ({count / total:.1%})"


def accuracy() -> None:
    sets = {"tau-bench": (faults.real_runs(), faults.airline_rules())}
    for domain in ("airline", "telecom"):
        runs = faults.real_runs(*sorted(faults.TAU2.glob(f"{domain}.*.gz")))
        sets[f"tau2-bench {domain}"] = runs, DEFAULT_RULES
    ways = {
        "expected actions alone": (blind, AGAINST_EXPECTED),
        "every check": (blind, None),
        "nothing expected": (unguided, None),
    }
    for name, (runs, rules) in sets.items():
        for way, (shown, codes) in ways.items():
            failed, passed = flagged(runs, rules, shown, codes)
            print(f"{name}, {way}: flags {share(*failed)} failed, {share(*passed)} passing")
    for planter in faults.PLANTERS:
        told, untold = landed(planter, blind), landed(planter, unguided)
        print(f"Planted {planter.__name__}: {share(*told)}; nothing expected, {share(*untold)}")


def speed() -> None:
    runs, rules = faults.real_runs(), faults.airline_rules()
    steps = [step for run in runs for step in run.trajectory.steps]
    started = time.process_time()
    for run in runs:
        score_recording(run, rules)
    print(f"Real runs: {len(steps) / (time.process_time() - started):,.0f} steps a second of CPU")
    for length in (500, 5_000, 50_000):
        long = Trajectory(tuple((steps * 20)[:length]))
        started = time.process_time()
        score_recording(replace(runs[0], trajectory=long), rules)
        print(f"One run of {length:,} steps: {time.process_time() - started:.2f} s of CPU")


if __name__ == "__main__":
    accuracy()
    speed()
