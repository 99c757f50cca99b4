"""Looking into other tools' JSON, where any field may be missing or of another type."""

import json
from functools import lru_cache
from typing import Any

from evaluations.evidence.files import MAX_NESTING, is_too_deep

OUTCOME_FIELDS = ("outcome", "reward")
_MARKS = {
    **dict.fromkeys(("yes", "pass", "passed", "success"), 1),
    **dict.fromkeys(("no", "fail", "failed", "failure"), 0),
}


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


def folded(value: Any) -> dict[str, Any]:
    """The fields that have a value, with `toolCallId` and `tool_call_id` both as `toolcallid`."""
    return {fold(key): item for key, item in mapping(value).items() if item is not None}


@lru_cache(maxsize=2048)
def fold(name: str) -> str:
    return name.strip().lower().replace("_", "").replace("-", "")


def decoded(value: Any) -> Any:
    """The object or list that a string holds as JSON. Anything else stays as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        return _loaded(value)
    return value


def unquoted(value: Any) -> Any:
    """Text that an exporter encoded as a JSON string, without that encoding."""
    return _loaded(value) if isinstance(value, str) and value.startswith('"') else value


def read_arguments(arguments: Any) -> Any:
    """Unwrap JSON that was encoded once or twice. Invalid JSON stays: it may be the fault."""
    value = arguments
    for _ in range(2):
        if isinstance(text := value, str):
            value = _loaded(text) if text.strip() else {}
            if value is text:
                return arguments
    return {} if value is None else value


def outcome(value: Any) -> float | None:
    """A reward from 0 to 1 or a pass mark, which a table or an attribute may give as text."""
    if isinstance(value, str):
        word = value.strip().lower()
        value = _MARKS[word] if word in _MARKS else _loaded(word)
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None


def _loaded(text: str) -> Any:
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return text
    could_be_deep = text.count("{") + text.count("[") > MAX_NESTING
    return text if could_be_deep and is_too_deep(value) else value
