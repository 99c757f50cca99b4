"""The log itself: no gaps, no edits, and the root that was signed."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from certification.proofs.checking import MALFORMED
from certification.proofs.notes import Checkpoint
from evaluations.ledger import canonical, merkle
from evaluations.ledger.models import Leaf

BATCH = 2000


def check_leaves(kept: Checkpoint | None) -> Iterator[str]:
    size, latest, signed_root = 0, None, None
    # None after a gap, since the tree can no longer be followed.
    peaks: list[bytes] | None = []
    for leaf in Leaf.objects.order_by("index").iterator(BATCH):
        body, crown = bytes(leaf.body), bytes(leaf.crown)
        if leaf.index != size:
            yield f"The log lacks {_entries(size, leaf.index)}."
            peaks = None
        size = leaf.index + 1
        yield from _check_columns(leaf, latest)
        latest = leaf.recorded_at
        own_hash = crown[: merkle.HASH_SIZE]
        if merkle.leaf_hash(body) != own_hash:
            yield f"{describe(leaf)} has been changed: it does not match its hash."
        if peaks is None:
            continue
        # From the stored hash, so that one edit is named once and not at every later entry.
        if crown != merkle.grow(peaks, leaf.index, own_hash):
            yield f"The tree stored with entry {leaf.index} does not follow from the log."
        if kept and size == kept.size:
            signed_root = merkle.joined(peaks)

    if kept is None:
        yield (
            "The data folder has no checkpoint, so a rewritten or shortened log would not show. "
            "Put the folder's `checkpoint` and `signing.key` back from a backup."
        )
    elif size < kept.size:
        yield f"The log has been cut short: it lacks {_entries(size, kept.size)}, once signed."
    elif signed_root not in (None, kept.root):
        yield f"The log has been rewritten: its first {kept.size} entries are not those signed."


def describe(leaf: Leaf) -> str:
    """Name an entry by what it holds, which may be all that is left of its record."""
    try:
        content = leaf.document["content"]
        subject = f" {content['id']}" if "id" in content else ""
        if "decision" in content:
            subject = f" to {content['decision']} on event {content['event']}"
    except MALFORMED:
        subject = ""
    return f"Entry {leaf.index} ({leaf.kind}{subject})"


def _check_columns(leaf: Leaf, latest: datetime | None) -> Iterator[str]:
    columns: dict[str, Any] = {
        "index": leaf.index,
        "kind": leaf.kind,
        "format": leaf.format,
        "recorded_at": canonical.timestamp(leaf.recorded_at),
    }
    try:
        document = json.loads(bytes(leaf.body))
        differing = [name for name, value in columns.items() if document[name] != value]
    except MALFORMED:
        differing = ["body"]
    if differing:
        yield f"{describe(leaf)} has been moved or changed: {', '.join(differing)}."
    elif latest and leaf.recorded_at <= latest:
        yield f"{describe(leaf)} is dated no later than the entry before it."


def _entries(start: int, stop: int) -> str:
    return f"entry {start}" if stop - start == 1 else f"entries {start} to {stop - 1}"
