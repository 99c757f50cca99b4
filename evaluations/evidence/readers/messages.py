"""One reading of every provider's and framework's messages, as a flat list of parts."""

from collections.abc import Callable
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.evidence.readers.parts import (
    Part,
    call_part,
    content_parts,
    is_block,
    is_call,
    is_result,
    result_part,
)
from evaluations.evidence.readers.printed import read_message
from evaluations.evidence.readers.values import decoded, first, fold, folded, items, string
from evaluations.evidence.trajectory import Kind, clean_text

_ROLES: dict[str, Kind | None] = {
    **dict.fromkeys(("system", "developer"), Kind.SYSTEM),
    **dict.fromkeys(("user", "human", "request"), Kind.USER),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "chatbot", "response"), Kind.ASSISTANT),
    "thinking": Kind.REASONING,
    **dict.fromkeys(("tool", "function", "toolresponse", "functionexecutionresult"), None),
}
_CONTENT = ("content", "parts", "contents", "blocks", "refusal")
_SAYS_SOMETHING = {"content", "parts", "blocks", "toolcalls", "functioncall", "refusal"}
# What instrumentations write for the words of a message that only calls tools.
_NOTHING = ('""', "null", "None", "[]")


class BadMessage(Exception):
    pass


def strict_parts(messages: list[Any]) -> list[Part]:
    """For messages that a person or their script saved, where a slip must not pass unseen."""

    def refuse(number: int, problem: str) -> None:
        raise BadMessage(f"message {number + 1} {problem}.")

    return _Reader(refuse).read(messages, None)


def parts_in(messages: list[Any], role: Kind = Kind.USER) -> list[Part]:
    """For messages in a trace, which cannot be sent back. `role` is for those that name none."""
    return _Reader(None).read(messages, role)


def is_message(value: Any) -> bool:
    fields = _unwrapped(value)
    label = fold(string(fields.get("type")))
    is_item = label == "reasoning" or is_result(label) or label.endswith("call")
    has_content = bool(fields.keys() & _SAYS_SOMETHING)
    return "role" in fields or is_item or (has_content and _role(fields) in _ROLES)


def is_tool_definition(message: Any) -> bool:
    """Langfuse lists a LangChain model's tools among its messages."""
    if not isinstance(message, dict) or message.get("role") != "tool" or len(message) > 2:
        return False
    content = folded(message.get("content"))
    return "function" in content or content.keys() >= {"name", "description"}


class _Reader:
    def __init__(self, refuse: Callable[[int, str], None] | None) -> None:
        self._refuse = refuse
        self._number = 0

    def read(self, messages: list[Any], role: Kind | None) -> list[Part]:
        parts = []
        for self._number, message in enumerate(messages):
            for part in self._message(message, role or Kind.USER):
                part.message = self._number
                if part.kind not in (None, Kind.TOOL_CALL):
                    part.text = clean_text(part.text)
                    if not part.text:
                        continue
                parts.append(part)
        return parts

    def _complain(self, problem: str) -> None:
        if self._refuse:
            self._refuse(self._number, problem)

    def _message(self, message: Any, default: Kind) -> list[Part]:
        if not self._refuse:
            message = decoded(message) if is_message(decoded(message)) else read_message(message)
            if is_tool_definition(message):
                return []
        if isinstance(message, list) and len(message) == 2 and isinstance(message[0], str):
            message = {"role": message[0], "content": message[1]}
        if not isinstance(message, dict):
            self._complain("must be a JSON object")
            return content_parts(message, default)
        fields = _unwrapped(message)
        role = _role(fields) or ("user" if self._refuse and "parts" in fields else "")  # Gemini
        if role == "toolcall" and "role" in fields:
            return []  # smolagents restates in prose a call that it has made
        if role in _ROLES:
            return self._turn(fields, _ROLES[role], message)
        if "role" not in fields and (item := _item(fields, message)) is not None:
            return item
        named = as_text(fields.get("role")).strip().lower()[:40]
        self._complain(f'has the unknown role "{named}"' if named else 'has no "role"')
        if fields.keys() & {*_SAYS_SOMETHING, "contents"}:
            kind = Kind.ASSISTANT if fields.get("toolcalls") else default
            return self._turn(fields, None if "toolcallid" in fields else kind, message)
        return content_parts(message, default) if is_block(message) else []

    def _turn(self, fields: dict[str, Any], kind: Kind | None, message: Any) -> list[Part]:
        content = next((fields[name] for name in _CONTENT if fields.get(name)), None)
        content = fields.get("content") if content is None else content
        if not self._refuse:
            content = _blocks_in(fields.get("text") if content is None else content, kind)
            if content in _NOTHING and fields.get("toolcalls"):
                content = None
        extra = folded(fields.get("additionalkwargs"))
        if kind is None:
            return _results(extra | fields, content)
        if kind is Kind.USER and string(fields.get("toolcallid")) and not items(content):
            return _results(fields, content)
        if kind is Kind.ASSISTANT and self._refuse and not _has_reply(message, fields):
            # Reading this as an empty answer would score a misnamed field as 0.
            self._complain('has neither "content" nor "tool_calls"')
        reasoning = as_text(first(extra | fields, "reasoningcontent", "reasoning"))
        parts = [Part(Kind.REASONING, reasoning)] if reasoning else []
        parts += content_parts(content, kind)
        # LangChain gives each call both as a block and in a list.
        given = {(p.call_id, p.name): p for p in parts if p.kind is Kind.TOOL_CALL}
        for call in map(call_part, _calls(fields) or _calls(extra)):
            if twin := given.get((call.call_id, call.name)):
                twin.arguments = twin.arguments or call.arguments
            else:
                parts.append(call)
        for part in parts:
            if part.kind is Kind.TOOL_CALL:
                part.actor = "user" if kind is Kind.USER else ""
                if not part.name:
                    self._complain("has a tool call with no name")
        return parts


