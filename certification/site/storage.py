"""The data folder, and the secrets kept in it."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock
from platformdirs import user_data_path

# Every secret's file ends in this, which is how a backup finds them all.
SECRET_SUFFIX = ".key"


def data_dir() -> Path:
    configured = os.environ.get("REJUDGE_DATA_DIR")
    return Path(configured).expanduser().absolute() if configured else user_data_path("rejudge")


def private_file(path: Path) -> Path:
    """Create the file, if need be, so that only its owner can read it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Never open one that exists: closing it would drop this process's SQLite locks on it.
    if not path.exists():
        path.touch(mode=0o600)
    return path


def secret(name: str, generate: Callable[[], str] = lambda: secrets.token_urlsafe(48)) -> str:
    """A secret that is made once, however many processes start together."""
    path = private_file(data_dir() / (name.removesuffix(SECRET_SUFFIX) + SECRET_SUFFIX))
    with FileLock(path.with_suffix(".lock"), mode=0o600):
        if not path.stat().st_size:
            path.write_text(generate())
        return path.read_text().strip()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a private file whole or not at all, even if the power fails."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete_on_close=False) as draft:
        yield draft
        draft.flush()
        os.fsync(draft.fileno())
        draft.close()
        Path(draft.name).replace(path)
