"""Messages that a span carries as numbered attributes or as events."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

from evaluations.evidence.readers.values import decoded, first, mapping, objects, string
from evaluations.evidence.spans import Span

_NUMBERED = re.compile(
    r"(llm\.(?:input_messages|output_messages|tools|prompts|completions|request\.functions)"
    r"|gen_ai\.(?:prompt|completion)|retrieval\.documents)\.([0-9]{1,9})(?:\.(.+))?",
    re.DOTALL,
)
# OpenInference names the type of each item in a list before its fields.
_ITEM_NAMES = {"message", "message_content", "tool_call", "document", "tool"}
_MOST_LEVELS = 8
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


class _Branch(dict[Any, Any]):
    """Told apart from an attribute's own value, which must not be written to."""


class Numbered:
    """`gen_ai.prompt.0.role` and its like, as the lists that they spell out."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self._trees: dict[str, _Branch] = defaultdict(_Branch)
        for key, value in attributes.items():
            if found := _path(key):
                name, path = found
                node = self._trees[name]
                for segment in path[:-1]:
                    if not isinstance(child := node.get(segment), _Branch):
                        child = node[segment] = _Branch()
                    node = child
                node.setdefault(path[-1], value)

    def get(self, *names: str) -> list[Any]:
        tree = next((self._trees[name] for name in names if name in self._trees), None)
        return _listed(tree) if tree else []

    @property
    def has_holes(self) -> bool:
        # OpenInference numbers from 1 where there are no instructions to put first.
        return any(max(tree) > len(tree) for tree in self._trees.values())


def is_numbered(key: str) -> bool:
    return _path(key) is not None


def event_messages(span: Span) -> tuple[list[Any], list[Any]]:
    """What was asked and what came back, in the GenAI conventions' older form."""
    events = [(event.name, event.attributes) for event in span.events]
    # Pydantic AI keeps the same events in one attribute.
    listed = objects(decoded(first(span.attributes, "events", "all_messages_events")))
    events += [(string(event.get("event.name")), event) for event in listed]
    asked: list[Any] = []
    replied: list[Any] = []
    for name, attributes in events:
        body = mapping(decoded(first(attributes, "gen_ai.event.content", "body"))) or attributes
        if role := _MESSAGE_EVENT.fullmatch(name):
            call_id = {"tool_call_id": body.get("id")} if role[1] == "tool" else {}
            asked.append({"role": role[1]} | call_id | body)
        elif name == "gen_ai.choice" and not replied:
            message = body.get("message", body.get("content"))
            inner = mapping(decoded(message))
            if not inner.keys() & {"role", "content", "tool_calls"}:
                inner = {"content": message}
            replied.append({"role": "assistant", "tool_calls": body.get("tool_calls")} | inner)
    return asked, replied


@lru_cache(maxsize=2**14)
def _path(key: str) -> tuple[str, tuple[int | str, ...]] | None:
    if not (found := _NUMBERED.fullmatch(key)):
        return None
    path: list[int | str] = [int(found[2])]
    segments = found[3].split(".", _MOST_LEVELS) if found[3] else []
    for place, segment in enumerate(segments, 1):
        if segment.isascii() and segment.isdigit() and len(segment) < 10:
            path.append(int(segment))
        elif not (segment in _ITEM_NAMES and isinstance(path[-1], int) and place < len(segments)):
            path.append(segment)
    return found[1], tuple(path)


def _listed(node: Any) -> Any:
    if not isinstance(node, _Branch):
        return node
    if numbers := [key for key in node if isinstance(key, int)]:
        return [_listed(node[number]) for number in sorted(numbers)]
    return {key: _listed(value) for key, value in node.items()}