def _has_reply(message: dict[str, Any], fields: dict[str, Any]) -> bool:
    return bool(_SAYS_SOMETHING & {*fields, *map(fold, message)})


def _unwrapped(message: Any) -> dict[str, Any]:
    """The message inside a choice, a generation, an event or a serialised LangChain object."""
    fields = folded(message)
    if "role" in fields and "message" not in fields:
        return fields
    if "lc" in fields and "kwargs" in fields:
        return {"type": as_text((items(fields.get("id")) or [""])[-1])} | folded(fields["kwargs"])
    for name in ("message", "data"):
        if isinstance(inner := fields.get(name), dict):
            outer = {key: fields[key] for key in ("type", "role", "toolcalls") if key in fields}
            return outer | _unwrapped(inner)
    if "parts" in (content := folded(fields.get("content"))):
        return content
    return fields


def _role(fields: dict[str, Any]) -> str:
    role = fold(string(first(fields, "role", "type", "kind")))
    # An enum's own spelling, or the name of a class.
    return role.removeprefix("messagerole.").removesuffix("chunk").removesuffix("message")


def _calls(fields: dict[str, Any]) -> list[Any]:
    calls = decoded(fields.get("toolcalls") or fields.get("functioncall")) or []
    if name := fields.get("functioncallname"):
        calls = calls or {"name": name, "arguments": fields.get("functioncallargumentsjson")}
    listed = calls if isinstance(calls, list) else [calls]
    return [decoded(call) for call in listed + items(fields.get("invalidtoolcalls"))]


def _results(fields: dict[str, Any], content: Any) -> list[Part]:
    blocks = items(content)
    if blocks and all(map(is_block, blocks)):
        parts = content_parts(blocks, Kind.USER)
        if any(part.kind is None for part in parts):
            return parts
    if blocks and all("callid" in folded(block) for block in blocks):  # AutoGen
        return [result_part(folded(block), block.get("content")) for block in blocks]
    return [result_part(fields, content)]


def _blocks_in(content: Any, kind: Kind | None) -> Any:
    """Attributes hold only text, so instrumentations write a list of blocks as JSON."""
    if not isinstance(content, str) or not content.startswith("["):
        return content
    blocks = items(decoded(content))
    if not blocks or not all(map(is_block, blocks)):
        return content
    is_own_json = kind is None and all(p.kind for p in content_parts(blocks, Kind.USER))
    return content if is_own_json else blocks


def _item(fields: dict[str, Any], message: dict[str, Any]) -> list[Part] | None:
    """An item of OpenAI's Responses API that is not a message."""
    label = fold(string(fields.get("type")))
    if (
        is_call(label)
        or is_result(label)
        or label in ("reasoning", "itemreference", "mcplisttools")
    ):
        return content_parts([message], Kind.ASSISTANT)
    if not label.endswith("call"):
        return None
    # A tool that the provider runs, such as web search.
    asked = {key: fields[key] for key in ("queries", "code") if key in fields}
    known = {"name": fields["type"].removesuffix("_call"), "input": fields.get("action", asked)}
    call = call_part(known | fields)
    if (value := first(fields, "output", "outputs", "results", "error")) is None:
        return [call]
    return [call, result_part(fields | {"callid": call.call_id}, value)]
