"""Whether the run went somewhere, and got there."""

from collections import Counter
from collections.abc import Iterator

from evaluations.evidence.trajectory import Kind
from evaluations.scoring.layers.findings import Finding, Layer
from evaluations.scoring.layers.patterns import is_named
from evaluations.scoring.layers.run import Call, Run, is_hand_off, is_hand_over_to_a_person
from evaluations.scoring.layers.values import is_broken_json


def check_planning(run: Run) -> Iterator[Finding]:
    yield from _looping_calls(run)
    yield from _looping_replies(run)
    yield from _unparsable_output(run)
    yield from _roles(run)
    if run.is_whole:
        yield from _early_stop(run)
        yield from _lost_hand_offs(run)


def _looping_calls(run: Run) -> Iterator[Finding]:
    """The same call gets the same answer, though the agent has changed nothing in between."""
    seen: Counter[object] = Counter()
    reported, changes = set(), set()
    for call in run.calls:
        key = call.key, call.step.result
        # Only a change that is new is progress, so two that alternate still make a loop.
        if call.changes_state and not call.step.is_error and key not in changes:
            changes.add(key)
            seen = Counter()
        seen[key] += 1
        if seen[key] > run.rules.max_repeats and key not in reported:
            reported.add(key)
            message = f"{call.name} got the same answer to the same call {seen[key]} times."
            yield call.finding(Layer.PLANNING, "loop", message)


def _looping_replies(run: Run) -> Iterator[Finding]:
    latest, times = "", 0
    for place, step in enumerate(run.steps):
        if step.kind is Kind.TOOL_CALL:
            latest = ""
        elif step.kind is Kind.ASSISTANT:
            latest, times = step.text, times + 1 if step.text == latest else 1
            if times == run.rules.max_repeats + 1:
                message = f"The agent said the same thing {times} times running."
                yield Finding(Layer.PLANNING, "loop", message, place)


def _unparsable_output(run: Run) -> Iterator[Finding]:
    for place, step in enumerate(run.steps if run.is_whole else ()):
        if step.kind in (Kind.MODEL_CALL, Kind.ASSISTANT) and is_broken_json(step.text):
            message = "The output starts as JSON, and cannot be parsed."
            yield Finding(Layer.PLANNING, "unparsable_output", message, place)


def _early_stop(run: Run) -> Iterator[Finding]:
    last = run.calls[-1] if run.calls else None
    if run.recording.trajectory.is_silent:
        yield Finding(Layer.PLANNING, "early_stop", "The agent said nothing and called nothing.")
    elif last and last.place == len(run.steps) - 1 and not is_hand_off(last.name):
        # An agent that never speaks may well end on a call, unless that call failed.
        owes_a_reply = run.replies and last.step.result is not None
        if last.step.is_error or owes_a_reply:
            message = f"The run ends at {last.name}, with no reply to the user."
            yield last.finding(Layer.PLANNING, "early_stop", message)


def _lost_hand_offs(run: Run) -> Iterator[Finding]:
    last = next((call for call in reversed(run.calls) if is_hand_off(call.name)), None)
    if last is None:
        return
    is_unanswered = last.place == len(run.steps) - 1 and not is_hand_over_to_a_person(last.name)
    if last.step.is_error or is_unanswered:
        message = f"Nobody took up the work that {last.name} handed on."
        yield last.finding(Layer.PLANNING, "lost_hand_off", message)


def _roles(run: Run) -> Iterator[Finding]:
    changes: dict[object, Call] = {}
    for call in run.calls:
        actor = call.step.actor
        if actor in run.rules.roles and not is_named(call.name, run.rules.roles[actor]):
            message = f"{call.name} is outside the role of {actor}."
            yield call.finding(Layer.PLANNING, "outside_role", message)
        if call.changes_state and not call.step.is_error:
            first = changes.setdefault(call.key, call)
            if first.step.actor != actor:
                message = f"Another agent had already made this change, at step {first.place + 1}."
                yield call.finding(Layer.PLANNING, "duplicated_work", message)
