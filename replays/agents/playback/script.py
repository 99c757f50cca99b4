"""A recording, cut into the turns that an agent is asked to play."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, takewhile
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.evidence.readers.conversation import APPLICATION
from evaluations.evidence.trajectory import Kind, Recording, Step

type Message = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Scene:
    """What leads up to one of the agent's turns, and what the agent did in it."""

    start: int
    cue: tuple[Step, ...]
    recorded: tuple[Step, ...]


def cut_into_scenes(steps: Sequence[Step]) -> tuple[list[Scene], tuple[Step, ...]]:
    """The scenes, and whatever the user said after the agent's last turn."""
    # All before the user first speaks is given: the system prompt, memory, a fixed greeting.
    has_user = any(step.kind is Kind.USER for step in steps)
    cue = tuple(takewhile(lambda s: not _is_users(s) if has_user else s.kind is Kind.SYSTEM, steps))
    scenes, position = [], len(cue)
    for by_user, group in groupby(steps[position:], _is_users):
        run = tuple(group)
        if by_user:
            cue += run
        else:
            scenes.append(Scene(position, cue, run))
            cue = ()
        position += len(run)
    return (scenes, cue) if scenes else ([Scene(position, cue, ())], ())


def as_call(step: Step) -> Step | None:
    """A retrieval is played back like a tool that takes a query."""
    if step.kind is Kind.RETRIEVAL:
        arguments, result = {"query": step.text}, as_text(step.documents)
        return Step(
            Kind.TOOL_CALL, name=step.name or "retrieve", arguments=arguments, result=result
        )
    return step if step.kind is Kind.TOOL_CALL else None


def as_messages(steps: Sequence[Step]) -> Iterator[Message]:
    """The steps that the agent could see, in OpenAI chat form."""
    for place, step in enumerate(steps):
        if step.kind is Kind.SYSTEM and step.actor not in ("", APPLICATION):
            continue  # a sub-agent's instructions, which would override the agent's own
        if step.kind in (Kind.SYSTEM, Kind.USER, Kind.ASSISTANT):
            yield {"role": step.kind.value, "content": step.text}
        elif step.actor != "user" and (call := as_call(step)) and call.result is not None:
            call_id = f"call{place:05}"  # some providers want exactly nine letters and digits
            function = {"name": call.name, "arguments": as_text(call.arguments)}
            made = {"id": call_id, "type": "function", "function": function}
            yield {"role": "assistant", "content": None, "tool_calls": [made]}
            yield {"role": "tool", "tool_call_id": call_id, "content": call.result}


def started_at(recording: Recording) -> str | None:
    """The recording's clock, in ISO 8601: as its annex gives it, or from its first span."""
    annex = recording.annex
    try:
        if "started_at" in annex:
            moment = datetime.fromisoformat(annex["started_at"])
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()
        seconds = int(annex["spans"][0]["start_ns"]) // 10**9
        return datetime.fromtimestamp(seconds, UTC).isoformat() if seconds else None
    except LookupError, TypeError, ValueError, OverflowError:
        return None


def _is_users(step: Step) -> bool:
    return step.kind is Kind.USER or step.actor == "user"
