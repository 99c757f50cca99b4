"""Schema drift: a tool's arguments or results change shape, and nothing raises an error."""

from collections.abc import Iterator
from typing import Any

from evaluations.scoring.layers import schemas
from evaluations.scoring.layers.findings import Finding, Layer
from evaluations.scoring.layers.run import Call, Run
from evaluations.scoring.layers.values import child, look_alike, parsed

_TYPES = {str: "text", int: "a number", float: "a number", bool: "true or false"}
_TYPES |= {dict: "an object", list: "a list"}


def check_drift(run: Run) -> Iterator[Finding]:
    """Where there is no schema, a tool is held to its own first call and first result."""
    first_arguments: dict[str, Any] = {}
    first_results: dict[str, Any] = {}
    for call in run.calls:
        if not run.parameters(call.name):
            usual = first_arguments.get(call.name)
            for field, message in _changes(usual, call.fields):
                yield call.finding(Layer.TOOL_ARGUMENTS, "argument_drift", message, field)
            if not usual and not call.step.is_error:
                first_arguments[call.name] = call.fields
        if not call.step.is_error and call.step.result is not None:
            for field, message in _result_changes(run, call, first_results):
                yield call.finding(Layer.TOOL_ARGUMENTS, "result_drift", message, field)


def _result_changes(run: Run, call: Call, first: dict[str, Any]) -> Iterator[tuple[str, str]]:
    schema = run.tools[call.name].returns if call.name in run.tools else None
    result = parsed(call.step.result)
    if not schema:
        yield from _changes(first.get(call.name), result)
        first[call.name] = first.get(call.name) or result
    elif result is not None or schema.get("type") in ("object", "array"):
        for violation in schemas.violations(schema, call.step.result if result is None else result):
            if violation.code != "unknown_field":  # a result that only gained a field breaks nobody
                yield violation.field, f"In the result, {violation.message}"


def _changes(usual: Any, given: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(usual, list) and isinstance(given, list):
        if usual and given and isinstance(usual[0], dict | list):
            yield from _changes(usual[0], given[0], f"{path}[]")
    elif isinstance(usual, dict) and isinstance(given, dict):
        if len(usual) != len(given):
            return  # another kind of record, or optional fields
        lost, gained = usual.keys() - given.keys(), given.keys() - usual.keys()
        if len(lost) == 1 and _is_renamed(old := min(lost), new := min(gained)):
            yield child(path, old), f'"{old}" has become "{new}".'
        if not lost:
            for key, item in usual.items():
                yield from _changes(item, given[key], child(path, key))
    elif path and None not in (usual, given):
        before, after = _TYPES.get(type(usual)), _TYPES.get(type(given))
        if before != after:
            yield path, f"It was {before} earlier in the run, and is now {after}."


def _is_renamed(old: str, new: str) -> bool:
    # Keys that differ only in their digits are ids or dates, which are data.
    return look_alike(old, new) and not any(character.isdigit() for character in old)
