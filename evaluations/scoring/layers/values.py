"""Walking and comparing the JSON values in calls and results."""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import Any

from evaluations.evidence.files import is_too_deep

_WORD_IN_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def parsed(text: str | None) -> Any:
    """The object or list that a text spells, or None."""
    if not text or not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return None
    return None if is_too_deep(value) else value


def is_broken_json(text: str) -> bool:
    if not re.match(r'\s*(\[\s*)?\{\s*"', text):
        return False
    try:
        json.JSONDecoder(strict=False).raw_decode(text.lstrip())
    except ValueError, RecursionError:
        return True
    return False


def child(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def path_of(parts: Iterable[str | int]) -> str:
    path = ""
    for part in parts:
        path = f"{path}[]" if isinstance(part, int) else child(path, part)
    return path


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, child(path, key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, f"{path}[]")
    else:
        yield path, value


def spelling(value: Any) -> str:
    """The same for equal values, whatever the order of their keys."""
    return json.dumps(value, sort_keys=True)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def words_in_name(name: str) -> list[str]:
    return [word.lower() for word in _WORD_IN_NAME.findall(name[:200])]


def look_alike(one: str, other: str) -> bool:
    """Whether two fields' names could be two spellings of one."""
    one, other = (re.sub(r"[-_ ]", "", name[:200]).casefold() for name in (one, other))
    return one in other or other in one or SequenceMatcher(None, one, other).ratio() >= 0.8
