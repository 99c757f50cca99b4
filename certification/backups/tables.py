"""Every installed model's rows as JSON Lines, exactly, whichever database holds them.

Django's `dumpdata` rounds times to the millisecond, which would part records from their leaves.
"""

import base64
import json
from collections.abc import Iterable, Iterator
from datetime import date, time, timedelta
from itertools import batched
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connection, connections, models
from django.utils.duration import duration_iso_string

# Small, because one row can hold a long conversation.
BATCH = 200

type Table = type[models.Model]


def all_tables() -> list[Table]:
    installed = apps.get_models(include_auto_created=True)
    return [model for model in installed if model._meta.managed and not model._meta.proxy]


def dump(table: Table) -> Iterator[bytes]:
    rows = table._base_manager.order_by("pk").values(*(f.attname for f in _columns(table)))
    for row in rows.iterator(BATCH):
        yield json.dumps(row, default=_as_text, separators=(",", ":")).encode() + b"\n"


def empty_all() -> None:
    names = [table._meta.db_table for table in all_tables()]
    connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), names))


def load(table: Table, lines: Iterable[bytes]) -> int:
    """In plain SQL, so that no default, signal or `auto_now` touches a value."""
    database, columns, count = connections[DEFAULT_DB_ALIAS], _columns(table), 0
    quote = database.ops.quote_name
    names = ", ".join(quote(column.column) for column in columns)
    blanks = ", ".join(["%s"] * len(columns))
    insert = f"INSERT INTO {quote(table._meta.db_table)} ({names}) VALUES ({blanks})"
    with database.cursor() as cursor:
        for rows in batched(map(json.loads, lines), BATCH):
            values = [[_stored(c, row[c.attname], database) for c in columns] for row in rows]
            cursor.executemany(insert, values)
            count += len(rows)
        for statement in database.ops.sequence_reset_sql(no_style(), [table]):
            cursor.execute(statement)
    return count


def _columns(table: Table) -> list[Any]:
    return [field for field in table._meta.local_concrete_fields if not field.generated]


def _as_text(value: Any) -> str:
    match value:
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return duration_iso_string(value)
    return str(value)


def _stored(column: models.Field, value: Any, database: Any) -> Any:
    if value is not None:
        return column.get_db_prep_save(column.to_python(value), database)
    # In a column that cannot be NULL, this is JSON's own null.
    return None if column.null else column.get_db_prep_value(None, database)
