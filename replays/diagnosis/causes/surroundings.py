"""Causes outside the model: what differs from runs that passed, in the tools and the harness."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.evidence.trajectory import Harness, Kind, Recording, Step, Tool
from evaluations.scoring.layers.findings import quoted
from evaluations.scoring.layers.values import is_broken_json, parsed, spelling
from replays.diagnosis.causes.departures import Missing, Needless, Values, WrongValues, values_in
from replays.diagnosis.causes.inquiry import MAX_DEPARTURES, Inquiry
from replays.diagnosis.causes.leads import Lead
from replays.diagnosis.causes.transcript import Spellings, folded, said_in, sentences, spellings

_SHARED_STEPS = 3
_OUTAGE = re.compile(
    r"time[d ]{0,2}out|service (is )?unavailable|temporarily|internal (server )?error"
    r"|rate.?limit|too many requests|connection (refused|reset|error)|bad gateway|traceback"
    r"|(http|status|error|code)\W{0,3}(429|50[0234])\b",
    re.IGNORECASE,
)


def faulty_results(inquiry: Inquiry) -> Iterator[Lead]:
    """Outages that the run never got past, and results that were cut off."""
    calls = inquiry.run.calls
    answered = {call.key: call.place for call in calls if not call.step.is_error}
    for call in calls:
        result = call.step.result or ""
        is_error = call.step.is_error or "error" in result[:20].lower()
        if answered.get(call.key, -1) > call.place:
            continue
        if is_error and _OUTAGE.search(result[:500]):
            yield _of_a_result(
                inquiry, call.place, "tool_failed", 0.86, "failed, and never recovered."
            )
            return
        if inquiry.run.is_whole and is_broken_json(result):
            yield _of_a_result(
                inquiry, call.place, "bad_result", 0.8, "returned JSON that is cut off."
            )
            return


def changed_results(inquiry: Inquiry) -> Iterator[Lead]:
    """The same call, after the same changes of state, was answered otherwise in a passing run."""
    usual: dict[object, list[Step]] = defaultdict(list)
    for recording in inquiry.passing:
        for key, _, step in _keyed(inquiry, recording):
            usual[key].append(step)
    results = {(key, step.result) for key, steps in usual.items() for step in steps}
    differing = (
        (place, step, usual[key][0])
        for key, place, step in _keyed(inquiry, inquiry.recording)
        if key in usual and step.result is not None and (key, step.result) not in results
    )
    at_stake, text = set(_values_at_stake(inquiry)), inquiry.text
    answered = {call.key: call.place for call in inquiry.run.calls if not call.step.is_error}
    for place, step, other in islice(differing, MAX_DEPARTURES):
        now, then = _contents(step), _contents(other)
        is_put_right = answered.get((step.name, spelling(step.arguments)), -1) > place
        if now == then or (step.is_error and is_put_right):
            continue
        gained, lost = _spelt(now - then), _spelt(then - now)
        matters = tuple(name for name in (*gained, *lost) if name in at_stake)
        # A result that only repeats what somebody had said did not bring it in.
        is_an_echo = text.saying(tuple(at_stake & {*gained} - {*lost}), range(place + 1))
        is_poorer = step.is_error > other.is_error or len(now) < len(then)
        # Clocks and generated ids differ between any two runs.
        weight = 0.95 if (matters or is_poorer) and not is_an_echo else 0.45
        how = "answered the same call differently in a passing run."
        code = "tool_failed" if step.is_error else "bad_result"
        yield _of_a_result(inquiry, place, code, weight, how, matters or gained[:20])


def changed_prompt(inquiry: Inquiry) -> Iterator[Lead]:
    if not inquiry.passing or not inquiry.text.prompts:
        return
    now = _instructions(inquiry.recording)
    earlier = [_instructions(recording) for recording in inquiry.passing]
    if not all(earlier) or any(now.keys() == each.keys() for each in earlier):
        return
    added = [line for line in now if line not in earlier[0]]
    removed = [line for line in earlier[0] if line not in now]
    topics = [inquiry.topic(tool) for tool in _tools_at_stake(inquiry)]
    values = _values_at_stake(inquiry)

    def bearing(line: str) -> float:
        words = folded(line)
        return max([any(name in words for name in values), *(t.closeness(line) for t in topics)])

    line = max([*added[:100], *removed[:100]], key=bearing)
    # A line that differs only in its digits is a clock or an id, filled in for each run.
    is_filled_in = {re.sub(r"\d", "", a) for a in added} == {re.sub(r"\d", "", r) for r in removed}
    weight = 0.93 if bearing(line) else 0.3 if is_filled_in else 0.78
    place = now.get(line, inquiry.text.prompts[0])
    summary = f"Since a run that passed, the prompt has {'gained' if line in now else 'lost'}: "
    yield Lead("prompt_changed", inquiry.text.quote(place, (folded(line),)), weight, summary + line)


def changed_tools(inquiry: Inquiry, earlier: Harness) -> Iterator[Lead]:
    now = {tool.name: tool for tool in inquiry.recording.harness.tools}
    at_stake = _tools_at_stake(inquiry)
    first_uses = {call.name: call.place for call in reversed(inquiry.run.calls)}
    for old in earlier.tools if now else ():
        place = first_uses.get(old.name, inquiry.last_act)
        if old.name not in now:
            code, summary = "tool_missing", f"{old.name} is no longer among the agent's tools."
        elif parts := _changed_parts(old, now[old.name]):
            code, summary = "tool_changed", f"The {parts} of {old.name} changed."
        else:
            continue
        weight = 0.92 if old.name in at_stake else 0.7 if old.name in first_uses else 0.25
        yield Lead(code, inquiry.text.quote(place), weight, summary, tool=old.name)


def changed_settings(inquiry: Inquiry, earlier: Harness) -> str:
    """In words. Empty if nothing changed, or if either side did not record it."""
    now = inquiry.recording.harness
    pairs: dict[str, tuple[Any, Any]] = {}
    if earlier.model and now.model:
        pairs["The model"] = earlier.model, now.model
    for name in (
        earlier.parameters | now.parameters if earlier.parameters and now.parameters else ()
    ):
        pairs[name] = earlier.parameters.get(name), now.parameters.get(name)
    changes = (f"{n} was {quoted(a)}, and is {quoted(b)}." for n, (a, b) in pairs.items() if a != b)
    return " ".join(changes)


def fork(inquiry: Inquiry) -> Iterator[Lead]:
    """Where a passing run is word for word the same up to one step, as after playback."""
    steps = inquiry.steps
    for recording in inquiry.passing:
        pairs = list(zip(steps, recording.trajectory.steps, strict=False))
        place = next((place for place, (one, other) in enumerate(pairs) if one != other), 0)
        if place < _SHARED_STEPS or said_in(steps[place]) == said_in(pairs[place][1]):
            continue
        # Two honest trials often open alike. They do not go on to say the same things again.
        later = [one == other for one, other in pairs[place:] if one.kind is Kind.ASSISTANT]
        weight = 0.9 if sum(later) * 3 >= len(later) > 1 else 0.35
        is_the_users = steps[place].kind is Kind.USER or steps[place].actor == "user"
        summary = "Up to here, the run is word for word the same as one that passed."
        code = "user_strayed" if is_the_users else "diverged"
        yield Lead(code, inquiry.text.quote(place), weight, summary)


def _of_a_result(
    inquiry: Inquiry, place: int, code: str, weight: float, how: str, names: Spellings = ()
) -> Lead:
    tool = inquiry.steps[place].name
    quote = inquiry.text.quote(place, names, of_result=True)
    return Lead(code, quote, weight, f"{tool} {how}", tool=tool)


def _keyed(inquiry: Inquiry, recording: Recording) -> Iterator[tuple[object, int, Step]]:
    """The agent's calls, each under a key that also stands for every change before it."""
    state = 0
    for place, step in enumerate(recording.trajectory.steps):
        if step.kind is Kind.TOOL_CALL:
            key = state, step.name, spelling(step.arguments)
            if step.actor != "user":
                yield key, place, step
            if inquiry.run.changes_state(step.name) and not step.is_error:
                state = hash(key)


