import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from certification.proofs.notes import HANDOVER, SEAL, Checkpoint, Invalid, PublicKey, SigningKey
from evaluations.errors import Refused
from tests.support.shared import DATA, needs_shared

KEY, OTHER = SigningKey("log", bytes(32)), SigningKey("log", bytes(range(32)))
NOTE = Checkpoint.signed(KEY, 12, bytes(32)).note


@needs_shared
def test_the_published_note_is_signed_and_opened_byte_for_byte():
    vector = json.loads((DATA / "vectors/signed-note/go-note.json").read_text())
    key = SigningKey.parse(vector["published_test_signer_key"])
    assert str(key.public) == vector["verifier_key"]
    assert key.sign(vector["text"]) == vector["signed_note"]
    assert PublicKey.parse(vector["verifier_key"]).open(vector["signed_note"]) == vector["text"]


@given(st.integers(0, len(NOTE) - 1), st.characters())
def test_a_checkpoint_with_any_character_changed_is_invalid(place, character):
    if NOTE[place] != character:
        with pytest.raises(Invalid):
            Checkpoint.open(NOTE[:place] + character + NOTE[place + 1 :], KEY.public)


def test_a_witness_may_sign_a_checkpoint_too():
    witnessed = NOTE + OTHER.sign(KEY.public.open(NOTE)).rpartition("\n\n")[2]
    assert Checkpoint.open(witnessed, KEY.public).size == 12


def test_one_kind_of_note_cannot_pass_for_another():
    with pytest.raises(Invalid):
        Checkpoint.open(KEY.sign_statement(SEAL, "12"), KEY.public)
    with pytest.raises(Invalid, match="another kind"):
        KEY.public.successors([KEY.sign_statement(SEAL, str(OTHER.public))])


def test_only_a_trusted_key_can_hand_over():
    claim = OTHER.sign_statement(HANDOVER, str(OTHER.public))
    handover = KEY.sign_statement(HANDOVER, str(OTHER.public))
    assert KEY.public.successors([claim]) == [KEY.public]
    assert KEY.public.successors([handover]) == [KEY.public, OTHER.public]


@pytest.mark.parametrize("text", ["", "log", str(KEY.public)[:-1], KEY.reveal(), f"x{KEY.public}"])
def test_a_mistyped_key_is_refused_without_being_repeated(text):
    with pytest.raises(Refused, match="not a log's public key"):
        PublicKey.parse(text)
