"""The signing key and the last checkpoint. Both are kept where the database's owner is not."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

from certification.proofs.models import Rotation
from certification.proofs.notes import HANDOVER, Checkpoint, Invalid, SigningKey
from certification.site import storage
from evaluations.errors import Refused
from evaluations.ledger import log, merkle, tree
from evaluations.ledger.locks import Lock, locked
from evaluations.ledger.tree import BrokenLog

KEY_NAME = "signing.key"
KEY_VARIABLE = "REJUDGE_SIGNING_KEY_FILE"


def key_path() -> Path:
    return Path(os.environ.get(KEY_VARIABLE) or storage.data_dir() / KEY_NAME).expanduser()


def checkpoint_path() -> Path:
    return storage.data_dir() / "checkpoint"


def signing_key() -> SigningKey:
    # A lost key is never quietly replaced: buyers hold the old one.
    if not os.environ.get(KEY_VARIABLE) and not checkpoint_path().exists():
        name = f"rejudge/{secrets.token_hex(8)}"
        storage.secret(KEY_NAME, lambda: SigningKey.generate(name).reveal())
    try:
        return SigningKey.parse(key_path().read_text(errors="replace"))
    except OSError as error:
        raise BrokenLog(f"The signing key cannot be read: {error.strerror}.") from error


def kept_checkpoint() -> Checkpoint | None:
    try:
        return Checkpoint.unchecked(checkpoint_path().read_bytes().decode(errors="replace"))
    except FileNotFoundError:
        return None
    except Invalid as problem:
        raise BrokenLog(f"The data folder's checkpoint is damaged. {problem}") from problem


def sign_checkpoint() -> Checkpoint:
    """A checkpoint of the whole log, provided that it extends the last one.

    Call it outside any transaction: what is signed must not be rolled back.
    """
    with signing_lock():
        key, kept, size = signing_key(), kept_checkpoint(), tree.size()
        checkpoint = Checkpoint.signed(key, size, tree.root(size))
        if checkpoint == kept:
            return checkpoint
        if kept and not _extends(checkpoint, kept):
            raise BrokenLog(
                f"The log no longer starts with the {kept.size:,} entries that were signed, so "
                "nothing more is being signed. Staff should run `rejudge verify`."
            )
        with storage.replacing(checkpoint_path()) as file:
            file.write(checkpoint.note.encode())
        return checkpoint


def rotate_key() -> Rotation:
    """Sign with a new key from now on. The old one vouches for it, and is then destroyed."""
    old = signing_key()
    new = SigningKey.generate(old.public.name)
    rotation = Rotation(
        retired=str(old.public),
        successor=str(new.public),
        handover=old.sign_statement(HANDOVER, str(new.public)),
    )
    try:
        # The file is swapped last, so no key ever signs without a handover on the record.
        with storage.replacing(key_path()) as file, locked(Lock.LOG):
            file.write(new.reveal().encode())
            rotation.leaf = log.append("key", rotation.leaf_content())
            rotation.recorded_at = rotation.leaf.recorded_at
            rotation.save()
    except OSError as error:
        raise Refused(f"Cannot replace {key_path()}: {error.strerror}.") from error
    return rotation


def signing_lock() -> FileLock:
    return FileLock(storage.data_dir() / "checkpoint.lock", mode=0o600, poll_interval=0.002)


def _extends(new: Checkpoint, old: Checkpoint) -> bool:
    if new.size < old.size:
        return False
    proof = tree.consistency_proof(old.size, new.size)
    return merkle.is_consistent(old.size, old.root, new.size, new.root, proof)
