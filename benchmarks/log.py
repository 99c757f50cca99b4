"""The log at a million entries: appends, proofs, and the memory that `verify` takes.

python -m benchmarks.log [--leaves N]
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import timedelta
from itertools import batched

from benchmarks import harness
from tests.support.installation import Installation

# With its envelope, about the size of an event's leaf.
CLAUSES = [{"title": "Filler", "text": "x" * 900}]
# Through a small process of its own, because a child starts with its parent's peak.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def fill(size: int) -> None:
    """Grow the log to `size` in bulk. Policy versions are the simplest whole records."""
    from django.db import transaction

    from certification.certificates import policy
    from certification.certificates.models import PolicyVersion
    from evaluations.ledger import log, merkle, tree
    from evaluations.ledger.models import Leaf

    start, first = tree.size(), Leaf.objects.get(index=0).recorded_at
    peaks = tree.peaks(start)
    for indexes in batched(range(start, size), 5000):
        versions = []
        for index in indexes:
            at = first + timedelta(microseconds=index)
            leaf = Leaf(index=index, kind="policy", format=log.FORMAT, recorded_at=at)
            version = PolicyVersion(number=index + 1, clauses=CLAUSES, leaf=leaf, recorded_at=at)
            leaf.body = log.leaf_body(leaf, policy.leaf_content(version))
            leaf.crown = merkle.grow(peaks, index, merkle.leaf_hash(leaf.body))
            versions.append(version)
        with transaction.atomic():
            Leaf.objects.bulk_create(version.leaf for version in versions)
            PolicyVersion.objects.bulk_create(versions)


def milliseconds(action: Callable[[], object], times: int = 200) -> dict[str, float]:
    taken, cpu_before = [], time.process_time()
    for _ in range(times):
        started = time.perf_counter()
        action()
        taken.append((time.perf_counter() - started) * 1000)
    percentiles = statistics.quantiles(taken, n=100)
    return {
        "median_ms": round(percentiles[49], 2),
        "p95_ms": round(percentiles[94], 2),
        "mean_cpu_ms": round((time.process_time() - cpu_before) * 1000 / times, 2),
    }


def verify(installed: Installation) -> dict[str, float]:
    started = time.perf_counter()
    command = [sys.executable, "-m", "certification.site.cli", "verify", "--json"]
    output = subprocess.check_output(
        [sys.executable, "-c", PEAK_MEMORY, *command], env=installed.environment, text=True
    )
    report, _, kilobytes = output.strip().rpartition("\n")
    return {
        "entries": json.loads(report)["entries"],
        "seconds": round(time.perf_counter() - started, 1),
        "peak_mb": int(kilobytes) // 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leaves", type=int, default=1_000_000)
    size = parser.parse_args().leaves
    with harness.installation() as installed:
        from certification.proofs import signing
        from evaluations.ledger import log, tree

        audits = []
        for step in (size // 100, size):
            fill(step)
            signing.sign_checkpoint()
            audits.append(verify(installed))
        pick = random.Random(0).randrange
        results = {
            "leaves": size,
            "verify": audits,
            "inclusion_proof": milliseconds(lambda: tree.inclusion_proof(pick(size), size)),
            "consistency_proof": milliseconds(lambda: tree.consistency_proof(pick(1, size), size)),
            "append_commit_and_sign": milliseconds(lambda: log.append("test", {"c": CLAUSES})),
        }
        assert signing.kept_checkpoint().size == tree.size()
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
