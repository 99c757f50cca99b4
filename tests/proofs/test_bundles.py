import copy
import gzip
import json
import subprocess
import sys

import pytest
from django.core.management import CommandError
from hypothesis import given
from hypothesis import strategies as st

from certification.certificates.decisions import revoke
from certification.proofs import signing
from certification.proofs.checking import check_bundle
from certification.proofs.notes import SEAL, Checkpoint, Invalid, SigningKey
from certification.site.offline import verify
from evaluations.errors import BadFile
from evaluations.events.models import Event, Judgment
from evaluations.evidence.models import Transcript
from evaluations.ledger import canonical, merkle
from tests.support.shared import JURY, needs_shared, recorded_judges

# The command line, where importing Django or opening a socket is an error.
CUT_OFF = """
import sys
sys.modules["django"] = None
def refuse(event, arguments):
    assert not event.startswith(("socket.", "sqlite3.")), event
sys.addaudithook(refuse)
from certification.site.cli import main
main()
"""
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


@pytest.fixture
def bundle(world, bundle_of):
    event = world.evaluate([9, 8.5, ""] + [10] * 7)
    revoke(world.certify(event), reason="It was granted in error.")
    world.replay(event)
    return bundle_of(event)


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[step], (*path, step))


def at(value, path):
    return at(value[path[0]], path[1:]) if path else value


def with_value(bundle, path, value):
    changed = copy.copy(bundle)
    changed[path[0]] = with_value(bundle[path[0]], path[1:], value) if path[1:] else value
    return changed


def nudged(value):
    match value:
        case bool() | None:
            return not value
        case int() | float():
            return value + 1e-9
        case str():
            return value + " "
        case list():
            return value[:-1] if value else [0]
    return value | {"extra": 1}


def sealed(bundle, key):
    rest = {name: value for name, value in bundle.items() if name != "seal"}
    return rest | {"seal": key.sign_statement(SEAL, canonical.digest(rest))}


@needs_shared
def test_a_jury_bundle_verifies_cut_off_recomputes_its_score_and_holds_no_text(
    command, tmp_path, monkeypatch
):
    monkeypatch.setenv("RECORDED_JUDGES_KEY", "any")
    with recorded_judges() as endpoint:
        command("load", endpoint.programme(tmp_path))
        terms = ["--agent", "mimo", "--suite", "open-questions", "--panel", "spring"]
        event = command("evaluate", JURY / "evidence/mimo_v2_flash.jsonl", *terms)
    command("certify", event["id"])
    key = command("export", event["id"], "--output", tmp_path / "bundle.json")["key"]

    monkeypatch.setenv("REJUDGE_DATA_DIR", str(tmp_path / "nowhere"))
    arguments = ["verify", tmp_path / "bundle.json", "--key", key, "--json"]
    result = subprocess.run([sys.executable, "-c", CUT_OFF, *arguments], capture_output=True)
    assert result.returncode == 0, result.stderr
    proven = json.loads(result.stdout)
    assert proven["composite"] == pytest.approx(87.4866, abs=1e-4)
    assert proven["certificates"][0]["tier"] == "Gold"
    assert not (tmp_path / "nowhere").exists()

    private = [step.text for row in Transcript.objects.all() for step in row.trajectory.steps]
    private += [row.reply.value["text"] for row in Judgment.objects.select_related("reply")]
    samples = {canonical.encode(text[:40])[1:-1] for text in private if len(text) >= 20}
    assert len(samples) > 200
    written = (tmp_path / "bundle.json").read_bytes()
    assert not [sample for sample in samples if sample in written]


def test_a_bundle_tells_of_a_certificate_and_its_revocation(bundle, key):
    proven = check_bundle(bundle, key)
    assert proven["composite"] == 87.5
    assert [(c["tier"], c["ended_by"]) for c in proven["certificates"]] == [("Gold", "revoke")]


def test_nudging_each_value_in_turn_fails_even_if_the_site_seals_it_again(world, key, bundle_of):
    event = world.evaluate(9, suite=world.add_suite("short", 2))
    world.certify(event)
    bundle, site = bundle_of(event), signing.signing_key()
    everywhere = list(paths(bundle))[1:]
    assert len(everywhere) > 200
    for path in everywhere:
        changed = with_value(bundle, path, nudged(at(bundle, path)))
        with pytest.raises(Invalid):
            check_bundle(changed, key)
        # These three rest on the seal alone. All else rests on the log.
        if path not in [("seal",), ("exported_at",), ("decisions",)]:
            with pytest.raises(Invalid):
                check_bundle(sealed(changed, site), key)


def test_any_value_replaced_by_any_other_fails(bundle, key):
    @given(st.sampled_from(list(paths(bundle))[1:]), JSON_VALUES)
    def replace(path, value):
        if canonical.encode(value) != canonical.encode(at(bundle, path)):
            with pytest.raises(Invalid):
                check_bundle(with_value(bundle, path, value), key)

    replace()


def test_a_bundle_signed_with_another_key_fails(bundle, key):
    other, real = SigningKey.generate(key.name), Checkpoint.unchecked(bundle["checkpoint"])
    note = Checkpoint.signed(other, real.size, real.root).note
    forged = sealed(bundle | {"checkpoint": note}, other)
    assert check_bundle(forged, other.public)
    with pytest.raises(Invalid, match="signed by another key"):
        check_bundle(forged, key)


def test_a_score_that_was_logged_and_signed_must_still_follow_from_the_judges(bundle, key):
    leaf, site = bundle["event"]["leaf"] | {"index": 0}, signing.signing_key()
    leaf["content"]["verdict"]["composite"] = 99
    note = Checkpoint.signed(site, 1, merkle.leaf_hash(canonical.encode(leaf))).note
    lie = bundle | {"checkpoint": note, "event": {"leaf": leaf, "proof": []}, "decisions": []}
    with pytest.raises(Invalid, match=r"give composite 87\.5, not 99"):
        check_bundle(sealed(lie, site), key)


def test_old_bundles_outlive_a_rotation(bundle, key, bundle_of, command, client):
    command("rotate_key")
    new = signing.signing_key().public
    assert new != key
    assert check_bundle(bundle, key)
    assert check_bundle(bundle_of(Event.objects.first()), new)
    assert str(key) in client.get("/log/").text


def test_a_practice_event_has_no_bundle(world, client, command, tmp_path):
    event = world.evaluate(9, suite=world.add_suite("private", certifying=False))
    assert client.get(f"/events/{event.pk}/bundle.json").status_code == 404
    with pytest.raises(CommandError, match="private"):
        command("export", event.pk, "--output", tmp_path / "bundle.json")


def test_the_command_reads_a_bundle_however_it_was_saved_but_strictly(
    bundle, key, tmp_path, capsys
):
    def run(data):
        (tmp_path / "bundle").write_bytes(data)
        return verify.main([str(tmp_path / "bundle"), "--key", str(key)]), capsys.readouterr().out

    text = json.dumps(bundle, indent=2)
    status, said = run(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert (status, "87.50" in said, "revoked" in said) == (0, True, True)
    assert run(gzip.compress(text.encode()))[0] == 0
    assert run(text.replace('"resamples": 1000', '"resamples": 1.0e3').encode())[0] == 0
    doubled = text.replace('"composite"', '"composite": 99, "composite"')
    assert run(doubled.encode()) == (
        1,
        "Not valid. The file gives 'composite' twice in one object.\n",
    )
    assert run(b"[]")[0] == 1
    for broken in (text[:-9].encode(), b"", b"[" * 100_000):
        with pytest.raises(BadFile, match="not a bundle"):
            run(broken)
