"""The signing key and the last checkpoint. Both are kept where the database's owner is not."""

import logging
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

logger = logging.getLogger(__name__)


def key_path() -> Path:
    return Path(os.environ.get(KEY_VARIABLE) or storage.data_dir() / KEY_NAME).expanduser()


def checkpoint_path() -> Path:
    return storage.data_dir() / "checkpoint"


def signing_key() -> SigningKey:
    # Only a new log gets a key. A lost one is never quietly replaced, since buyers hold it.
    if not (os.environ.get(KEY_VARIABLE) or checkpoint_path().exists()) and tree.size() <= 1:
        storage.secret(KEY_NAME, lambda: SigningKey.generate(_new_name()).reveal())
    try:
        return SigningKey.parse(key_path().read_text(errors="replace"))
    except (OSError, Refused) as error:
        raise BrokenLog(
            f"The log's signing key is missing or unreadable. Staff should put {KEY_NAME} back, "
            "or failing that run `rejudge rotate_key --lost`."
        ) from error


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


def sign_quietly() -> None:
    """After a write, which has happened whether or not it can be signed."""
    try:
        sign_checkpoint()
    except BrokenLog as problem:
        logger.error("%s", problem)


def rotate_key(*, lost: bool = False) -> Rotation:
    """Sign with a new key from now on. The old one vouches for it, and is then destroyed."""
    try:
        old = signing_key()
    except BrokenLog:
        if not lost:
            raise
        old = None
    kept = kept_checkpoint()
    new = SigningKey.generate(old.public.name if old else kept.origin if kept else _new_name())
    rotation = Rotation(successor=str(new.public))
    if old:
        rotation.retired = str(old.public)
        rotation.handover = old.sign_statement(HANDOVER, rotation.successor)
    try:
        # The file is swapped last, so no key ever signs without a handover on the record.
        with storage.replacing(key_path()) as file, locked(Lock.LOG):
            file.write(new.reveal().encode())
            rotation.leaf = log.append("key", rotation.leaf_content())
            rotation.recorded_at = rotation.leaf.recorded_at
            rotation.save()
    except OSError as error:
        raise Refused(f"Cannot replace {key_path()}: {error.strerror}.") from error
    sign_quietly()
    return rotation


def signing_lock() -> FileLock:
    return FileLock(storage.data_dir() / "checkpoint.lock", mode=0o600, poll_interval=0.002)


def _new_name() -> str:
    return f"rejudge/{secrets.token_hex(8)}"


def _extends(new: Checkpoint, old: Checkpoint) -> bool:
    if new.size < old.size:
        return False
    proof = tree.consistency_proof(old.size, new.size)
    return merkle.is_consistent(old.size, old.root, new.size, new.root, proof)
