"""The Merkle tree of RFC 6962, as pure functions.

A proof is the list of roots of some spans of leaves. The same list of spans serves to build a
proof and to check one.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

HASH_SIZE = 32
EMPTY_ROOT = hashlib.sha256().digest()

# Gives, for each index asked for, that leaf's `crown`.
type ReadCrowns = Callable[[Iterable[int]], Mapping[int, bytes]]


def leaf_hash(body: bytes) -> bytes:
    return hashlib.sha256(b"\x00" + body).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


def crown(index: int, own_hash: bytes, peaks: Sequence[bytes]) -> bytes:
    """The roots of the full subtrees that end at this leaf, lowest first, joined.

    They never change, so a leaf is stored with them, and that is the whole tree. `peaks` are the
    roots of the full subtrees that make up the tree before this leaf, from the left.
    """
    hashes = [own_hash]
    for left in reversed(peaks[len(peaks) - completed_by(index) :]):
        hashes.append(node_hash(left, hashes[-1]))
    return b"".join(hashes)


def grow(peaks: list[bytes], index: int, own_hash: bytes) -> bytes:
    """For going through leaves in order: give this one's crown, and bring `peaks` up to date."""
    grown = crown(index, own_hash, peaks)
    peaks[len(peaks) - completed_by(index) :] = [grown[-HASH_SIZE:]]
    return grown


def completed_by(index: int) -> int:
    """How many subtrees, besides itself, a leaf completes: its index's trailing ones."""
    return (index ^ (index + 1)).bit_length() - 1


def full_subtrees(span: range) -> list[range]:
    parts, start = [], span.start
    while start < span.stop:
        parts.append(range(start, start + _power_up_to(span.stop - start)))
        start = parts[-1].stop
    return parts


def joined(peaks: Sequence[bytes]) -> bytes:
    if not peaks:
        return EMPTY_ROOT
    return reduce(lambda right, left: node_hash(left, right), reversed(peaks))


def roots(spans: Sequence[range], read: ReadCrowns) -> list[bytes]:
    """The root of each span, from one read."""
    parts = [full_subtrees(span) for span in spans]
    crowns = read({part[-1] for span in parts for part in span})

    def stored(part: range) -> bytes:
        offset = (len(part).bit_length() - 1) * HASH_SIZE
        return crowns[part[-1]][offset : offset + HASH_SIZE]

    return [joined([stored(part) for part in span]) for span in parts]


def inclusion_spans(index: int, size: int) -> list[range]:
    """The leaf's sibling, then each ancestor's."""
    siblings, start, stop = [], 0, size
    while stop - start > 1:
        middle = start + _power_up_to(stop - start - 1)
        if index < middle:
            siblings.append(range(middle, stop))
            stop = middle
        else:
            siblings.append(range(start, middle))
            start = middle
    return siblings[::-1]


def consistency_spans(old_size: int, size: int) -> list[range]:
    """The old tree's last full subtree, unless that is all of it, then its path to the new root."""
    if old_size == size:
        return []
    last = full_subtrees(range(old_size))[-1]
    path = [span for span in inclusion_spans(last[-1], size) if span.start not in last]
    return [last, *path] if last.start else path


def is_included(
    own_hash: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> bool:
    spans = inclusion_spans(index, size)
    if not 0 <= index < size or len(proof) != len(spans) or not _are_hashes(own_hash, *proof):
        return False
    for span, sibling in zip(spans, proof, strict=True):
        pair = (sibling, own_hash) if span.start < index else (own_hash, sibling)
        own_hash = node_hash(*pair)
    return own_hash == root


def is_consistent(
    old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]
) -> bool:
    """The old tree is the start of the new one. An empty one would prove nothing, so it fails."""
    if not 0 < old_size <= size:
        return False
    spans = consistency_spans(old_size, size)
    if len(proof) != len(spans) or not _are_hashes(*proof):
        return False
    path = list(zip(spans, proof, strict=True))
    old = new = path.pop(0)[1] if spans and spans[0].stop == old_size else old_root
    for span, sibling in path:
        if span.start < old_size:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    return (old, new) == (old_root, root)


def _power_up_to(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def _are_hashes(*values: bytes) -> bool:
    return all(len(value) == HASH_SIZE for value in values)
