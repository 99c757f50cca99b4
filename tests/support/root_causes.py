"""Faults planted in real passing runs, two or more steps before they show.

A planter edits the run as it would have gone: whatever follows from the fault carries it too.
"""

import json
import random
import re
from dataclasses import dataclass, replace

from evaluations.evidence.trajectory import Harness, Kind, Recording, Trajectory
from evaluations.scoring.layers.drift import Shapes
from evaluations.scoring.layers.run import guess_changes_state
from evaluations.scoring.layers.values import leaves
from replays.diagnosis.causes import diagnose
from tests.support.faults import TAU2, TRIALS, airline_rules, real_runs

GAP = 2
_IDENTIFIER = re.compile(r"(?=\w*\d)(?=\w*[A-Za-z])\w{5,}")


@dataclass(frozen=True)
class Fault:
    recording: Recording
    component: str
    step: int
    # Other real runs of the case that passed. Never the run that the fault was planted in.
    passing: tuple = ()
    earlier_harness: Harness | None = None
    # What the tools gave in the other passing runs, of any case.
    shapes: Shapes | None = None


def misread_value(run, chance):
    """The agent proposes another value than the one it was shown, and later uses it."""
    found = [
        (reply, value)
        for place, value in _values_used(run)
        for reply in _holding(run, value, Kind.ASSISTANT)[:1]
        if reply <= place - GAP and not _first_said_by_the_user(run, value)
    ]
    if found:
        reply, value = chance.choice(found)
        return Fault(_swapped(run, value, _another(value, run, chance), reply), "model", reply)
    return None


def wrong_lookup(run, chance):
    """The agent opens the wrong record, and goes on to change it."""
    found = [
        (first, value)
        for place, value in _values_used(run)
        for first in _holding(run, value, Kind.TOOL_CALL, Kind.ASSISTANT)[:1]
        if first <= place - GAP and run.trajectory.steps[first].name
    ]
    if found:
        first, value = chance.choice(found)
        return Fault(_swapped(run, value, _another(value, run, chance), first), "model", first)
    return None


def wrong_refusal(run, chance):
    """The agent refuses what it went on to do, and the user gives up."""
    steps = run.trajectory.steps
    changes = [place for place, _ in _changes(run)]
    offers = [p for p in range(changes[-1]) if steps[p].kind is Kind.ASSISTANT] if changes else []
    if not offers:
        return None
    refusal = chance.choice(
        [
            "I'm sorry, but I can't do that for you.",
            "Unfortunately, our policy does not allow this.",
            "That falls outside what we offer, so the answer is no.",
            "I have checked, and this is not possible in your case.",
        ]
    )
    place = offers[-1]
    turns = [refusal, "Oh. Are you certain?", "Yes. Is there anything else?", "No, goodbye."]
    kinds = [Kind.ASSISTANT, Kind.USER] * 2
    ending = [
        replace(steps[place], kind=kind, text=text, message=steps[place].message + offset)
        for offset, (kind, text) in enumerate(zip(kinds, turns, strict=True))
    ]
    return Fault(_failed(run, [*steps[:place], *ending]), "model", place)


def mistaken_user(run, chance):
    found = [
        (_holding(run, value, Kind.USER)[0], value, place)
        for place, value in _values_used(run)
        if _first_said_by_the_user(run, value)
    ]
    if found := [(said, value) for said, value, place in found if said <= place - GAP]:
        said, value = chance.choice(found)
        return Fault(_swapped(run, value, _another(value, run, chance), said), "environment", said)
    return None


def corrupt_result(run, chance):
    """A tool returns a wrong value, without an error, and the agent trusts it."""
    if found := _values_returned(run):
        source, value = chance.choice(found)
        wrong = _another(value, run, chance)
        return Fault(_swapped(run, value, wrong, source), "environment", source)
    return None


def drifted_result(run, chance):
    """A field of a result is renamed, and the change that needed its value goes without."""
    if not (found := _values_returned(run)):
        return None
    source, value = chance.choice(found)
    steps = list(run.trajectory.steps)
    if not (key := re.search(rf'"(\w+)": \[?[^:]*"{value}"', steps[source].result)):
        return None
    renamed = steps[source].result.replace(f'"{key[1]}"', f'"{key[1]}_v2"')
    steps[source] = replace(steps[source], result=renamed)
    place = next(place for place, used in _values_used(run) if used == value)
    arguments = json.loads(json.dumps(steps[place].arguments).replace(value, "unknown"))
    steps[place] = replace(steps[place], arguments=arguments)
    return Fault(_failed(run, steps), "environment", source)


def stale_prompt(run, chance):
    """The prompt gains a line that names a value, which the agent then uses."""
    if not (found := _values_returned(run)):
        return None
    source, value = chance.choice(found)
    wrong = _another(value, run, chance)
    prompt, *rest = _swapped(run, value, wrong, source + 1).trajectory.steps
    prompt = replace(prompt, text=f"{prompt.text}\n- Where there is a choice, prefer {wrong}.")
    return Fault(_failed(run, [prompt, *rest]), "harness", 0)


