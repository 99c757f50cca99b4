from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import IntEnum

from django.db import connection, transaction
from django.utils import timezone

_NAMESPACE = 0x52454A55  # keeps our advisory locks apart from other programs'
# A host that froze or lost its network while it held a lock would otherwise stop every other.
SILENCE_ALLOWED = "120s"
_TAKE = """
    SELECT set_config('idle_in_transaction_session_timeout', %s, true),
           pg_advisory_xact_lock(%s, %s)
"""


class Lock(IntEnum):
    """Whoever needs both takes LOG first."""

    LOG = 1
    WORK = 2


@contextmanager
def locked(lock: Lock) -> Iterator[None]:
    """A transaction that holds `lock` until the outermost one commits.

    SQLite needs nothing more, because its IMMEDIATE transactions already exclude each other.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(_TAKE, [SILENCE_ALLOWED, _NAMESPACE, int(lock)])
        yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as it stood at one moment, without holding up any writer."""
    if connection.in_atomic_block:
        yield
        return
    # By hand, because `atomic` would take SQLite's write lock.
    mode = "DEFERRED" if connection.vendor == "sqlite" else "ISOLATION LEVEL REPEATABLE READ"
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {mode}")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def shared_now() -> datetime:
    """The time on the one clock that every host can read: the database server's."""
    if connection.vendor != "postgresql":
        return timezone.now()
    with connection.cursor() as cursor:
        cursor.execute("SELECT clock_timestamp()")
        now: datetime = cursor.fetchone()[0]
    return now
