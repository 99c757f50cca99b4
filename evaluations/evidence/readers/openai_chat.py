"""A conversation in OpenAI chat form or another provider's, with or without the reply to it."""

from collections.abc import Iterator
from typing import Any

from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Record
from evaluations.evidence.readers import envelopes
from evaluations.evidence.readers.conversation import omitted_in, pair, steps_of
from evaluations.evidence.readers.messages import BadMessage, is_message, strict_parts
from evaluations.evidence.readers.values import (
    OUTCOME_FIELDS,
    at,
    decoded,
    first,
    items,
    mapping,
    outcome,
    string,
)
from evaluations.evidence.trajectory import Harness, Recording, Trajectory

_REQUESTS = ("request", "responses_create_params", "body", "params")
_READ = ("case", "messages", "contents", "system", "instructions", "tools")


def recognises(record: Record) -> bool:
    fields = record.fields
    request = fields[name] if (name := _request_name(fields)) else fields
    if request.keys() & {"messages", "contents"}:
        return True
    if isinstance(request.get("input"), str) and "case" not in fields:
        return request is not fields or "model" in fields
    is_reply = "choices" in fields or fields.get("object") == "response"
    has_items = any(map(is_message, items(request.get("input"))))
    return is_reply or (has_items and not isinstance(fields.get("output"), str))


def read(record: Record) -> Iterator[Recording]:
    fields = record.fields
    name = _request_name(fields)
    request = fields[name] if name else record.original
    reply = _reply(fields)
    messages = first(fields | request, "messages", "contents", "input")
    if "messages" not in fields and not isinstance(messages, list):
        messages = [{"role": "user", "content": messages}] if messages else []
    messages = decoded(messages)  # a table's cell
    if reply and isinstance(messages, list):
        messages = messages + envelopes.replied(reply)
    instructions = envelopes.system_of(request) or at(reply, "instructions")
    trajectory, omitted = read_conversation(messages, record.place, instructions)
    yield Recording(
        record.identifier("case") if "case" in fields else "",
        trajectory,
        record.place,
        annex=record.others(*_READ, name, *(["input"] if "messages" not in fields else [])),
        harness=Harness(
            model=string(request.get("model") or at(reply, "model")),
            parameters=envelopes.sampling_of(request),
            tools=envelopes.tools_of(request) or envelopes.tools_of(reply),
        ),
        outcome=outcome(first(fields, *OUTCOME_FIELDS)),
        omitted=omitted,
    )


def read_messages(messages: Any, place: Place) -> Trajectory:
    """A conversation that must be text throughout."""
    trajectory, omitted = read_conversation(messages, place)
    if omitted:
        raise BadFile(place, f'has a part of type "{omitted[0]}", and judges read text only.')
    return trajectory


def read_conversation(
    messages: Any, place: Place, instructions: Any = None
) -> tuple[Trajectory, tuple[str, ...]]:
    """The conversation, and the kinds of content in it that are not text."""
    if not isinstance(messages, list):
        raise BadFile(place, "the messages must be a list.")
    try:
        parts = strict_parts(messages)
    except BadMessage as error:
        raise BadFile(place, str(error)) from error
    if instructions:
        opening = envelopes.system_parts(instructions)
        is_repeated = parts and opening and parts[0].text == opening[0].text
        parts = parts if is_repeated else opening + parts
    pairs = pair(parts)
    for at_part, part in enumerate(parts):
        if part.kind is None and at_part not in pairs:
            number = (part.message or 0) + 1
            raise BadFile(
                place, f"message {number} is a tool result that answers no open tool call."
            )
    return Trajectory(steps_of(parts, pairs)), omitted_in(parts)


def _request_name(fields: dict[str, Any]) -> str:
    """The field that holds a provider's request. An operator's own may have the same name."""
    asking = {"messages", "contents", "input"}
    return next((name for name in _REQUESTS if mapping(fields.get(name)).keys() & asking), "")


def _reply(fields: dict[str, Any]) -> dict[str, Any]:
    """A provider's response body, under "response" or among the request's own fields."""
    reply = mapping(fields.get("response"))
    reply = mapping(reply.get("body")) or reply
    if reply.keys() & {"choices", "candidates", "output", "role"}:
        return reply
    if "choices" in fields:
        return {"choices": fields["choices"]}
    is_items = "messages" not in fields and any(map(is_message, items(fields.get("output"))))
    return {"output": fields["output"]} if is_items else {}
