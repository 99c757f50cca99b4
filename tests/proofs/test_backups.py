import json
import threading
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest
from django.core.management import CommandError

from certification.backups import tables
from certification.backups.archives import back_up
from certification.certificates.policy import publish_policy
from certification.commitments.receipts import commit
from certification.proofs import erasure, signing
from certification.proofs.audit import audit
from certification.site import storage
from evaluations.events.models import Event
from evaluations.ledger import triggers
from tests.support.databases import on_postgresql
from tests.support.installation import Installation
from tests.support.threads import in_thread

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def used(world, operator, admin_user):
    event = world.evaluate([9, 8.123456789, "Leaked, worth 9"] + [9] * 7, payer=operator)
    world.certify(event)
    world.replay(event)
    commit(event, client="buyer", reference="PO é 7")
    erasure.erase(erasure.plan_for_phrase("Leaked"), reason="A key.", by=admin_user)
    storage.secret("another")
    return event


def everything():
    return {
        table: list(table._base_manager.order_by("pk").values()) for table in tables.all_tables()
    }


def rows_in(path):
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.startswith("tables/")]
        lines = {name: archive.read(name).splitlines() for name in names}
    # Sorted here, because the two databases order text differently.
    return {
        name: sorted(json.dumps(json.loads(line), sort_keys=True) for line in rows)
        for name, rows in lines.items()
    }


def rewritten(path, change):
    with ZipFile(path) as old, ZipFile(path.with_name("changed.zip"), "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return path.with_name("changed.zip")


def test_a_restore_brings_back_every_row_and_secret(used, world, command, tmp_path):
    path, before, secret = tmp_path / "backup.zip", everything(), storage.secret("another")
    key = signing.signing_key().public
    command("backup", path)
    assert path.stat().st_mode & 0o777 == 0o600
    world.evaluate(5, agent="later")
    command("rotate_key")
    (storage.data_dir() / "another.key").unlink()

    with pytest.raises(CommandError, match="--replace"):
        command("restore", path)
    assert command("restore", path, "--replace")["lost_entries"] == 2

    assert everything() == before
    assert (storage.secret("another"), signing.signing_key().public) == (secret, key)
    assert triggers.missing() == []
    world.evaluate(6, agent="after")
    assert command("verify")["signed"] == 6


def test_a_backup_made_during_writes_is_whole(command, tmp_path):
    stop, wrote = threading.Event(), threading.Event()

    def write():
        while not stop.is_set():
            publish_policy([])
            wrote.set()

    def with_a_write_before_each(steps):
        for step in steps:
            wrote.clear()
            assert wrote.wait(30), "the backup holds writers up"
            yield step

    publish_policy([])
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(in_thread(write))
        try:
            back_up(tmp_path / "backup.zip", with_a_write_before_each)
        finally:
            stop.set()
        writer.result()
    assert command("restore", tmp_path / "backup.zip", "--replace")["lost_entries"] > 20
    assert audit().problems == []


def test_a_bad_backup_changes_nothing(used, command, tmp_path):
    path = tmp_path / "backup.zip"
    command("backup", path)
    publish_policy([])
    before, checkpoint = everything(), signing.kept_checkpoint()

    def refused(file, cause):
        with pytest.raises(CommandError, match=cause):
            command("restore", file, "--replace")

    (tmp_path / "cut.zip").write_bytes(path.read_bytes()[:-100])
    refused(tmp_path / "cut.zip", "not a whole backup")
    refused(tmp_path / "absent.zip", "No such file")
    refused(
        rewritten(path, lambda name, data: b"" if "Judgment" in name else data), "number of rows"
    )
    refused(rewritten(path, lambda _, data: data.replace(b'"auth.0', b'"auth.9')), "that version")
    with pytest.raises(CommandError, match="already exists"):
        command("backup", path)
    assert (everything(), signing.kept_checkpoint()) == (before, checkpoint)
    assert triggers.missing() == []


@on_postgresql
def test_a_site_moves_from_sqlite_to_postgresql(used, command, unused_installation, tmp_path):
    installation = unused_installation
    command("backup", tmp_path / "seed.zip")
    # The same data folder, with no DATABASE_URL: the site before its move.
    before = Installation(installation.folder)
    before.environment = installation.environment | {"DATABASE_URL": ""}
    before.json("restore", "seed.zip")
    key = before.json("export", used.pk, "--output", "old.json")["key"]
    before.json("backup", "sqlite.zip")

    moved = installation.run("restore", "sqlite.zip")
    assert (moved.returncode, moved.stderr, "lost" in moved.stdout) == (0, "", False)

    installation.json("backup", "postgresql.zip")
    assert rows_in(tmp_path / "postgresql.zip") == rows_in(tmp_path / "sqlite.zip")
    assert installation.json("export", used.pk, "--output", "new.json")["key"] == key
    installation.json("certify", Event.objects.counting().first().pk)
    assert installation.json("verify")["signed"] == 6
