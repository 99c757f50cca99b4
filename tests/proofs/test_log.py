from base64 import b64decode

import pytest
from django.core.management import CommandError
from tlog_scales import tlog
from tlog_scales.signing import Vkey

from certification.proofs import signing
from certification.proofs.notes import SigningKey
from evaluations.ledger import canonical, log, merkle, triggers
from evaluations.ledger.models import Leaf
from evaluations.ledger.tree import BrokenLog


def get(client, path, **query):
    return client.get(f"/api/v1/log/{path}", query)


def test_an_independent_library_accepts_our_checkpoints_and_proofs(world, client):
    checkpoints = []
    for number in range(6):
        world.certify(world.evaluate(9, agent=f"agent-{number}"))
        note = client.get("/api/v1/log/checkpoint", headers={"Accept": "text/plain"}).text
        checkpoints.append(tlog.Checkpoint.from_text(note))
        checkpoints[-1].verify(Vkey.from_string(get(client, "keys").json()["key"]))
    last = checkpoints[-1]
    assert last.size == 13
    for index in range(last.size):
        answer = get(client, "inclusion", index=index, size=last.size).json()
        proof = tlog.InclusionProof(index, last.size, list(map(b64decode, answer["proof"])))
        proof.check(merkle.leaf_hash(canonical.encode(answer["leaf"])), last.root_hash)
    for old in checkpoints:
        nodes = get(client, "consistency", old_size=old.size, size=last.size).json()["proof"]
        proof = tlog.ConsistencyProof(old.size, last.size, list(map(b64decode, nodes)))
        proof.check(old.root_hash, last.root_hash)


def test_a_practice_event_shows_only_its_hash(world, client):
    event = world.evaluate(9, suite=world.add_suite("private", certifying=False))
    answer = get(client, "inclusion", index=event.leaf_id, size=2).json()
    assert answer["leaf"] is None
    assert answer.keys() == {"leaf", "leaf_hash", "proof"}


@pytest.mark.parametrize(
    "path",
    [
        "inclusion",
        "inclusion?index=1&size=1",
        f"inclusion?index=0&size={10**30}",
        "consistency?old_size=0&size=1",
        "consistency?old_size=2&size=1",
    ],
)
def test_a_proof_outside_the_log_is_refused(db, client, path):
    assert get(client, path).status_code == 400


def test_a_shortened_log_is_never_signed_even_once_it_has_grown_back(transactional_db, client):
    log.append("test", {"true": True})
    signed = signing.kept_checkpoint()
    assert signed.size == 2
    triggers.remove()
    Leaf.objects.filter(index=1).delete()
    for _ in range(3):
        assert get(client, "checkpoint").status_code == 409
        log.append("test", {"true": False})
    assert signing.kept_checkpoint() == signed
    assert "nothing more is being signed" in client.get("/log/").text


def test_a_new_log_gets_a_private_key(db):
    signing.key_path().unlink()
    signing.sign_checkpoint()
    assert signing.key_path().stat().st_mode & 0o777 == 0o600


def test_a_lost_key_is_replaced_only_on_purpose_and_on_the_record(world, command, client):
    world.evaluate(9)
    signing.key_path().unlink()
    with pytest.raises(BrokenLog, match="missing or unreadable"):
        signing.sign_checkpoint()
    with pytest.raises(CommandError, match="--lost"):
        command("rotate_key")
    assert command("rotate_key", "--lost")["key"] == get(client, "keys").json()["key"]
    assert "A key that we lost" in client.get("/log/").text
    assert command("verify")["valid"]


def test_the_environment_can_name_the_key(db, tmp_path, monkeypatch):
    key = SigningKey.generate("example.org/log")
    signing.key_path().unlink()
    (tmp_path / "mounted").write_text(f"{key.reveal()}\n")
    monkeypatch.setenv("REJUDGE_SIGNING_KEY_FILE", str(tmp_path / "mounted"))
    assert key.public.has_signed(signing.sign_checkpoint().note)
    assert not list(signing.checkpoint_path().parent.glob("*.key"))
