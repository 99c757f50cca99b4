"""Finding the messages in a model's request and reply, however a client wrapped them."""

from typing import Any

from evaluations.evidence.files import as_text
from evaluations.evidence.readers.messages import is_message, is_tool_definition, parts_in
from evaluations.evidence.readers.parts import Part, is_block
from evaluations.evidence.readers.tools import tools_in
from evaluations.evidence.readers.values import at, decoded, first, folded, items, mapping, objects
from evaluations.evidence.trajectory import Kind, Tool

_SYSTEM = ("system", "instructions", "systeminstruction", "systeminstructions", "systemprompt")
_ASKED = ("messages", "contents", "input", "newmessage", "prompt", "prompts", "inputs", "message")
_QUESTIONS = ("question", "query", "task", "userinput", "usermessage", "userquery", "userprompt")
_ALTERNATIVES = ("choices", "generations", "candidates", "replies")
_REPLIED = ("output", "outputs", "messages", "message", "response", "result", "completion")
_ANSWERS = ("answer", "finalanswer", "finaloutput", "finalresult", "outputtext")
_SAMPLING = (
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "max_tokens",
    "max_output_tokens",
    "max_completion_tokens",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
    "tool_choice",
    "parallel_tool_calls",
)


def request_parts(request: Any) -> list[Part]:
    request = decoded(request)
    return system_parts(system_of(request)) + parts_in(_asked(request))


def reply_parts(reply: Any) -> list[Part]:
    return parts_in(replied(reply), Kind.ASSISTANT)


def answer_parts(answer: Any) -> list[Part]:
    return parts_in([{"role": "assistant", "content": as_text(answer)}])


def system_parts(instructions: Any) -> list[Part]:
    blocks = decoded(instructions)
    blocks = mapping(blocks).get("parts", blocks)
    if any(map(is_message, items(blocks))):
        parts = parts_in(blocks, Kind.SYSTEM)
    else:
        is_blocks = items(blocks) and all(isinstance(b, str) or is_block(b) for b in blocks)
        parts = parts_in(
            [{"role": "system", "content": blocks if is_blocks else instructions or ""}]
        )
    for part in parts:
        part.message = None
    return parts


def system_of(request: Any) -> Any:
    fields = folded(request)
    # Pydantic AI repeats them in each request among its messages.
    latest = (items(fields.get("messages")) or [None])[-1]
    inner = folded(fields.get("config")) | folded(fields.get("kwargs"))
    return first(inner | fields, *_SYSTEM) or at(latest, "instructions")


def tools_of(request: Any) -> tuple[Tool, ...]:
    if isinstance(request, list):
        return tools_in([message["content"] for message in request if is_tool_definition(message)])
    fields = folded(request)
    fields = folded(first(fields, "config", "toolconfig", "modelrequestparameters")) | fields
    return tools_in(first(fields, "tools", "functions", "functiontools"))


def sampling_of(request: Any) -> dict[str, Any]:
    fields = mapping(at(request, "config")) | mapping(request)
    return {
        name: fields[name] for name in _SAMPLING if fields.get(name) not in (None, [], "[]", "")
    }


def replied(reply: Any) -> list[Any]:
    """Of several alternatives, the first is the one that clients go on with."""
    value = decoded(reply)
    if isinstance(value, list):
        if value and all(isinstance(v, dict) and "index" in v and "message" in v for v in value):
            return value[:1]
        if any(map(is_message, value)):
            return value
        if value and all(map(is_block, value)):
            return [{"role": "assistant", "content": value}]
        if len(value) == 1:
            return replied(value[0])
    elif isinstance(value, dict):
        fields = folded(value)
        for name in _ALTERNATIVES:
            if alternatives := items(fields.get(name)):
                return replied((items(alternatives[0]) or alternatives)[0])
        if is_message(value):
            return [value]
        if calls := fields.get("toolcalls"):
            content = first(fields, "content", "text", "completion")
            return [{"role": "assistant", "content": content, "tool_calls": calls}]
        inner = first(fields, *_ANSWERS, *_REPLIED, "content", "text", "raw")
        if inner is not None:
            return replied(inner)
    return [{"role": "assistant", "content": as_text(reply)}] if value else []


def _asked(request: Any) -> list[Any]:
    value = decoded(request)
    if isinstance(value, list):
        if len(value) == 1 and isinstance(value[0], list) and objects(value[0]):
            return value[0]  # LangChain sends a batch of one conversation
        return value
    if not isinstance(value, dict):
        return [as_text(request)]
    if "role" in value:
        return [value]
    fields = folded(value)
    for name in (*_ASKED, *_QUESTIONS, "inputvalue", "kwargs", "args", "request"):
        if fields.get(name) and (messages := _asked(fields[name])):
            return messages
    return [value] if is_message(value) else []
