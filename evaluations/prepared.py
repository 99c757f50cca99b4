"""Querysets that are compiled once and run many times, for the few reads that must be quick.

Django takes far longer to build a query with many joins, and PostgreSQL to plan it, than it takes
to run. Only the SQL and its plan are kept, never a result, so an answer cannot be stale.
"""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache, wraps
from itertools import count
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models import query as orm
lazy import psycopg

_FIELDS: dict[type, models.Field] = {
    int: models.BigIntegerField(),
    str: models.TextField(),
    UUID: models.UUIDField(),
    datetime: models.DateTimeField(),
}

# The type of an argument, or of each item of a list.
type _Shape = type | tuple[type, ...]


def prepared[Row: models.Model](
    build: Callable[..., models.QuerySet[Row]],
) -> Callable[..., list[Row]]:
    """Makes a function that builds a queryset into one that gives its rows.

    Pass it numbers, strings, UUIDs, times, or lists of them that are not empty. It is called with
    placeholders in their stead, so it may only hand them to the queryset. Nothing is prefetched.
    On a relation, write `event__id__in`, since `event__in` takes no expressions.
    """

    @lru_cache(maxsize=64)
    def plan_for(*shapes: _Shape) -> _Plan:
        places = count()
        slots = [
            [_Slot(next(places), item) for item in shape]
            if isinstance(shape, tuple)
            else _Slot(next(places), shape)
            for shape in shapes
        ]
        return _Plan(build(*slots))

    @wraps(build)
    def run(*arguments: Any) -> list[Row]:
        shapes = [tuple(map(_type, a)) if isinstance(a, list) else _type(a) for a in arguments]
        values = [item for a in arguments for item in (a if isinstance(a, list) else [a])]
        return list(plan_for(*shapes).run(values))

    return run


def _type(value: object) -> type:
    return next(kind for kind in _FIELDS if isinstance(value, kind))


class _Slot(models.Expression):
    def __init__(self, place: int, kind: type) -> None:
        super().__init__(_FIELDS[kind])
        self.place = place

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", (self,)


class _Plan:
    """The steps of Django's `ModelIterable`, split into those done once and those done per row."""

    def __init__(self, queryset: Any) -> None:
        self.model = queryset.model
        self.compiler = compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self.sql, self.params = compiler.as_sql()
        if compiler.connection.vendor == "postgresql":
            # psycopg would number them on every run, since it caches only short statements.
            self.sql %= tuple(f"${place}" for place in range(1, len(self.params) + 1))
        columns = [column for column, *_ in compiler.select]
        self.converters = compiler.get_converters(columns)
        self.own_places = compiler.klass_info["select_fields"]
        self.own_names = [columns[place].target.attname for place in self.own_places]
        self.relations = orm.get_related_populators(
            compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS, queryset._fetch_mode
        )

    def run(self, values: list[Any]) -> Iterator[Any]:
        connection = connections[DEFAULT_DB_ALIAS]
        ready = [_FIELDS[_type(value)].get_db_prep_value(value, connection) for value in values]
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                # Django's usual cursor writes values into the SQL, which is then planned anew.
                cursor.cursor = psycopg.RawCursor(connection.connection)
            cursor.execute(
                self.sql, [ready[p.place] if type(p) is _Slot else p for p in self.params]
            )
            rows = cursor.fetchall()
        for row in self.compiler.apply_converters(rows, self.converters):
            own = [row[place] for place in self.own_places]
            instance = self.model.from_db(DEFAULT_DB_ALIAS, self.own_names, own)
            for relation in self.relations:
                relation.populate(row, instance)
            for name, place in self.compiler.annotation_col_map.items():
                setattr(instance, name, row[place])
            yield instance
