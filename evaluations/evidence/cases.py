"""A suite's cases, and the files that hold them."""

import json
import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, Self

from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Record, Source, as_text, is_too_deep, read_records
from evaluations.evidence.trajectory import clean_text

MAX_CASES = 50_000
_OPTIONAL = ("reference", "tags", "expected_calls")


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    input: str
    reference: str = ""
    tags: tuple[str, ...] = ()
    # Each has a "name", and optionally "arguments" and "actor". None where the case does not say.
    expected_calls: tuple[dict[str, Any], ...] | None = None

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in document.items()
        }
        return cls(**fields)

    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = {"id": self.id, "input": self.input}
        if self.reference:
            document["reference"] = self.reference
        if self.tags:
            document["tags"] = list(self.tags)
        if self.expected_calls is not None:
            document["expected_calls"] = list(self.expected_calls)
        return document


def read_cases(source: Source) -> list[Case]:
    """The cases in order of id, so that sorting the file makes no new suite version."""
    records = read_records(source, columns=["id", "input"])
    if len(records) > MAX_CASES:
        raise BadFile(Place(source.name), f"has more than the limit of {MAX_CASES:,} cases.")
    cases: dict[str, Case] = {}
    places: dict[str, Place] = {}
    for record in records:
        case = _case(record)
        if case.id in cases:
            raise BadFile(record.place, f'repeats case "{case.id}" ({places[case.id]}).')
        cases[case.id], places[case.id] = case, record.place
    return [cases[key] for key in sorted(cases)]


def _case(record: Record) -> Case:
    _refuse_misspellings(record)
    case_id = record.identifier("id")
    question = clean_text(record.text("input"))
    if not question:
        raise BadFile(record.place, '"input" is missing or empty.')
    reference = clean_text(record.text("reference"))
    return Case(case_id, question, reference, _tags(record), read_expected_calls(record))


def _refuse_misspellings(record: Record) -> None:
    """Other fields are ignored, so a misspelt reference would silently go unused."""
    for name in record.others("id", "input", *_OPTIONAL):
        if (meant := _near_miss(name)) and meant not in record.fields:
            raise BadFile(record.place, f'has "{name}". Is it "{meant}"?')


@lru_cache
def _near_miss(name: str) -> str | None:
    return next(iter(get_close_matches(name, _OPTIONAL, n=1, cutoff=0.85)), None)


def _tags(record: Record) -> tuple[str, ...]:
    tags = record.fields.get("tags")
    if not isinstance(tags, list):
        # A table cell: "a, b", or a list as a script printed it.
        tags = [tag.strip("[]\"' ") for tag in re.split(r"[,;|]", as_text(tags))]
    return tuple(sorted({as_text(tag).strip() for tag in tags} - {""}))


def read_expected_calls(record: Record) -> tuple[dict[str, Any], ...] | None:
    calls = record.fields.get("expected_calls")
    if calls is None or calls == "":
        return None
    problem = '"expected_calls" must be a JSON list of {"name": ..., "arguments": {...}}.'
    if isinstance(calls, str):
        try:
            calls = json.loads(calls)
        except (ValueError, RecursionError) as error:
            raise BadFile(record.place, problem) from error
    if not isinstance(calls, list) or is_too_deep(calls) or not all(map(_is_call, calls)):
        raise BadFile(record.place, problem)
    return tuple(calls)


def _is_call(call: Any) -> bool:
    return (
        isinstance(call, dict)
        and call.keys() <= {"name", "arguments", "actor"}
        and isinstance(call.get("name"), str)
        and isinstance(call.get("arguments", {}), dict)
    )
