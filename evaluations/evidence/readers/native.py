"""Rejudge's own form, `Recording.document()`: datasets, playback results and `show --json`."""

from collections.abc import Iterator
from types import NoneType
from typing import Any

from evaluations.errors import BadFile, listed
from evaluations.evidence.files import MAX_TASK_ID_LENGTH, Record
from evaluations.evidence.readers.values import items, outcome
from evaluations.evidence.trajectory import Kind, Recording

type _Types = dict[str, type | tuple[type, ...]]

_RECORDING: _Types = {
    "steps": list,
    "harness": dict,
    "outcome": (int, float, NoneType),
    "expected_calls": (list, NoneType),
    "expected_outputs": list,
    "gaps": list,
    "omitted": list,
    "has_case_id": bool,
    "annex": dict,
}
_STEP: _Types = {
    **dict.fromkeys(("kind", "text", "name", "actor"), str),
    **dict.fromkeys(("message", "result_message"), (int, NoneType)),
    "arguments": object,
    "result": (str, NoneType),
    "is_error": bool,
    "documents": list,
}
_HARNESS: _Types = {"model": str, "parameters": dict, "tools": list, "release": str}
_TOOL: _Types = {
    **dict.fromkeys(("name", "description"), str),
    **dict.fromkeys(("parameters", "returns"), (dict, NoneType)),
    "changes_state": (bool, NoneType),
}
_CALL: _Types = {"name": str, "arguments": dict, "actor": str}
_DOCUMENT: _Types = {"id": str, "text": str}


def recognises(record: Record) -> bool:
    steps = record.fields.get("steps")
    if "case" not in record.fields or not isinstance(steps, list):
        return False
    # Beside messages or an output, "steps" is the operator's own field.
    return not record.fields.keys() & {"messages", "output"}


def read(record: Record) -> Iterator[Recording]:
    fields = {name: value for name, value in record.fields.items() if name in _RECORDING}
    try:
        _check_recording(fields)
    except ValueError as error:
        raise BadFile(record.place, f"{error}.") from error
    annex = fields.get("annex", {}) | record.others("case", *_RECORDING)
    document = fields | {"case": record.identifier("case", MAX_TASK_ID_LENGTH), "annex": annex}
    yield Recording.from_document(document, record.place)


def _check_recording(fields: dict[str, Any]) -> None:
    _check("the record", fields, _RECORDING)
    for number, step in enumerate(fields["steps"], 1):
        _check(f"step {number}", step, _STEP, "kind")
        if step["kind"] not in Kind:
            raise ValueError(f'the "kind" of step {number} must be one of {listed(Kind)}')
        for document in step.get("documents", ()):
            _check(f"a document of step {number}", document, _DOCUMENT, "text")
    _check('"harness"', fields.get("harness", {}), _HARNESS)
    for tool in fields.get("harness", {}).get("tools", ()):
        _check("a tool", tool, _TOOL, "name")
    for call in items(fields.get("expected_calls")):
        _check("an expected call", call, _CALL, "name")
    if fields.get("outcome") is not None and outcome(fields["outcome"]) is None:
        raise ValueError('"outcome" must be from 0 to 1')
    for name in ("expected_outputs", "gaps", "omitted"):
        if not all(isinstance(text, str) for text in fields.get(name, ())):
            raise ValueError(f'"{name}" must be a list of texts')


def _check(what: str, value: Any, types: _Types, required: str = "") -> None:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a JSON object")
    if required and required not in value:
        raise ValueError(f'{what} lacks "{required}"')
    for name, item in value.items():
        if name not in types:
            raise ValueError(f'{what} has the unknown field "{name[:40]}"')
        if not isinstance(item, types[name]):
            raise ValueError(f'{what} has the wrong type of value for "{name}"')
