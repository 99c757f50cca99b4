"""Holding the whole database to its signed log.

Each check reads in batches and yields a sentence for each problem, so memory stays constant.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError

from certification.proofs import signing
from certification.proofs.audit import contents, leaves, records
from certification.proofs.checking import MALFORMED
from evaluations.ledger import tree
from evaluations.ledger.locks import snapshot

MOST_LISTED = 200


@dataclass(slots=True)
class Report:
    entries: int = 0
    # How many of them the checkpoint in the data folder covers.
    signed: int = 0
    problem_count: int = 0
    problems: list[str] = field(default_factory=list)

    def add(self, problem: str) -> None:
        self.problem_count += 1
        if len(self.problems) < MOST_LISTED:
            self.problems.append(problem)


def audit(track: Callable[[list[str]], Iterable[str]] = iter) -> Report:
    report, kept = Report(), None
    # Before the snapshot, so that it covers no entry that the snapshot lacks.
    try:
        kept = signing.kept_checkpoint()
        signing.signing_key()
    except tree.BrokenLog as problem:
        report.add(str(problem))
    parts: dict[str, Iterator[str]] = {
        "records": records.check_records(),
        "references": records.check_references(),
        "log": leaves.check_leaves(kept),
        "definitions": contents.check_definitions(),
        "evidence": contents.check_evidence(),
        "private text": contents.check_blobs(),
    }
    with snapshot():
        report.entries, report.signed = tree.size(), kept.size if kept else 0
        for part in track(list(parts)):
            try:
                for found in parts[part]:
                    report.add(found)
            except (*MALFORMED, ValidationError) as error:
                report.add(f"A row of the {part} cannot be read: {error!r}.")
    return report
