"""`{"case": ID, "messages": [...]}`, with messages in OpenAI chat form."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Record, as_text, is_too_deep
from evaluations.evidence.trajectory import Kind, Recording, Step, Trajectory, turn

_TURNS = {"system": Kind.SYSTEM, "developer": Kind.SYSTEM, "user": Kind.USER}


class _BadMessage(Exception):
    pass


def recognises(record: Record) -> bool:
    return "messages" in record.fields


def read(record: Record) -> Iterator[Recording]:
    trajectory = read_messages(record.fields["messages"], record.place)
    annex = record.others("case", "messages")
    yield Recording(record.identifier("case"), trajectory, record.place, annex)


def read_messages(messages: Any, place: Place) -> Trajectory:
    if not isinstance(messages, list):
        raise BadFile(place, "the messages must be a list.")
    conversation = _Conversation()
    for number, message in enumerate(messages, 1):
        try:
            conversation.at = number - 1
            conversation.add(_lower_keys(message))
        except _BadMessage as error:
            raise BadFile(place, f"message {number} {error}.") from error
    return Trajectory(tuple(conversation.steps))


def read_arguments(arguments: Any) -> Any:
    """Unwrap JSON that was encoded once or twice. Invalid JSON stays: it may be the fault."""
    value = arguments
    for _ in range(2):
        if isinstance(value, str):
            try:
                value = json.loads(value) if value.strip() else {}
            except (ValueError, RecursionError):
                return arguments
    if is_too_deep(value):
        return arguments
    return {} if value is None else value


class _Conversation:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.at = 0
        # Ids repeat within a run, so a result answers the earliest open call with its id.
        self.open_calls: dict[str, deque[int]] = defaultdict(deque)

    def add(self, message: dict[str, Any]) -> None:
        role = as_text(message.get("role")).strip().lower()
        if role in _TURNS:
            self.steps += turn(_TURNS[role], _text(message.get("content")), self.at)
            self._add_calls(message, "user")
        elif role == "assistant":
            self._add_assistant(message)
        elif role in ("tool", "function"):
            self._add_result(message)
        else:
            raise _BadMessage(f'has the unknown role "{role[:40]}"' if role else 'has no "role"')

    def _add_assistant(self, message: dict[str, Any]) -> None:
        if not message.keys() & {"content", "tool_calls", "function_call", "refusal"}:
            # Reading this as an empty answer would score a misnamed field as 0.
            raise _BadMessage('has neither "content" nor "tool_calls"')
        thought = message.get("reasoning_content") or message.get("reasoning")
        self.steps += turn(Kind.REASONING, as_text(thought), self.at)
        text = _text(message.get("content") or message.get("refusal"))
        self.steps += turn(Kind.ASSISTANT, text, self.at)
        self._add_calls(message, "")

    def _add_calls(self, message: dict[str, Any], actor: str) -> None:
        calls = message.get("tool_calls") or message.get("function_call") or []
        if calls:
            self.open_calls.clear()  # a call still open by now was never answered
        for call in map(_lower_keys, calls if isinstance(calls, list) else [calls]):
            function = _lower_keys(call.get("function", call))
            name = function.get("name")
            if not name or not isinstance(name, str):
                raise _BadMessage("has a tool call with no name")
            self.open_calls[as_text(call.get("id"))].append(len(self.steps))
            arguments = read_arguments(function.get("arguments", function.get("args")))
            self.steps.append(
                Step(Kind.TOOL_CALL, name=name, arguments=arguments, actor=actor, message=self.at)
            )

    def _add_result(self, message: dict[str, Any]) -> None:
        call_id = as_text(message.get("tool_call_id"))
        if call_id:
            waiting = self.open_calls[call_id] or self.open_calls[""]
        else:
            waiting = min(filter(None, self.open_calls.values()), default=deque())
        if not waiting:
            raise _BadMessage("is a tool result that answers no open tool call")
        index = waiting.popleft()
        content = message.get("content")
        result = _text(content) if _is_text_parts(content) else as_text(content)
        is_error = (
            True in (message.get("is_error"), message.get("error"))
            or message.get("status") == "error"
        )
        self.steps[index] = replace(
            self.steps[index], result=result, is_error=is_error, result_message=self.at
        )


def _lower_keys(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _BadMessage("must be a JSON object, as must its tool calls and content parts")
    return {key.lower(): item for key, item in value.items()}


def _is_text_parts(content: Any) -> bool:
    return (
        isinstance(content, list)
        and bool(content)
        and all(isinstance(part, dict) and part.get("type") == "text" for part in content)
    )


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return as_text(content)
    return "\n".join(part if isinstance(part, str) else _part_text(part) for part in content)


def _part_text(part: Any) -> str:
    part = _lower_keys(part)
    for key in ("text", "refusal"):
        if isinstance(text := part.get(key), str):
            return text
    # Dropping it would have judges score something other than what happened.
    kind = as_text(part.get("type"))[:40]
    raise _BadMessage(f'has a part of type "{kind}", and judges read text only')
