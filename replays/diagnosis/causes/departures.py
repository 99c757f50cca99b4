"""The changes that a run made, paired with those that it should have made, value by value."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evaluations.evidence.trajectory import Kind, Step
from evaluations.scoring.layers.run import Call, Run, is_hand_off
from evaluations.scoring.layers.values import is_number, leaves

# How many calls of one tool are weighed against each expected call with no exact match.
_MAX_CANDIDATES = 30

type Values = Counter[tuple[str, Any]]


@dataclass(frozen=True, slots=True)
class WrongValues:
    """One field of one call. Either list may be empty: something was added, or left out."""

    call: Call
    field: str
    given: list[Any]
    wanted: list[Any]


@dataclass(frozen=True, slots=True)
class Needless:
    call: Call


@dataclass(frozen=True, slots=True)
class Missing:
    tool: str
    arguments: dict[str, Any]
    is_the_users: bool = False


type Departure = WrongValues | Needless | Missing


def changes_made(run: Run, steps: Sequence[Step]) -> list[dict[str, Any]]:
    """The changes of state that took effect, in the form of expected calls."""
    return [
        {"name": step.name, "arguments": step.arguments if isinstance(step.arguments, dict) else {}}
        for step in steps
        if step.kind is Kind.TOOL_CALL and step.actor != "user" and not step.is_error
        if run.changes_state(step.name)
    ]


def departures(run: Run, expected: Sequence[dict[str, Any]]) -> Iterator[Departure]:
    """Look-ups count only where a case expects nothing else, and the run changed nothing."""
    own = [call for call in expected if call.get("actor") != "user"]
    changes = [call for call in own if run.changes_state(call["name"])]
    if run.rules.require_lookups or (run.tools and not any(map(run.changes_state, run.tools))):
        changes = own
    wanted: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for call in changes:
        if not is_hand_off(call["name"]):
            wanted[call["name"]].append(call.get("arguments") or {})
    made: dict[str, list[Call]] = defaultdict(list)
    for each in run.calls:
        if not each.step.is_error and (each.changes_state or each.name in wanted):
            made[each.name].append(each)
    for tool in dict.fromkeys([*made, *wanted]):
        yield from _of_one_tool(run, tool, wanted[tool], made[tool])
    if run.is_whole:
        yield from _left_to_the_user(run, expected)


def values_in(arguments: Any) -> Values:
    return Counter((field, value) for field, value in leaves(arguments) if value is not None)


def _of_one_tool(
    run: Run, tool: str, wanted: list[dict[str, Any]], calls: list[Call]
) -> Iterator[Departure]:
    spare = {call.place: call for call in calls}
    exact = defaultdict(list)
    for call in reversed(calls):
        exact[frozenset(values_in(call.fields).items())].append(call.place)
    unmet = []
    for arguments in wanted:
        if same := exact[frozenset(values_in(arguments).items())]:
            del spare[same.pop()]
        else:
            unmet.append(arguments)
    pairs = [
        (list(_differences(call, arguments)), number, call.place)
        for number, arguments in enumerate(unmet[:_MAX_CANDIDATES])
        for call in list(spare.values())[:_MAX_CANDIDATES]
    ]
    left = dict(enumerate(unmet))
    for differences, number, place in sorted(pairs, key=lambda pair: _distance(pair[0])):
        if number in left and place in spare:
            del left[number], spare[place]
            yield from differences
    yield from (Needless(call) for call in spare.values() if call.changes_state)
    yield from (Missing(tool, arguments) for arguments in left.values() if run.is_whole)


def _distance(differences: list[WrongValues]) -> int:
    return sum(len(each.given) + len(each.wanted) for each in differences)


def _differences(call: Call, arguments: dict[str, Any]) -> Iterator[WrongValues]:
    """Fields that the expectation leaves out are free."""
    given, wanted = values_in(call.fields), values_in(arguments)
    fields: dict[str, WrongValues] = {f: WrongValues(call, f, [], []) for f, _ in wanted}
    for field, value in given - wanted:
        if field in fields:
            fields[field].given.append(value)
    for field, value in wanted - given:
        fields[field].wanted.append(value)
    wrong = [each for each in fields.values() if each.given or each.wanted]
    # Amounts follow from what was chosen, so they are at fault only where no choice is.
    choices = [each for each in wrong if not is_number([*each.given, *each.wanted][0])]
    yield from choices or wrong


def _left_to_the_user(run: Run, expected: Sequence[dict[str, Any]]) -> Iterator[Missing]:
    made: dict[str, Values] = defaultdict(Counter)
    for step in run.steps:
        if step.kind is Kind.TOOL_CALL and step.actor == "user" and not step.is_error:
            made[step.name].update(values_in(step.arguments))
    for call in expected:
        name, arguments = call["name"], call.get("arguments") or {}
        if call.get("actor") == "user" and (name not in made or values_in(arguments) - made[name]):
            yield Missing(name, arguments, is_the_users=True)
