"""Roots and proofs of the log's Merkle tree. Each takes one query, whatever the log's size."""

from collections.abc import Iterable

from evaluations.errors import Refused
from evaluations.ledger import merkle
from evaluations.ledger.models import Leaf


class BrokenLog(Refused):
    """The log in the database is not the one that was written."""


def size() -> int:
    last = Leaf.objects.order_by("-index").values_list("index", flat=True).first()
    return 0 if last is None else last + 1


def root(size: int) -> bytes:
    return merkle.roots([range(size)], _crowns)[0]


def inclusion_proof(index: int, size: int) -> list[bytes]:
    return merkle.roots(merkle.inclusion_spans(index, size), _crowns)


def consistency_proof(old_size: int, size: int) -> list[bytes]:
    return merkle.roots(merkle.consistency_spans(old_size, size), _crowns)


def peaks(size: int) -> list[bytes]:
    return merkle.roots(merkle.full_subtrees(range(size)), _crowns)


def _crowns(indexes: Iterable[int]) -> dict[int, bytes]:
    wanted = set(indexes)
    rows = Leaf.objects.filter(index__in=wanted).values_list("index", "crown")
    crowns = {index: bytes(crown) for index, crown in rows}
    if missing := wanted - crowns.keys():
        raise BrokenLog(f"Entry {min(missing)} is missing from the log. Run `rejudge verify`.")
    return crowns
