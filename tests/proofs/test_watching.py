import json

import pytest

from certification.certificates.policy import publish_policy
from certification.proofs import signing
from certification.proofs.bundles import make_bundle
from certification.proofs.notes import SigningKey
from certification.site.offline import watch_log
from evaluations.errors import BadFile
from tests.support.server import free_port


@pytest.fixture
def watch(live_server, key, tmp_path, capsys):
    def run(*more, url=live_server.url, key=key):
        state = ["--state", str(tmp_path / "log.json")]
        status = watch_log.main([url, "--key", str(key), *state, *map(str, more), "--json"])
        return status, json.loads(capsys.readouterr().out)["message"]

    return run


def test_a_log_that_grows_passes_and_a_new_key_is_followed(watch):
    assert watch()[0] == watch()[0] == 0
    publish_policy([])
    assert watch() == (0, "The log has only grown: its size was 1, and is 2.")
    signing.rotate_key()
    signing.rotate_key()
    status, message = watch()
    assert (status, str(signing.signing_key().public) in message) == (0, True)
    assert watch() == (0, "The log has only grown: its size was 4, and is 4.")


def test_a_site_restored_from_an_older_backup_and_written_to_is_caught(
    watch, world, command, tmp_path
):
    world.evaluate(9)
    command("backup", tmp_path / "old.zip")
    world.evaluate(3)
    assert watch()[0] == 0
    remembered = (tmp_path / "log.json").read_text()

    command("restore", tmp_path / "old.zip", "--replace")
    for worth, finding in [(9.5, "shrunk"), (9.6, "rewritten"), (9.7, "rewritten")]:
        status, message = watch()
        assert (status, finding in message) == (1, True)
        world.evaluate(worth)
    assert command("verify")["valid"]
    assert (tmp_path / "log.json").read_text() == remembered


def test_the_first_run_can_start_from_a_bundle(watch, world, command, tmp_path):
    command("backup", tmp_path / "old.zip")
    (tmp_path / "bundle.json").write_bytes(make_bundle(world.evaluate(9)))
    command("restore", tmp_path / "old.zip", "--replace")
    publish_policy([])
    assert watch("--since", tmp_path / "bundle.json")[0] == 1


def test_a_key_that_nobody_handed_over_to_is_caught(watch, key):
    assert watch()[0] == 0
    signing.key_path().write_text(SigningKey.generate(key.name).reveal())
    status, message = watch()
    assert (status, "another key" in message) == (1, True)


def test_no_answer_and_the_wrong_state_file_are_not_called_a_fork(watch, tmp_path):
    assert watch(url=f"http://127.0.0.1:{free_port()}")[0] == 3
    watch()
    with pytest.raises(BadFile, match="another key"):
        watch(key=SigningKey.generate("other").public)
    (tmp_path / "log.json").write_text("")
    with pytest.raises(BadFile, match="not a state file"):
        watch()
