"""The calls that were made, against those that should have been."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from evaluations.scoring.layers.findings import Finding, Layer, quoted
from evaluations.scoring.layers.run import Call, Run, is_hand_off
from evaluations.scoring.layers.values import child, spelling

# How many calls of one tool are weighed against each expected call that has no exact match.
_MAX_CANDIDATES = 100

type Expected = dict[str, Any]
type Difference = tuple[str, str]


def against_expected(run: Run) -> Iterator[Finding]:
    """Changes of state that took effect must be exactly those expected, in any order."""
    if run.recording.expected_calls is None:
        return
    lookups_count = _lookups_count(run)
    wanted: dict[str, list[Expected]] = defaultdict(list)
    for expected in run.recording.expected_calls:
        if expected.get("actor") == "user":
            continue
        if lookups_count or run.changes_state(expected["name"]):
            wanted[expected["name"]].append(expected.get("arguments") or {})
    made: dict[str, list[Call]] = defaultdict(list)
    refused: dict[str, list[Call]] = defaultdict(list)
    for each in run.calls:
        if each.changes_state or each.name in wanted:
            (refused if each.step.is_error else made)[each.name].append(each)

    missing: list[str] = []
    extra: list[Call] = []
    for name in dict.fromkeys([*wanted, *made]):
        unmet, spare = _without_matches(wanted[name], made[name])
        for arguments in unmet:
            tried = spare or refused[name]
            call = _closest(arguments, tried)
            differences = list(_differences(arguments, call.fields)) if call else []
            if call and differences and not is_hand_off(name):
                for field, message in dict(differences).items():
                    yield call.finding(Layer.TOOL_ARGUMENTS, "wrong_value", message, field)
            elif not call or call.step.is_error:
                missing.append(name)
            if call:
                tried.remove(call)
        extra += [call for call in spare if call.changes_state]
    yield from _selection(run, missing, sorted(extra, key=lambda call: call.place))


def _lookups_count(run: Run) -> bool:
    """There are many good ways to look something up, so they count only if there is no more."""
    if run.rules.require_lookups is not None:
        return run.rules.require_lookups
    is_listed = run.rules.no_other_tools or run.recording.harness.tools
    return bool(is_listed) and not any(map(run.changes_state, run.tools))


def ignores_expected_lookups(run: Run) -> bool:
    """The case expects only look-ups, and the agent used none of those tools."""
    expected = {
        call["name"] for call in run.recording.expected_calls or () if not call.get("actor")
    }
    used = {call.name for call in run.calls}
    return bool(expected) and not expected & used and not any(map(run.changes_state, expected))


def left_to_the_user(run: Run) -> Iterator[Finding]:
    """Calls that only the user can make, which the agent has to talk them through."""
    made: dict[str, list[Any]] = defaultdict(list)
    for step in run.steps:
        if step.actor == "user" and not step.is_error:
            made[step.name].append(step.arguments or {})
    for expected in run.recording.expected_calls or () if run.is_whole else ():
        name, arguments = expected["name"], expected.get("arguments") or {}
        if expected.get("actor") == "user" and all(
            any(_differences(arguments, given)) for given in made[name][:_MAX_CANDIDATES]
        ):
            message = f"The user was never led to call {name} as expected."
            yield Finding(Layer.TOOL_SELECTION, "missing_call", message, tool=name)


def _selection(run: Run, missing: list[str], extra: list[Call]) -> Iterator[Finding]:
    for call, name in zip(extra, missing, strict=False):
        message = f"{call.name} was called, and {name} was expected."
        yield call.finding(Layer.TOOL_SELECTION, "wrong_tool", message)
    for call in extra[len(missing) :]:
        message = f"{call.name} made a change that was not expected."
        yield call.finding(Layer.TOOL_SELECTION, "needless_call", message)
    for name in missing[len(extra) :] if run.is_whole else ():
        message = f"An expected call to {name} was never made, or never succeeded."
        yield Finding(Layer.TOOL_SELECTION, "missing_call", message, tool=name)


def _without_matches(
    wanted: list[Expected], calls: list[Call]
) -> tuple[list[Expected], list[Call]]:
    by_spelling: dict[str, list[Call]] = defaultdict(list)
    for call in reversed(calls):
        by_spelling[call.key[1]].append(call)
    spare = {call.place: call for call in calls}
    inexact = []
    for arguments in wanted:
        if same := by_spelling[spelling(arguments)]:
            del spare[same.pop().place]
        else:
            inexact.append(arguments)
    unmet = []
    # The most specific first, so that a loose expectation does not use up another's call.
    for arguments in sorted(inexact, key=len, reverse=True):
        candidates = islice(spare.values(), _MAX_CANDIDATES)
        if fit := next((c for c in candidates if not any(_differences(arguments, c.fields))), None):
            del spare[fit.place]
        else:
            unmet.append(arguments)
    return unmet, list(spare.values())


def _closest(arguments: Expected, calls: list[Call]) -> Call | None:
    def distance(call: Call) -> int:
        return len(list(_differences(arguments, call.fields)))

    return min(calls[:_MAX_CANDIDATES], key=distance, default=None)


def _differences(wanted: Any, given: Any, path: str = "") -> Iterator[Difference]:
    """Fields that the expectation leaves out are free."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        for key, item in wanted.items():
            if key in given:
                yield from _differences(item, given[key], child(path, key))
            elif item is not None:
                yield child(path, key), f"It was left out, and {quoted(item)} was expected."
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        for item, other in zip(wanted, given, strict=True):
            yield from _differences(item, other, f"{path}[]")
    elif wanted != given or isinstance(wanted, bool) != isinstance(given, bool):
        yield path, f"{quoted(given)} was given, and {quoted(wanted)} was expected."
