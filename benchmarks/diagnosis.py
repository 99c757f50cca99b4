"""How often diagnosis, with no model, finds a fault planted in a real run, and how fast it is.

python -m benchmarks.diagnosis [SEED]
"""

import sys
import time
from dataclasses import replace

from evaluations.evidence.trajectory import Trajectory
from replays.diagnosis.causes import diagnose
from tests.support import faults, root_causes

COLUMNS = (
    "first",
    "top 3",
    "and blamed",
    "first, alone",
    "top 3, alone",
    "first error",
    "first action",
)


def hits(fault: root_causes.Fault) -> list[bool]:
    rank, is_blamed = root_causes.rank_of(fault)
    alone, _ = root_causes.rank_of(fault, alone=True)
    return [
        rank == 1,
        rank <= 3,
        rank == 1 and is_blamed,
        alone == 1,
        alone <= 3,
        root_causes.first_tool_error(fault.recording) == fault.step,
        root_causes.first_differing_action(fault.recording) == fault.step,
    ]


def line(name: str, rows: list[list[bool]]) -> str:
    shares = (f"{sum(column) / len(rows):>14.1%}" for column in zip(*rows, strict=True))
    return f"{name:<34}{len(rows):>5}{''.join(shares)}"


def accuracy(seed: int) -> None:
    for name, paths in root_causes.SETS.items():
        print(f"{name:<34} runs{''.join(f'{column:>14}' for column in COLUMNS)}")
        every = []
        for planter in root_causes.PLANTERS:
            if planted := root_causes.planted(planter, paths, seed):
                rows = [hits(fault) for fault in planted]
                print(line(f"  {planted[0].component}: {planter.__name__}", rows))
                every += rows
        print(line("  all", every))


def speed() -> None:
    runs, rules = faults.real_runs(), faults.airline_rules()
    failed = [run for run in runs if run.outcome == 0]
    started = time.process_time()
    for run in failed:
        diagnose(run, rules)
    print(f"Real failures: {len(failed) / (time.process_time() - started):,.0f} a second of CPU")
    steps = [step for run in runs for step in run.trajectory.steps[1:]]
    for length in (500, 5_000, 50_000):
        long = Trajectory(tuple((steps * 20)[:length]))
        started = time.process_time()
        diagnose(replace(failed[0], trajectory=long), rules)
        print(f"One run of {length:,} steps: {time.process_time() - started:.2f} s of CPU")


if __name__ == "__main__":
    accuracy(int(sys.argv[1]) if sys.argv[1:] else 0)
    speed()
