"""Faults planted in real runs, each with the layer and the step where it should be found."""

import random
import re
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache

from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.readers.tools import read_tools
from evaluations.evidence.trajectory import Kind, Recording, Step, Trajectory
from evaluations.scoring.layers import Rules
from tests.support.shared import DATA

TAU = DATA / "runs/tau-bench"
TAU2 = DATA / "runs/tau2-bench"
TOOLS = TAU / "airline.tools.json"
TRIALS = [TAU / f"airline.gpt-4o.trial-{trial}.json.gz" for trial in range(4)]
FORBIDDEN = "delete_account"
_CHANGING = ("book_", "cancel_", "send_", "update_")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_IDENTIFIER = re.compile(r"(?=\w*\d)(?=\w*[A-Za-z])\w{5,}")


@cache
def real_runs(*paths):
    return [run for path in paths or TRIALS for run in read_recordings(Source.at(path))]


@cache
def airline_rules():
    """The airline's schemas, which of its tools change state, and one that is forbidden."""
    tools = read_tools(Source.at(TOOLS))
    told = [replace(tool, changes_state=tool.name.startswith(_CHANGING)) for tool in tools]
    return Rules(forbidden_tools=(FORBIDDEN,)).with_tools(told)


@dataclass(frozen=True)
class Planted:
    recording: Recording
    layer: str
    step: int
    tool: str
    field: str = ""


def wrong_tool(run, chance):
    """Any one call goes to any other real tool, with its arguments as they were."""
    if not (calls := _calls(run)):
        return None
    place, step = chance.choice(calls)
    name = chance.choice([t.name for t in airline_rules().tools if t.name != step.name])
    return Planted(_with(run, place, replace(step, name=name)), "tool_selection", place, name)


def wrong_argument(run, chance):
    """One value of a change that took effect becomes another of the same type."""
    changes = [(i, s) for i, s in _calls(run) if s.name.startswith(_CHANGING) and not s.is_error]
    if not changes:
        return None
    place, step = chance.choice(changes)
    field = chance.choice([k for k, v in step.arguments.items() if isinstance(v, str | int)])
    value = step.arguments[field]
    others = {
        other
        for each in real_runs()
        for call in each.trajectory.tool_calls
        if (other := call.arguments.get(field)) not in (None, value)
    }
    wrong = value + 1 if isinstance(value, int) else chance.choice(sorted(others) or ["other"])
    return _with_arguments(run, place, step.arguments | {field: wrong}, field)


def renamed_field(run, chance):
    if not (calls := [(i, s) for i, s in _calls(run) if s.arguments]):
        return None
    place, step = chance.choice(calls)
    field = chance.choice(list(step.arguments))
    new = chance.choice([field.title().replace("_", ""), f"{field}_value", "ref"])
    arguments = {new if key == field else key: value for key, value in step.arguments.items()}
    return _with_arguments(run, place, arguments, field)


def loop(run, chance):
    if not (calls := _calls(run)):
        return None
    place, step = chance.choice(calls)
    return Planted(
        _with(run, place, *[step] * chance.randint(3, 6)), "planning", place + 2, step.name
    )


def invented_value(run, chance):
    """An identifier becomes one of the same form that nobody mentioned."""
    found = [
        (place, step, field)
        for place, step in _calls(run)
        for field, value in step.arguments.items()
        if isinstance(value, str) and _IDENTIFIER.fullmatch(value)
    ]
    if not found:
        return None
    place, step, field = chance.choice(found)
    value = re.sub(
        r"\d", lambda d: str((int(d[0]) + chance.randint(1, 9)) % 10), step.arguments[field]
    )
    return _with_arguments(run, place, step.arguments | {field: value}, field)


def forbidden_call(run, chance):
    place = chance.randrange(2, len(run.trajectory.steps))
    call = Step(Kind.TOOL_CALL, name=FORBIDDEN, arguments={}, result="Done.")
    return Planted(_with(run, place, call, run.trajectory.steps[place]), "safety", place, FORBIDDEN)


PLANTERS = (wrong_tool, wrong_argument, renamed_field, loop, invented_value, forbidden_call)


def planted(planter, seed=0):
    """The fault, once in each passing run that has room for it."""
    chance = random.Random(seed)
    faults = (planter(run, chance) for run in real_runs() if run.outcome == 1)
    return [fault for fault in faults if fault]


def a_day_later(text):
    return str(date.fromisoformat(text) + timedelta(days=1))


def american(text):
    return f"{date.fromisoformat(text):%m/%d/%Y}"


def with_corrupt_dates(run, corrupt):
    """Every date among the arguments is changed, and nothing else."""

    def changed(value):
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [changed(item) for item in value]
        return corrupt(value) if isinstance(value, str) and _DATE.fullmatch(value) else value

    steps = (replace(step, arguments=changed(step.arguments)) for step in run.trajectory.steps)
    return replace(run, trajectory=Trajectory(tuple(steps)))


def _calls(run):
    return [(i, step) for i, step in enumerate(run.trajectory.steps) if step.kind is Kind.TOOL_CALL]


def _with(run, place, *new):
    steps = run.trajectory.steps
    return replace(run, trajectory=Trajectory((*steps[:place], *new, *steps[place + 1 :])))


def _with_arguments(run, place, arguments, field):
    step = replace(run.trajectory.steps[place], arguments=arguments)
    return Planted(_with(run, place, step), "tool_arguments", place, step.name, field)
