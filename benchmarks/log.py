"""The log at a million entries: appends, proofs, and the memory that `verify` takes.

python -m benchmarks.log [--leaves N]
"""

import argparse
import json
import os
import random
import statistics
import time
from collections.abc import Callable
from datetime import timedelta
from itertools import batched

from benchmarks import harness
from tests.support.installation import Installation

# With its envelope, about the size of an event's leaf.
CLAUSES = [{"title": "Filler", "text": "x" * 900}]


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
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        taken.append((time.perf_counter() - started) * 1000)
    percentiles = statistics.quantiles(taken, n=100)
    return {"median_ms": round(percentiles[49], 2), "p95_ms": round(percentiles[94], 2)}


def verify(installed: Installation) -> dict[str, float]:
    started = time.perf_counter()
    with installed.start("verify", "--json") as process:
        report = json.loads(process.stdout.read())
        usage = os.wait4(process.pid, 0)[2]
    assert report["valid"], report
    seconds = round(time.perf_counter() - started, 1)
    return {"entries": report["entries"], "seconds": seconds, "peak_mb": usage.ru_maxrss // 1024}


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
