"""A list of parts as steps: each tool call together with its result."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from evaluations.evidence.readers.parts import Part
from evaluations.evidence.trajectory import Kind, Step

# The actor of text that the agent's own code put before a model.
APPLICATION = "application"


def pair(parts: Sequence[Part]) -> dict[int, int]:
    """The place of the call that each result answers, by the result's place.

    Ids repeat within a run or are missing, so a result answers the earliest open call that fits
    in the latest group of calls, and only then a call from before.
    """
    pairs: dict[int, int] = {}
    unanswered: set[int] = set()
    latest: dict[str, int] = {}
    group: dict[tuple[str, str], deque[int]] = defaultdict(deque)

    def earliest(by: str, value: str) -> int | None:
        waiting = group.get((by, value))
        while waiting and waiting[0] not in unanswered:
            waiting.popleft()
        return waiting[0] if waiting else None

    previous: int | None = None
    for place, part in enumerate(parts):
        if part.kind is Kind.TOOL_CALL:
            if previous is not None and parts[previous].message != part.message:
                is_repeat = part.call_id and ("id", part.call_id) in group
                if is_repeat or previous != place - 1:
                    group.clear()
            for key in (("id", part.call_id), ("name", part.name), ("any", "")):
                group[key].append(place)
            unanswered.add(place)
            latest[part.call_id] = previous = place
        elif part.kind is None:
            if part.call_id:
                fits = [earliest("id", part.call_id), latest.get(part.call_id), earliest("id", "")]
            else:
                fits = [earliest("name", part.name), earliest("any", "")]
            call = next((at for at in fits if at is not None and at in unanswered), None)
            if call is not None:
                pairs[place] = call
                unanswered.remove(call)
    return pairs


def steps_of(parts: Sequence[Part], pairs: dict[int, int]) -> tuple[Step, ...]:
    results = {call: parts[result] for result, call in pairs.items()}
    return tuple(
        step_of(part, results.get(place)) for place, part in enumerate(parts) if place not in pairs
    )


def step_of(part: Part, result: Part | None = None) -> Step:
    if part.kind is None:  # the model saw it, though no call is known to have asked for it
        return Step(Kind.SYSTEM, part.text, actor=APPLICATION, message=part.message)
    if part.kind is not Kind.TOOL_CALL:
        return Step(part.kind, part.text, message=part.message)
    return Step(
        Kind.TOOL_CALL,
        name=part.name,
        arguments=part.arguments,
        result=result.text if result else None,
        is_error=bool(result and result.is_error),
        actor=part.actor,
        message=part.message,
        result_message=result.message if result else None,
    )


def omitted_in(parts: Iterable[Part]) -> tuple[str, ...]:
    return tuple(sorted({what for part in parts for what in part.omitted}))
