"""Times the clustering of stored failures, and the feed's pages on the result.

    python -m benchmarks.feed [--failures 100000] [--seed 0] [--scattered]

A thousand real runs with ten kinds of planted fault are taken in and scored, and their rows are
then copied up to the number asked for. It exits 1 if sorting them takes 30 s.
"""

import argparse
import json
import sys
import time
from datetime import timedelta
from itertools import batched

from benchmarks import harness
from benchmarks.pages import measure
from tests.support import faults, outbreaks

LIMIT_SECONDS = 30


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in {"failures": 100_000, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    parser.add_argument("--scattered", action="store_true", help="plant faults at any tool")
    options = parser.parse_args()
    with harness.installation():
        from django.conf import settings

        from replays.diagnosis.feed.sorting import sort_traces
        from replays.diagnosis.models import Failure
        from tests.support import console

        settings.ALLOWED_HOSTS.append("testserver")
        agent, kinds = _planted(options.seed, options.scattered)
        _copy(agent, kinds, options.failures)

        wall, cpu = time.perf_counter(), time.process_time()
        while sort_traces(agent):
            pass
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        found = [(kinds[t], c) for t, c in Failure.objects.values_list("trace__otel_id", "cluster")]
        index = outbreaks.adjusted_rand_index(*zip(*found, strict=True))
        print(f"{len(kinds):,} traces sorted in {wall:.1f} s ({cpu:.1f} s of CPU)")
        print(f"{len(found):,} failures, {agent.clusters.count()} clusters, index {index:.3f}")

        person, feed = console.person("owner", agent.operator), "/console/agents/desk/errors/"
        cluster = agent.clusters.earliest("pk")
        print("queries  wall ms  CPU ms")
        for page in ("", f"{cluster.key}/", f"diagnosis/{next(iter(kinds))}/"):
            print("{:7} {:8.0f} {:7.0f} ".format(*measure(person, feed + page, 5)), feed + page)
    return int(wall >= LIMIT_SECONDS)


def _planted(seed: int, is_scattered: bool):
    """An agent with the planted traces, and the kind of fault in each."""
    from evaluations.agents.models import Agent, Operator
    from evaluations.evidence.files import Source
    from evaluations.traces import configuring, intake, sealing

    operator = Operator.objects.create(name="Benchmark")
    agent = Agent.objects.create(operator=operator, slug="desk", name="Desk")
    configuring.save_rules(agent, json.dumps(faults.airline_rules().document()))
    planted = outbreaks.SCATTERED if is_scattered else outbreaks.KINDS
    kinds, runs = zip(*outbreaks.mix(seed, kinds=planted), strict=True)
    lines = "\n".join(json.dumps(run.document()) for run in runs)
    otel_ids = intake.take_file(agent, Source("runs.jsonl", lines.encode()))
    sealing.seal(agent, otel_ids)
    return agent, dict(zip(otel_ids, kinds, strict=True))


def _copy(agent, kinds: dict[str, str], total: int) -> None:
    """Over thirty days and ten releases."""
    from django.db import transaction

    from evaluations.traces.models import Assembly, Trace, TraceFinding

    originals = list(agent.traces.with_recordings().prefetch_related("findings"))

    def like(row, **changes):
        fields = (field for field in row._meta.concrete_fields if not field.primary_key)
        return type(row)(**{f.attname: getattr(row, f.attname) for f in fields} | changes)

    for numbers in batched(range(len(originals), total), len(originals)):
        age, copies = 1 - numbers[0] / total, []
        for number, trace in zip(numbers, originals, strict=False):
            at, otel_id = trace.started_at - timedelta(days=30 * age), f"{number:032x}"
            copies.append(like(trace, otel_id=otel_id, started_at=at, release=f"{1 - age:.1f}"))
            kinds[otel_id] = kinds[trace.otel_id]
        with transaction.atomic():
            pairs = list(zip(originals, Trace.objects.bulk_create(copies), strict=False))
            Assembly.objects.bulk_create(like(old.assembly, trace_id=new.pk) for old, new in pairs)
            TraceFinding.objects.bulk_create(
                like(finding, trace_id=new.pk)
                for old, new in pairs
                for finding in old.findings.all()
            )


if __name__ == "__main__":
    sys.exit(main())
