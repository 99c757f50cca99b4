"""CPU time to read traces and benchmark results, at one size and at ten times that."""

import gzip
import json
import time
from collections.abc import Callable
from functools import partial

from evaluations.errors import Place
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.readers.spans import read_trace
from evaluations.evidence.spans import Span
from tests.evidence.spans import gen_ai, long_run, openinference
from tests.support.shared import DATA


def report(what: str, count: int, unit: str, work: Callable[[], object]) -> None:
    start = time.process_time()
    work()
    seconds = time.process_time() - start
    print(f"{what:<28}{count:>8,} {unit:<6}{seconds:>7.2f} s{count / seconds:>10,.0f} a second")


def read_each(traces: list[list[Span]]) -> None:
    for spans in traces:
        read_trace(spans, Place("trace"))


def main() -> None:
    for steps in (500, 5000):
        report("One long trace", steps, "steps", partial(read_each, [long_run(steps)]))
    for dialect in (gen_ai, openinference):
        traces = [dialect() for _ in range(1000)]
        spans = sum(map(len, traces))
        report(f"Short traces, {dialect.__name__}", spans, "spans", partial(read_each, traces))
    path = DATA / "runs/tau-bench/airline.gpt-4o.trial-0.json.gz"
    runs = json.loads(gzip.decompress(path.read_bytes()))
    for copies in (1, 10, 100):
        source = Source("runs.json", json.dumps(runs * copies).encode())
        report("tau-bench results", len(runs) * copies, "runs", partial(read_recordings, source))


if __name__ == "__main__":
    main()
