"""Holding a value to a JSON Schema. Schemas arrive in traces, so none is trusted.

Nothing is fetched, patterns run in linear time, and the work is bounded by the value's size.
A schema that cannot be applied finds nothing.
"""

import json
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from itertools import islice
from typing import Any

lazy from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
lazy from referencing import Registry

from evaluations.errors import Refused
from evaluations.evidence.files import is_too_deep
from evaluations.scoring.layers import patterns
from evaluations.scoring.layers.findings import quoted
from evaluations.scoring.layers.values import child, look_alike, path_of, spelling

MAX_VIOLATIONS = 50
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# YAML reads yes, no, on and off as true and false.
_UNQUOTED_CHOICE = re.compile(r'"enum": \[(true|false)[^{}]{0,500}"type": "string"')
# How many more keywords may be applied to the value in hand.
_allowance: ContextVar[int] = ContextVar("allowance")


@dataclass(frozen=True, slots=True)
class Violation:
    code: str
    field: str
    message: str


def violations(schema: dict[str, Any], value: Any) -> list[Violation]:
    _allowance.set(1000 + 5 * len(spelling(value)))
    try:
        errors = islice(_validator(json.dumps(schema)).iter_errors(value), MAX_VIOLATIONS)
        found = [violation for error in errors for violation in _explained(error)]
    except Exception:  # jsonschema raises anything at all on a schema that is not one
        return []
    return list(dict.fromkeys(found))


def checked(schema: dict[str, Any]) -> dict[str, Any]:
    try:
        schema = dict(json.loads(json.dumps(schema, allow_nan=False)))
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        place = path_of(error.absolute_path)
        raise Refused(f"is not a JSON Schema: at {place}, {error.message[:200]}.") from error
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused("must hold only JSON values. Put dates in quotes.") from error
    if is_too_deep(schema):
        raise Refused("is nested too deeply.")
    if _UNQUOTED_CHOICE.search(spelling(schema)):
        raise Refused('has true or false among choices of text. Put "yes" and "no" in quotes.')
    return schema


def iso_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text[:10]) if _ISO_DATE.match(text) else None
    except ValueError:
        return None


def _explained(error: Any) -> Iterator[Violation]:
    path = path_of(error.absolute_path)
    if error.validator not in ("required", "properties"):
        code = "wrong_type" if error.validator == "type" else "invalid_value"
        asked = f"{error.validator}: {quoted(error.validator_value)}"
        message = f"{quoted(error.instance)} does not meet the schema ({asked})."
        if error.validator == "description":
            message = f"{quoted(error.instance)} is not a date in the form YYYY-MM-DD."
        if error.validator != "additionalProperties" or "properties" not in error.schema:
            yield Violation(code, path, message)
        return
    required = (key for key in error.schema.get("required", ()) if isinstance(key, str))
    missing = [key for key in required if key not in error.instance]
    declared = error.schema.get("properties", {})
    unknown = [key for key in error.instance if declared and key not in declared][:MAX_VIOLATIONS]
    for key in missing[:MAX_VIOLATIONS]:
        alike = [other for other in unknown if look_alike(key, other)]
        if new := next(iter(alike or (unknown if len(unknown) == len(missing) == 1 else ())), None):
            unknown.remove(new)
            yield Violation("renamed_field", child(path, key), f'"{key}" came as {quoted(new)}.')
        else:
            yield Violation("missing_field", child(path, key), f'"{key}" is required.')
    if not error.schema.get("additionalProperties"):
        for key in unknown:
            yield Violation("unknown_field", child(path, key), f'The schema has no "{key}".')


@lru_cache(maxsize=1024)
def _validator(schema: str) -> Any:
    # An empty registry: the default one would download whatever "$ref" names.
    return _validator_class()(json.loads(schema, object_hook=_tamed), registry=Registry())


def _tamed(schema: dict[str, Any]) -> dict[str, Any]:
    if isinstance(schema.get("$schema"), str):
        del schema["$schema"]  # it would switch to a validator without the keywords below
    if isinstance(schema.get("$ref"), str) and not schema["$ref"].startswith("#"):
        del schema["$ref"]
    if schema.pop("patternProperties", None):  # jsonschema matches these with `re`
        schema["additionalProperties"] = True
    if isinstance(parts := schema.get("allOf"), list) and len(parts) > 1:
        for part in parts:  # each declares only some of the fields
            if isinstance(part, dict):
                part.setdefault("additionalProperties", True)
    if schema.get("nullable") is True and isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
    return schema


@cache
def _validator_class() -> Any:
    usual = Draft202012Validator.VALIDATORS

    def metered(keyword: Any) -> Any:
        def apply(validator: Any, asked: Any, value: Any, schema: Any) -> Any:
            cost = 1 + len(asked) // 10 if isinstance(asked, list | dict) else 1
            _allowance.set(left := _allowance.get() - cost)
            if left < 0:
                raise TimeoutError
            return keyword(validator, asked, value, schema)

        return apply

    def properties(validator: Any, declared: Any, value: Any, schema: Any) -> Iterator[Any]:
        """A tool drops an undeclared field without a word, which is how drift goes unseen."""
        yield from usual["properties"](validator, declared, value, schema)
        is_closed = declared and "type" in schema and not schema.get("additionalProperties")
        if is_closed and isinstance(value, dict) and value.keys() - declared.keys():
            yield ValidationError("")

    def failing(test: Any) -> Any:
        def keyword(validator: Any, asked: Any, value: Any, schema: Any) -> list[Any]:
            return [ValidationError("")] if test(asked, value) else []

        return keyword

    keywords = {
        "$dynamicRef": failing(lambda *_: False),
        "unevaluatedItems": failing(lambda *_: False),
        "unevaluatedProperties": failing(lambda *_: False),
        "properties": properties,
        "pattern": failing(_breaks_pattern),
        "uniqueItems": failing(_repeats_items),
        "format": failing(_breaks_format),
        "description": failing(_breaks_described_format),
    }
    every = {name: metered(keyword) for name, keyword in {**usual, **keywords}.items()}
    return validators.extend(Draft202012Validator, every)  # type: ignore[no-untyped-call]


def _breaks_pattern(pattern: str, value: Any) -> bool:
    return isinstance(value, str) and patterns.occurs(pattern, value) is False


def _repeats_items(asked: bool, value: Any) -> bool:
    return asked and isinstance(value, list) and len(set(map(spelling, value))) < len(value)


def _breaks_format(name: str, value: Any) -> bool:
    return name in ("date", "date-time") and isinstance(value, str) and not iso_date(value)


def _breaks_described_format(description: Any, value: Any) -> bool:
    """Most schemas give a date's form only in words."""
    is_numeric = isinstance(value, str) and any(character.isdigit() for character in value[:40])
    described = str(description)
    return (
        is_numeric and "YYYY-MM-DD" in described and " or " not in described and not iso_date(value)
    )
