"""The log gives every record a gapless index, a time that only grows and a place in the tree."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Subquery

from evaluations.errors import Refused
from evaluations.ledger import canonical, merkle, tree
from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.ledger.models import Leaf

FORMAT = 1


def append(kind: str, content: dict[str, Any]) -> Leaf:
    """Add a leaf. Call it inside the transaction that writes the leaf's summary row."""
    with locked(Lock.LOG):
        index, recorded_at = 0, shared_now()
        if head := _head():
            index = head[0] + 1
            recorded_at = max(recorded_at, head[1] + timedelta(microseconds=1))
        leaf = Leaf(index=index, kind=kind, format=FORMAT, recorded_at=recorded_at)
        leaf.body = body = leaf_body(leaf, content)
        leaf.crown = merkle.crown(index, merkle.leaf_hash(body), tree.peaks(index))
        leaf.save(force_insert=True)
        return leaf


def leaf_body(leaf: Leaf, content: dict[str, Any]) -> bytes:
    return canonical.encode(
        {
            "kind": leaf.kind,
            "format": leaf.format,
            "index": leaf.index,
            "recorded_at": canonical.timestamp(leaf.recorded_at),
            "content": content,
        }
    )


def settle(moment: datetime) -> None:
    """Return once nothing more can be recorded at or before `moment`."""
    if (head := _head()) and moment <= head[1]:
        return
    if moment > shared_now():
        raise Refused(
            f"{canonical.timestamp(moment)} is in the future, so its answer could still change."
        )
    # A writer may hold an earlier time that it has not committed yet. Wait for it.
    with locked(Lock.LOG):
        pass


def settled_until() -> Subquery:
    """A query that sees this time in the log needs no `settle` for a moment up to it."""
    return Subquery(Leaf.objects.order_by("-index").values("recorded_at")[:1])


def _head() -> tuple[int, datetime] | None:
    return Leaf.objects.order_by("-index").values_list("index", "recorded_at").first()