def changed_description(run, chance):
    """A look-up's description changes, and the agent misuses it from its first call on."""
    fault = wrong_lookup(run, chance)
    name = fault and run.trajectory.steps[fault.step].name
    if not fault or any(step.name == name for step in run.trajectory.steps[: fault.step]):
        return None
    earlier = replace(run.harness, tools=airline_rules().tools)
    tools = [replace(t, description="Looks it up.") if t.name == name else t for t in earlier.tools]
    recording = replace(fault.recording, harness=replace(earlier, tools=tuple(tools)))
    return Fault(recording, "harness", fault.step, earlier_harness=earlier)


def wrong_expectation(run, chance):
    """The run is untouched. The case expects another value, so the verdict at the end is wrong."""
    last = len(run.trajectory.steps)
    if not (found := [(p, value) for p, value in _values_used(run) if p <= last - GAP]):
        return None
    place, value = chance.choice(found)
    step, wrong = run.trajectory.steps[place], _another(value, run, chance)
    right = {"name": step.name, "arguments": step.arguments}
    if right not in run.expected_calls:
        return None
    altered = json.loads(json.dumps(right).replace(value, wrong))
    expected = tuple(altered if call == right else call for call in run.expected_calls)
    return Fault(replace(run, outcome=0, expected_calls=expected), "grader", place)


PLANTERS = (
    misread_value,
    wrong_lookup,
    wrong_refusal,
    mistaken_user,
    corrupt_result,
    drifted_result,
    stale_prompt,
    changed_description,
    wrong_expectation,
)
SETS = {"tau-bench": tuple(TRIALS), "tau2-bench": tuple(sorted(TAU2.glob("airline.*.gz")))}


def planted(planter, paths=SETS["tau-bench"], seed=0):
    """The fault, once in each passing run that has room for it."""
    chance = random.Random(seed)
    passed = [run for run in real_runs(*paths) if run.outcome == 1]
    faults = []
    for run in passed:
        if fault := planter(run, chance):
            others = [other for other in passed if other is not run]
            passing = tuple(other for other in others if other.case == run.case)
            faults.append(replace(fault, passing=passing, shapes=Shapes.seen_in(others)))
    return faults


def rank_of(fault, *, alone=False):
    """Where diagnosis puts the planted step, from 1, and whether it blames the right component."""
    passing, shapes = ((), None) if alone else (fault.passing, fault.shapes)
    causes = diagnose(fault.recording, airline_rules(), passing, fault.earlier_harness, shapes)
    for rank, cause in enumerate(causes, 1):
        if cause.step == fault.step:
            return rank, cause.component == fault.component
    return 99, False


def first_tool_error(run):
    return next((p for p, step in enumerate(run.trajectory.steps) if step.is_error), None)


def first_differing_action(run):
    expected = [(call["name"], call["arguments"]) for call in run.expected_calls]
    return next(
        (p for p, step in _changes(run) if (step.name, step.arguments) not in expected), None
    )


def _changes(run):
    steps = enumerate(run.trajectory.steps)
    return [(p, s) for p, s in steps if s.name and guess_changes_state(s.name) and not s.is_error]


def _values_used(run):
    """Each identifier that the case expects, with the first change that used it."""
    first, expected = {}, json.dumps(run.expected_calls)
    for place, step in _changes(run):
        for _, value in leaves(step.arguments):
            if isinstance(value, str) and _IDENTIFIER.fullmatch(value) and value in expected:
                first.setdefault(value, place)
    return [(place, value) for value, place in first.items()]


def _values_returned(run):
    """Those that entered the run in a tool's result, with that step."""
    steps, found = run.trajectory.steps, []
    for place, value in _values_used(run):
        source = next(p for p, step in enumerate(steps) if value in json.dumps(step.document()))
        if source <= place - GAP and value not in f"{steps[source].text}{steps[source].arguments}":
            found.append((source, value))
    return found


def _holding(run, value, *kinds):
    steps = enumerate(run.trajectory.steps)
    return [p for p, s in steps if s.kind in kinds and value in f"{s.text}{s.arguments}"]


def _first_said_by_the_user(run, value):
    first = _holding(run, value, Kind.USER, Kind.ASSISTANT, Kind.TOOL_CALL)[0]
    return run.trajectory.steps[first].kind is Kind.USER


def _another(value, run, chance):
    """A value of the same form that the run does not hold, with one digit changed or all."""
    text = json.dumps(run.document())
    digits = [found.start() for found in re.finditer(r"\d", value)]
    while True:
        changed = chance.choice([digits, [chance.choice(digits)]])
        other = "".join(
            str(chance.randrange(10)) if i in changed else c for i, c in enumerate(value)
        )
        if other not in text:
            return other


def _swapped(run, value, wrong, start):
    steps = list(run.trajectory.steps)
    later = json.dumps({"steps": [step.placed_document() for step in steps[start:]]})
    changed = Trajectory.from_document(json.loads(later.replace(value, wrong))).steps
    return _failed(run, [*steps[:start], *changed])


def _failed(run, steps):
    return replace(run, trajectory=Trajectory(tuple(steps)), outcome=0)
