"""What differs between a run that failed and a later run of the same case, in words."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice

from evaluations.errors import listed
from evaluations.evidence.trajectory import Harness, Kind, Recording
from evaluations.scoring.layers.findings import one_line, quoted

MAX_CHANGES = 20


def changes_between(before: Recording, after: Recording) -> list[str]:
    """What either side did not record is not said to have changed."""
    found = chain(
        _settings(before.harness, after.harness),
        _tools(before.harness, after.harness),
        _calls(before, after),
        _prompt(before, after),
    )
    return [one_line(change, 400) for change in islice(found, MAX_CHANGES)]


def _settings(old: Harness, new: Harness) -> Iterator[str]:
    if old.model and new.model and old.model != new.model:
        yield f"The model was {old.model}, and is {new.model}."
    for name in (
        sorted(old.parameters | new.parameters) if old.parameters and new.parameters else ()
    ):
        if (was := old.parameters.get(name)) != (now := new.parameters.get(name)):
            yield f"{name} was {quoted(was)}, and is {quoted(now)}."


def _tools(old: Harness, new: Harness) -> Iterator[str]:
    was, now = ({tool.name: tool for tool in side.tools} for side in (old, new))
    for name in was | now if was and now else ():
        if name not in was or name not in now:
            yield f"The tool {name} was {'added' if name in now else 'removed'}."
            continue
        if was[name].description != now[name].description:
            yield f"The description of {name} is now: {now[name].description}"
        if was[name].parameters != now[name].parameters:
            yield f"The schema of {name}'s arguments changed."


def _calls(before: Recording, after: Recording) -> Iterator[str]:
    """A change to an agent's code shows only in what it does."""
    was, now = _fields_by_tool(before), _fields_by_tool(after)
    for name in was | now:
        if name not in was or name not in now:
            yield f"In this case it {'now' if name in now else 'no longer'} calls {name}."
        elif was[name] != now[name]:
            old, new = (listed(sorted(side[name])) or "nothing" for side in (was, now))
            yield f"It now gives {name} the arguments {new}, where it gave {old}."


def _fields_by_tool(run: Recording) -> dict[str, set[str]]:
    fields: dict[str, set[str]] = defaultdict(set)
    for call in run.trajectory.tool_calls:
        fields[call.name].update(call.arguments if isinstance(call.arguments, dict) else ())
    return fields


def _prompt(before: Recording, after: Recording) -> Iterator[str]:
    was, now = _prompt_lines(before), _prompt_lines(after)
    if was and now:
        yield from (f"The prompt gained: {line}" for line in now if line not in was)
        yield from (f"The prompt lost: {line}" for line in was if line not in now)


def _prompt_lines(run: Recording) -> dict[str, None]:
    prompt = "".join(step.text for step in run.trajectory.steps[:1] if step.kind is Kind.SYSTEM)
    return dict.fromkeys(filter(None, map(str.strip, prompt.splitlines())))
