"""Other people's patterns, matched in linear time.

Python's `re` backtracks, so one pattern could stall a worker. Pydantic ships Rust's engine, which
cannot; and unlike a time limit, it gives the same answer on every machine.
"""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

lazy from pydantic_core import SchemaError, SchemaValidator, core_schema

from evaluations.errors import Refused
from evaluations.ledger.canonical import well_formed

MAX_LENGTH = 1000


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Callable[[str], bool] | None:
    if len(pattern) > MAX_LENGTH:
        return None
    schema = core_schema.str_schema(pattern=well_formed(pattern), regex_engine="rust-regex")
    try:
        return SchemaValidator(schema).isinstance_python
    except SchemaError:
        return None


def checked(pattern: str) -> str:
    if _compiled(pattern) is None:
        raise Refused(
            f"must be a regular expression of at most {MAX_LENGTH:,} characters, "
            "with no look-around and no back-reference."
        )
    return pattern


def occurs(pattern: str, text: str) -> bool | None:
    """None where the pattern cannot be matched safely."""
    search = _compiled(pattern)
    return search(well_formed(text)) if search else None


def is_named(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name.casefold(), glob.casefold()) for glob in globs)
