"""Triggers that make the database itself refuse to change an `AppendOnly` row.

They are installed after every migration, since SQLite drops them when it rebuilds a table.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from django.apps import apps
from django.core import checks
from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from evaluations.errors import listed
from evaluations.ledger.models import AppendOnly

_PREFIX = "append_only_"
_POSTGRESQL_FUNCTION = """
    CREATE OR REPLACE FUNCTION append_only_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' is append-only';
    END $$
"""
_INSTALLED = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": "SELECT tgname FROM pg_trigger WHERE tgenabled <> 'D'",
}


def install(using: str = "default", **signal: Any) -> None:
    connection = connections[using]
    with transaction.atomic(using), connection.cursor() as cursor:
        remove(using)
        if connection.vendor == "postgresql":
            cursor.execute(_POSTGRESQL_FUNCTION)
        for _, statement in list(_triggers(connection)):
            cursor.execute(statement)


def remove(using: str = "default") -> None:
    connection = connections[using]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("DROP FUNCTION IF EXISTS append_only_refuse CASCADE")
            return
        for name in _installed(connection):
            cursor.execute(f'DROP TRIGGER "{name}"')


def missing(using: str = "default") -> list[str]:
    connection = connections[using]
    return sorted({name for name, _ in _triggers(connection)} - _installed(connection))


def check_installed(
    *, databases: Sequence[str] | None = None, **_: Any
) -> list[checks.CheckMessage]:
    # A warning, because an error would stop the `migrate` that puts them back.
    return [
        checks.Warning(
            f"Records can be changed: these triggers are missing: {listed(names)}.",
            hint="Run `rejudge migrate`, and find out who removed them.",
            id="evaluations.W001",
        )
        for using in databases or []
        if (names := missing(using))
    ]


def _installed(connection: BaseDatabaseWrapper) -> set[str]:
    with connection.cursor() as cursor:
        cursor.execute(_INSTALLED[connection.vendor])
        return {name for (name,) in cursor.fetchall() if name.startswith(_PREFIX)}


def _triggers(connection: BaseDatabaseWrapper) -> Iterator[tuple[str, str]]:
    """The name and SQL of each trigger that the tables in this database should have."""
    tables = connection.introspection.table_names()
    write = _postgresql if connection.vendor == "postgresql" else _sqlite
    for model in apps.get_models():
        if issubclass(model, AppendOnly) and model._meta.db_table in tables:
            yield from write(connection, model)


def _postgresql(
    connection: BaseDatabaseWrapper, model: type[AppendOnly]
) -> Iterator[tuple[str, str]]:
    table = model._meta.db_table
    rules = {
        "update": f"FOR EACH ROW WHEN ({_forbidden_update(model, 'IS DISTINCT FROM')})",
        "delete": "FOR EACH ROW",
        "truncate": "FOR EACH STATEMENT",
    }
    for action, scope in rules.items():
        name = f"{_PREFIX}{action}_{table}"
        # ALWAYS, or setting session_replication_role would switch the trigger off.
        yield (
            name,
            f'CREATE TRIGGER "{name}" BEFORE {action} ON "{table}" {scope} '
            f'EXECUTE FUNCTION append_only_refuse(); ALTER TABLE "{table}" '
            f'ENABLE ALWAYS TRIGGER "{name}"',
        )


def _sqlite(connection: BaseDatabaseWrapper, model: type[AppendOnly]) -> Iterator[tuple[str, str]]:
    table = model._meta.db_table
    with connection.cursor() as cursor:
        constraints = connection.introspection.get_constraints(cursor, table).values()
    keys = [["rowid"], *(c["columns"] for c in constraints if c["unique"] or c["primary_key"])]
    matches = (" AND ".join(f'"{column}" = NEW."{column}"' for column in key) for key in keys)
    rules = {
        "update": f"{_forbidden_update(model, 'IS NOT')} OR NEW.rowid IS NOT OLD.rowid",
        "delete": "TRUE",
        # INSERT OR REPLACE deletes without firing delete triggers, so refuse any clashing insert.
        "insert": " OR ".join(f'EXISTS (SELECT 1 FROM "{table}" WHERE {m})' for m in matches),
    }
    for action, condition in rules.items():
        name = f"{_PREFIX}{action}_{table}"
        yield (
            name,
            f'CREATE TRIGGER "{name}" BEFORE {action} ON "{table}" WHEN {condition} '
            f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END",
        )


def _forbidden_update(model: type[AppendOnly], differs: str) -> str:
    erasable = model.erasable_column
    if erasable is None:
        return "TRUE"
    others = [field.column for field in model._meta.concrete_fields if field.column != erasable]
    changes = (f'NEW."{column}" {differs} OLD."{column}"' for column in others)
    return " OR ".join([f'NEW."{erasable}" IS NOT NULL', *changes])
