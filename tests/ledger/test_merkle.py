import json
from base64 import b64decode
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tlog_scales.tlog import ConsistencyProof, InclusionProof

from evaluations.ledger import log, merkle, tree
from evaluations.ledger.models import Leaf
from tests.support.shared import DATA, needs_shared

VECTORS = DATA / "vectors/rfc6962"


class Tree:
    def __init__(self, leaves):
        self.crowns = {}
        for index, leaf in enumerate(leaves):
            peaks = self.roots(merkle.full_subtrees(range(index)))
            self.crowns[index] = merkle.grow(peaks, index, merkle.leaf_hash(leaf))

    def roots(self, spans):
        return merkle.roots(spans, lambda indexes: self.crowns)

    def root(self, size):
        return self.roots([range(size)])[0]


LEAVES = [str(number).encode() for number in range(300)]
TREE = Tree(LEAVES)
PAIRS = st.integers(1, 300).flatmap(lambda size: st.tuples(st.integers(1, size), st.just(size)))


def by_definition(leaves):
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    split = max(2**n for n in range(20) if 2**n < len(leaves))
    return sha256(b"\1" + by_definition(leaves[:split]) + by_definition(leaves[split:])).digest()


def corruptions(proof):
    yield [*proof, bytes(32)]
    for place, node in enumerate(proof):
        yield proof[:place] + proof[place + 1 :]
        yield [*proof[:place], bytes([node[0] ^ 1]) + node[1:], *proof[place + 1 :]]


def vectors(name):
    cases = [json.loads(line) for line in (VECTORS / f"{name}.jsonl").read_text().splitlines()]
    assert len(cases) == 98
    return [case | {"proof": [b64decode(node) for node in case["proof"] or []]} for case in cases]


@needs_shared
def test_the_published_roots():
    published = json.loads((VECTORS / "roots.json").read_text())
    built = Tree(map(bytes.fromhex, published["leaves_hex"]))
    assert [built.root(size).hex() for size in range(9)] == published["roots_hex_by_size"]


@needs_shared
def test_the_published_inclusion_proofs():
    for case in vectors("inclusion"):
        leaf, root = b64decode(case["leafHash"] or ""), b64decode(case["root"] or "")
        holds = merkle.is_included(leaf, case["leafIdx"], case["treeSize"], case["proof"], root)
        assert holds != case["wantErr"], case["file"]


@needs_shared
def test_the_published_consistency_proofs():
    for case in vectors("consistency"):
        old, new = b64decode(case["root1"] or ""), b64decode(case["root2"] or "")
        holds = merkle.is_consistent(case["size1"], old, case["size2"], new, case["proof"])
        assert holds != case["wantErr"], case["file"]


@given(PAIRS)
def test_an_inclusion_proof_holds_here_and_elsewhere_until_any_hash_changes(pair):
    index, size = pair[0] - 1, pair[1]
    own, root = merkle.leaf_hash(LEAVES[index]), by_definition(LEAVES[:size])
    proof = TREE.roots(merkle.inclusion_spans(index, size))
    assert TREE.root(size) == root
    assert merkle.is_included(own, index, size, proof, root)
    InclusionProof(index, size, proof).check(own, root)
    assert not any(merkle.is_included(own, index, size, bad, root) for bad in corruptions(proof))
    assert not merkle.is_included(own, index + 1, size, proof, root)


@given(PAIRS)
def test_a_consistency_proof_holds_here_and_elsewhere_until_any_hash_changes(pair):
    old_size, size = pair
    old, new = TREE.root(old_size), TREE.root(size)
    proof = TREE.roots(merkle.consistency_spans(old_size, size))
    assert merkle.is_consistent(old_size, old, size, new, proof)
    ConsistencyProof(old_size, size, proof).check(old, new)
    assert not any(merkle.is_consistent(old_size, old, size, new, p) for p in corruptions(proof))
    assert not merkle.is_consistent(old_size, bytes(32), size, new, proof)
    assert not merkle.is_consistent(old_size, old, size, bytes(32), proof)


@pytest.mark.django_db
def test_the_stored_tree_gives_any_proof_in_one_query(django_assert_num_queries):
    for number in range(40):
        log.append("test", {"number": number})
    bodies = [bytes(leaf.body) for leaf in Leaf.objects.order_by("index")]
    assert tree.root(41) == by_definition(bodies)
    with django_assert_num_queries(2):
        included, consistent = tree.inclusion_proof(6, 41), tree.consistency_proof(13, 41)
    assert merkle.is_included(merkle.leaf_hash(bodies[6]), 6, 41, included, tree.root(41))
    assert merkle.is_consistent(13, tree.root(13), 41, tree.root(41), consistent)
