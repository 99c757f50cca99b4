"""Schema drift: a tool's arguments or results change shape, and nothing raises an error."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from evaluations.evidence.trajectory import Recording, Step
from evaluations.scoring.layers import schemas
from evaluations.scoring.layers.findings import Finding, Layer
from evaluations.scoring.layers.run import Call, Run
from evaluations.scoring.layers.values import child, look_alike, parsed

_OTHER_DATE = re.compile(
    r"\d\d?[/.-]\d\d?[/.-]\d{2,4}|\d{4}[/.]\d\d?[/.]\d\d?|\w{3,9} \d\d?, \d{4}"
)
_DIGITS = re.compile(r"\d\d")
_TYPES = {str: "text", int: "a number", float: "a number", bool: "true or false"}
_TYPES |= {dict: "an object", list: "a list"}


@dataclass(frozen=True, slots=True)
class Shapes:
    """For each tool, the first arguments that it accepted and the first JSON that it gave."""

    arguments: dict[str, Any] = dataclasses.field(default_factory=dict)
    results: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def seen_in(cls, recordings: Iterable[Recording]) -> Self:
        shapes = cls()
        for recording in recordings:
            for step in recording.trajectory.tool_calls:
                shapes.learn(step)
        return shapes

    def learn(self, step: Step) -> None:
        if step.is_error:
            return
        if not self.arguments.get(step.name):
            self.arguments[step.name] = step.arguments
        if not self.results.get(step.name):
            self.results[step.name] = parsed(step.result)


def check_drift(run: Run, earlier: Shapes) -> Iterator[Finding]:
    """Where there is no schema, a tool is held to what it took and gave before."""
    shapes = Shapes(dict(earlier.arguments), dict(earlier.results))
    for call in run.calls:
        if not run.parameters(call.name):
            for field, message in _changes(shapes.arguments.get(call.name), call.fields):
                yield call.finding(Layer.TOOL_ARGUMENTS, "argument_drift", message, field)
        if not call.step.is_error and call.step.result is not None:
            for field, message in _result_changes(run, call, shapes.results.get(call.name)):
                yield call.finding(Layer.TOOL_ARGUMENTS, "result_drift", message, field)
        shapes.learn(call.step)


def _result_changes(run: Run, call: Call, usual: Any) -> Iterator[tuple[str, str]]:
    schema = run.tools[call.name].returns if call.name in run.tools else None
    result = parsed(call.step.result) if schema or usual else None
    if not schema:
        yield from _changes(usual, result)
    elif result is not None or schema.get("type") in ("object", "array"):
        for violation in schemas.violations(schema, call.step.result if result is None else result):
            if violation.code != "unknown_field":  # a result that only gained a field breaks nobody
                yield violation.field, f"In the result, {violation.message}"


def _changes(usual: Any, given: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(usual, list) and isinstance(given, list):
        if usual and given and isinstance(usual[0], dict | list):
            yield from _changes(usual[0], given[0], f"{path}[]")
    elif _is_keyed_by_id(usual) and _is_keyed_by_id(given):
        yield from _changes(_shared_fields(usual), _shared_fields(given), child(path, "*"))
    elif isinstance(usual, dict) and isinstance(given, dict):
        lost, gained = usual.keys() - given.keys(), given.keys() - usual.keys()
        if len(lost) == len(gained) == 1 and _is_renamed(
            old := min(lost), new := min(gained), usual, given
        ):
            yield child(path, old), f'"{old}" has become "{new}".'
        # Other differences mean another kind of record, or optional fields.
        for key in usual if not lost else ():
            yield from _changes(usual[key], given[key], child(path, key))
    elif isinstance(usual, str) and isinstance(given, str):
        if _OTHER_DATE.fullmatch(given) and schemas.iso_date(usual):
            yield path, "It was a date in the form YYYY-MM-DD before, and is now in another."
    elif path and None not in (usual, given):
        before, after = _TYPES.get(type(usual)), _TYPES.get(type(given))
        if before != after:
            yield path, f"It was {before} before, and is now {after}."


def _is_keyed_by_id(value: Any) -> bool:
    entries = value.items() if isinstance(value, dict) else ()
    return bool(entries) and all(_DIGITS.search(k) and isinstance(v, dict) for k, v in entries)


def _shared_fields(records: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Records of several kinds may share a map, and what is nested in them differs by kind."""
    first, *others = records.values()
    shared = (key for key in first if all(key in other for other in others))
    return {key: None if isinstance(first[key], dict) else first[key] for key in shared}


def _is_renamed(old: str, new: str, usual: dict[str, Any], given: dict[str, Any]) -> bool:
    if any(character.isdigit() for character in old):
        return False  # such keys are ids or dates, which are data
    has_same_place = len(usual) > 4 and list(usual).index(old) == list(given).index(new)
    return look_alike(old, new) or (has_same_place and type(usual[old]) is type(given[new]))
