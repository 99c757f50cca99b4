"""Buyers keep bundles for years, so format 1 is held to one that was made when it was new."""

import json
from pathlib import Path

from certification.proofs.bundles import make_bundle
from certification.proofs.checking import check_bundle
from certification.proofs.notes import PublicKey
from evaluations.scoring import definitions
from evaluations.scoring.specs import Dimension, RubricSpec
from tests.support.world import cases

RELEASED = Path(__file__).with_name("bundle-format-1.json")
KEY = "rejudge/test+046999d9+ATUyYL9Rc2Shx0FFrwv3g8fJKoC5F6OEfnZWvp0XD7v/"
RUBRIC = RubricSpec(1, 10, (Dimension("quality", 0.7), Dimension("words", 0.1, "", "word_f1@1")))


def bundle_today(world):
    rubric, _ = definitions.define_rubric("mixed", RUBRIC)
    suite = definitions.define_suite("mixed", rubric, cases(4))[0].suite
    event = world.evaluate(["Secret reference, worth 9.7", 10, "", 10], suite=suite)
    world.certify(event)
    return make_bundle(event)


def shape(value):
    if isinstance(value, dict):
        return {name: shape(item) for name, item in value.items() if name != "proof"}
    return [shape(item) for item in value] if isinstance(value, list) else None


def test_a_bundle_of_format_1_still_verifies():
    proven = check_bundle(json.loads(RELEASED.read_bytes()), PublicKey.parse(KEY))
    assert [held["tier"] for held in proven["certificates"]] == ["Bronze"]


def test_the_same_evidence_still_gets_the_same_hashes_verdict_and_members(world):
    then, now = json.loads(RELEASED.read_bytes()), json.loads(bundle_today(world))
    assert shape(now) == shape(then)
    then, now = (bundle["event"]["leaf"]["content"] for bundle in (then, now))
    assert now["evidence"]["hash"] == then["evidence"]["hash"]
    for member in ("suite", "rubric", "rule", "verdict"):
        assert now[member] == then[member]
