"""Looking into other tools' JSON, where any field may be missing or of another type."""

import json
from typing import Any

from evaluations.evidence.files import is_too_deep


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in items(value) if isinstance(item, dict)]


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def first(fields: dict[str, Any], *names: str) -> Any:
    """The value under the first of these names that has one."""
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None


def at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def decoded(value: Any) -> Any:
    """The object or list that a string holds as JSON. Anything else stays as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        inner = json.loads(value)
    except (ValueError, RecursionError):
        return value
    return value if is_too_deep(inner) else inner


def outcome(value: Any) -> float | None:
    """A reward or a pass mark, if it is one from 0 to 1."""
    if isinstance(value, int | float) and 0 <= value <= 1:
        return float(value)
    return None
