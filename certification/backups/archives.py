"""A backup is one zip file: a manifest, a file for each table, the secrets and the checkpoint."""

import json
import zlib
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.loader import MigrationLoader

from certification.backups import tables
from certification.proofs import signing
from certification.site import storage
from evaluations.errors import BadFile, Place, Refused
from evaluations.ledger import canonical, tree, triggers
from evaluations.ledger.locks import shared_now, snapshot

FORMAT = "rejudge-backup/1"
MANIFEST, CHECKPOINT, SECRETS = "manifest.json", "checkpoint", "secrets"
# A new installation has rows of its own. These show that somebody has used it.
_SIGNS_OF_USE = ("auth.User", "evaluations.Agent", "evaluations.Suite", "evaluations.Judge")

# Wraps the loop over the tables, to show progress.
type Track = Callable[[list[tables.Table]], Iterable[tables.Table]]


def back_up(path: Path, track: Track = iter) -> dict[str, Any]:
    try:
        with storage.replacing(path) as file, ZipFile(file, "w", ZIP_DEFLATED) as archive:
            # First, so that the checkpoint covers no entry that the snapshot lacks.
            for name, data in _files_to_keep().items():
                archive.writestr(name, data)
            with snapshot():
                manifest = {
                    "format": FORMAT,
                    "version": version("rejudge"),
                    "made_at": canonical.timestamp(shared_now()),
                    "migrations": _schema(),
                    "entries": tree.size(),
                    "rows": {t._meta.label: _write(archive, t) for t in track(tables.all_tables())},
                }
            archive.writestr(MANIFEST, json.dumps(manifest, indent=2))
    except OSError as error:
        raise BadFile(Place(str(path)), f"cannot be written: {error.strerror}.") from error
    return manifest


def restore(path: Path, *, replace: bool = False, track: Track = iter) -> dict[str, Any]:
    """All or nothing. Stop the server first."""
    try:
        with ZipFile(path) as archive:
            manifest: dict[str, Any] = json.loads(archive.read(MANIFEST))
            _check_fit(manifest, Place(str(path)))
            files = _files_to_restore(archive)
            _check_harmless(files, replace)
            # References are checked once, at the end. Row by row, SQLite takes quadratic time.
            with signing.signing_lock(), connection.constraint_checks_disabled():
                _restore_rows(archive, manifest["rows"], track)
                signing.checkpoint_path().unlink(missing_ok=True)
                for target, data in files.items():
                    with storage.replacing(target) as file:
                        file.write(data)
    except OSError as error:
        raise Refused(f"{error.filename or path}: {error.strerror}.") from error
    except (DataError, IntegrityError) as error:
        cause = f"has a row that this database refuses, so nothing was restored: {error}"
        raise BadFile(Place(str(path)), cause) from error
    except (
        BadZipFile,
        EOFError,
        zlib.error,
        KeyError,
        TypeError,
        ValueError,
        ValidationError,
    ) as e:
        cause = f"is not a whole backup, so nothing was restored: {e}"
        raise BadFile(Place(str(path)), cause) from e
    return manifest


def _files_to_keep() -> dict[str, bytes]:
    key = signing.signing_key()
    secrets = sorted(storage.data_dir().glob(f"*{storage.SECRET_SUFFIX}"))
    files = {f"{SECRETS}/{path.name}": path.read_bytes() for path in secrets}
    files[f"{SECRETS}/{signing.KEY_NAME}"] = key.reveal().encode()
    if kept := signing.kept_checkpoint():
        files[CHECKPOINT] = kept.note.encode()
    return files


def _files_to_restore(archive: ZipFile) -> dict[Path, bytes]:
    files = {}
    for member in map(PurePosixPath, archive.namelist()):
        if str(member) == CHECKPOINT:
            files[signing.checkpoint_path()] = archive.read(CHECKPOINT)
        elif str(member.parent) == SECRETS and member.suffix == storage.SECRET_SUFFIX:
            is_signing_key = member.name == signing.KEY_NAME
            target = signing.key_path() if is_signing_key else storage.data_dir() / member.name
            data = archive.read(str(member))
            # A key that is already in place may be mounted read-only.
            if not target.exists() or target.read_bytes().strip() != data.strip():
                files[target] = data
    return files


def _check_fit(manifest: dict[str, Any], place: Place) -> None:
    if manifest["format"] != FORMAT or manifest["migrations"] != _schema():
        raise BadFile(
            place,
            f"was made by Rejudge {manifest['version']}, whose tables differ from this version's. "
            "Restore it with that version, then upgrade.",
        )


def _check_harmless(files: dict[Path, bytes], replace: bool) -> None:
    """The key counts too: a new database may sit beside the data folder of another log."""
    kept = signing.kept_checkpoint() if not replace else None
    loses_key = kept and kept.size > 1 and signing.key_path() in files
    in_use = [t for t in tables.all_tables() if t._meta.label in _SIGNS_OF_USE]
    if not replace and (loses_key or any(table._base_manager.exists() for table in in_use)):
        raise Refused(
            "This installation already has data, and a restore would discard it. Back it up, "
            "then add --replace."
        )


@transaction.atomic
def _restore_rows(archive: ZipFile, counts: dict[str, int], track: Track) -> None:
    triggers.remove()
    tables.empty_all()
    for table in track(tables.all_tables()):
        with archive.open(_member(table)) as lines:
            if tables.load(table, lines) != counts[table._meta.label]:
                raise ValueError(f"{_member(table)} has the wrong number of rows.")
    connection.check_constraints()
    triggers.install()
    ContentType.objects.clear_cache()


def _write(archive: ZipFile, table: tables.Table) -> int:
    count = 0
    with archive.open(_member(table), "w", force_zip64=True) as file:
        for line in tables.dump(table):
            file.write(line)
            count += 1
    return count


def _member(table: tables.Table) -> str:
    return f"tables/{table._meta.label}.jsonl"


def _schema() -> list[str]:
    return [f"{app}.{name}" for app, name in MigrationLoader(None).graph.leaf_nodes()]
