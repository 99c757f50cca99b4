"""The gate's verdicts on real pairs, its errors in simulation, and its time as a whole process.

python -m benchmarks.gate
"""

import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import permutations
from pathlib import Path

from replays.agents.gate import compare
from replays.agents.gate.sides import Scorers, score_sides
from tests.gate import simulation
from tests.support import faults

SHAPES = {"noisy": (0.4, 0.55), "steady": (0.05, 0.02), "strong": (4, 0.4)}


def verdicts() -> None:
    scorers = Scorers(faults.airline_rules())
    pairs = permutations([faults.real_runs(trial) for trial in faults.TRIALS], 2)
    counts = Counter(compare(*score_sides(*pair, scorers)).verdict.value for pair in pairs)
    print(f"One unchanged agent, 12 ordered pairs: {dict(counts)}")
    for domain in ("telecom", "airline"):
        for paths in permutations(sorted(faults.TAU2.glob(f"{domain}.*.gz"))):
            decision = compare(*score_sides(*map(faults.real_runs, paths), Scorers()))
            print(f"{paths[0].name} to {paths[1].name}: {decision.verdict} {decision.regressed}")


def errors() -> None:
    for name, shape in SHAPES.items():
        for cases, trials in ((20, 1), (50, 1), (50, 4), (300, 1)):
            alarms, drop, caught = simulation.errors(simulation.pass_rates(cases, shape), trials)
            print(
                f"A {name} agent, {cases} cases x {trials}: false alarms {alarms:.0%}; "
                f"the stated drop of {drop:.1f} is caught {caught:.0%}"
            )


def enlarged(trial: Path, times: int, folder: Path) -> Path:
    runs = json.loads(gzip.decompress(trial.read_bytes()))
    copies = [r | {"task_id": f"{r['task_id']}-{copy}"} for copy in range(times) for r in runs]
    path = folder / f"{times}-{trial.stem}"
    path.write_text(json.dumps(copies))
    return path


def timing() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, 10, 100):
            baseline, candidate = (enlarged(t, times, Path(folder)) for t in faults.TRIALS[:2])
            command = [sys.executable, "-m", "certification.site.cli", "gate", "--json"]
            files = [
                f"--baseline={baseline}",
                f"--candidate={candidate}",
                f"--tools={faults.TOOLS}",
            ]
            before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            output = subprocess.run([*command, *files], capture_output=True).stdout
            seconds, after = (
                time.perf_counter() - started,
                resource.getrusage(resource.RUSAGE_CHILDREN),
            )
            print(
                f"{json.loads(output)['paired_cases']:,} runs a side: {seconds:.2f} s, "
                f"{after.ru_utime - before.ru_utime:.2f} s of CPU, {after.ru_maxrss >> 10} MiB"
            )


if __name__ == "__main__":
    verdicts()
    errors()
    timing()
