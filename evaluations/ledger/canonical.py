"""RFC 8785 JSON and its SHA-256: the one way anything is turned into bytes to be hashed."""

import hashlib
import json
import math
import re
from datetime import UTC, datetime
from typing import Any

import rfc8785

_SAFE_INTEGER = 2**53 - 1
_NUMBER_TAG = "$number"
_TAGGED_NUMBER = re.compile(r"-?[0-9]{16,4000}|NaN|-?Infinity")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def encode(value: Any) -> bytes:
    try:
        return rfc8785.dumps(value)
    except rfc8785.CanonicalizationError, UnicodeError:
        return rfc8785.dumps(_representable(value))


def decode(data: bytes) -> Any:
    return json.loads(data, object_hook=_untag, parse_int=_integer_or_double)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    return sha256(encode(value))


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def well_formed(text: str) -> str:
    """Replace halves of surrogate pairs, which JSON can spell and UTF-8 cannot."""
    return _LONE_SURROGATE.sub("\ufffd", text)


def _representable(value: Any) -> Any:
    """Tool results hold numbers that RFC 8785 forbids. Tagging them keeps every digit."""
    match value:
        case str():
            return well_formed(value)
        case int() if abs(value) > _SAFE_INTEGER:
            return {_NUMBER_TAG: str(value)}
        case float() if not math.isfinite(value):
            return {_NUMBER_TAG: json.dumps(value)}
        case dict():
            return {well_formed(key): _representable(item) for key, item in value.items()}
        case list() | tuple():
            return [_representable(item) for item in value]
    return value


def _untag(mapping: dict[str, Any]) -> Any:
    spelling = mapping.get(_NUMBER_TAG) if len(mapping) == 1 else None
    if isinstance(spelling, str) and _TAGGED_NUMBER.fullmatch(spelling):
        return int(spelling) if spelling[-1].isdigit() else float(spelling)
    return mapping


def _integer_or_double(spelling: str) -> int | float:
    # RFC 8785 writes 1e20 in full. Large integers are tagged, so this was a double.
    number = int(spelling)
    return number if abs(number) <= _SAFE_INTEGER else float(spelling)