def _spelt(values: Values) -> Spellings:
    return tuple(name for _, value in islice(values, 500) for name in spellings(value))


def _contents(step: Step) -> Values:
    value = parsed(step.result)
    return values_in((step.result or "").split() if value is None else value)


def _instructions(recording: Recording) -> dict[str, int]:
    steps = enumerate(recording.trajectory.steps)
    return {line: p for p, s in steps if s.kind is Kind.SYSTEM for line in sentences(s.text)}


def _changed_parts(old: Tool, new: Tool) -> str:
    parts = ("description", "parameters", "returns")
    return " and ".join(p for p in parts if as_text(getattr(old, p)) != as_text(getattr(new, p)))


def _tools_at_stake(inquiry: Inquiry) -> set[str]:
    tools = {finding.tool for finding in inquiry.findings[:20] if finding.tool}
    for departure in inquiry.departures:
        match departure:
            case Missing(tool=tool):
                tools.add(tool)
            case Needless(call=call) | WrongValues(call=call):
                tools.add(call.name)
    return tools


def _values_at_stake(inquiry: Inquiry) -> Spellings:
    values: list[Any] = list(inquiry.recording.expected_outputs)
    for departure in inquiry.departures:
        match departure:
            case WrongValues(given=given, wanted=wanted):
                values += [*given, *wanted]
            case Missing(arguments=arguments):
                values += [value for _, value in values_in(arguments)]
    return tuple(name for value in values[:200] for name in spellings(value))
