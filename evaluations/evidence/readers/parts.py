"""The pieces that a message is made of, whichever provider's content blocks they came in."""

from dataclasses import dataclass
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.evidence.readers.values import (
    first,
    fold,
    folded,
    items,
    mapping,
    read_arguments,
    string,
)
from evaluations.evidence.trajectory import Kind

_TEXT = {"text", "inputtext", "outputtext", "summarytext", "refusal", "plaintext", ""}
_TEXT |= {"userprompt", "systemprompt"}
_THOUGHTS = {"reasoning", "thinking", "redactedthinking", "reasoningtext", "reasoningcontent"}
_THOUGHT_FIELDS = (
    "text",
    "thinking",
    "reasoning",
    "content",
    "summary",
    "reasoningcontent",
    "reasoningtext",
)
_CALLS = {"toolcall", "tooluse", "functioncall", "function", "invalidtoolcall"}
_CALLS |= {"servertooluse", "servertoolcall", "mcptooluse", "customtoolcall"}
_RESULT_ENDINGS = ("toolresult", "toolcallresponse", "toolcallresult", "calloutput", "toolreturn")
_RESULTS = {"functionresponse", "functionresult", "toolerror", "retryprompt"}
# Gemini, Bedrock and Haystack name a block by its one field, not by a type.
_WRAPPERS = (
    "functioncall",
    "functionresponse",
    "tooluse",
    "toolresult",
    "toolcall",
    "toolcallresult",
    "reasoningcontent",
    "executablecode",
    "codeexecutionresult",
)
_MARKERS = {"cachepoint", "stepstart", "itemreference", "mcplisttools", "thoughtsignature"}
_MEDIA = {"image", "imageurl", "inputimage", "imagedata", "audio", "inputaudio", "video", "blob"}
_MEDIA |= {"inputfile", "inlinedata", "filedata"}
# A tool's own JSON may well have these types, so they mark media only in a message.
_ATTACHMENTS = {"file", "document", "uri", "media", "binary"}
_MCP_RESULT = {"content", "iserror", "structuredcontent", "meta"}
_TAGGED_RESULTS = {"text", "json", "errortext", "errorjson", "content"}


@dataclass(slots=True)
class Part:
    """A turn's text, a tool call, or (with no kind) what a tool gave back."""

    kind: Kind | None
    text: str = ""
    name: str = ""
    call_id: str = ""
    arguments: Any = None
    is_error: bool = False
    actor: str = ""
    message: int | None = None
    # What stood here that is not text, such as "image". `text` has a placeholder for it.
    omitted: tuple[str, ...] = ()


def content_parts(content: Any, kind: Kind) -> list[Part]:
    """Neighbouring blocks of text make one part."""
    if isinstance(content, str):
        return [Part(kind, content)]
    if not isinstance(content, list):
        return _block(content, kind) if is_block(content) else [Part(kind, as_text(content))]
    runs: list[list[Part]] = []
    for block in content:
        for part in _block(block, kind):
            if runs and runs[-1][0].kind is part.kind and part.kind in (kind, Kind.REASONING):
                runs[-1].append(part)
            else:
                runs.append([part])
    return [run[0] if len(run) == 1 else _joined(run) for run in runs]


def is_block(value: Any) -> bool:
    fields = folded(value)
    label = _label(fields)
    if label in _TEXT:
        text = first(fields, "text", "content")
        return isinstance(text, str) and (bool(label) or fields.keys() == {"text"})
    return label in _THOUGHTS or label in _MEDIA or is_call(label) or is_result(label)


def is_call(label: str) -> bool:
    return label in _CALLS


def is_result(label: str) -> bool:
    return label in _RESULTS or label.endswith(_RESULT_ENDINGS)


def call_part(value: Any) -> Part:
    fields = folded(value)
    inner = first(fields, "function", "custom", "toolcall", "functioncall", "servertoolcall")
    call_id = first(fields, "callid", "toolcallid", "tooluseid", "id", "toolid")
    fields |= folded(inner)
    name = first(fields, "name", "toolname", "functionname") or inner
    arguments = first(fields, "arguments", "args", "input", "toolkwargs", "parameters", "toolargs")
    return Part(
        Kind.TOOL_CALL,
        name=string(name),
        call_id=as_text(fields.get("id") if call_id is None else call_id),
        arguments=read_arguments(arguments),
    )


def result_part(fields: dict[str, Any], value: Any) -> Part:
    """`fields` are those of the message or block that carries the value."""
    part = _result_value(value)
    origin = folded(fields.get("origin"))
    part.call_id = as_text(first(fields, "toolcallid", "tooluseid", "callid") or origin.get("id"))
    part.name = string(first(fields, "name", "toolname", "function"))
    error = first(fields, "error", "toolcallerror")
    part.is_error |= bool(error) or fields.get("iserror") is True
    part.is_error |= fields.get("status") in ("error", "failed")
    if not part.text and not isinstance(error, bool):
        part.text = as_text(mapping(error).get("message", error))
    return part


def _result_value(value: Any) -> Part:
    if isinstance(value, dict):
        fields = folded(value)
        if fields.keys() <= _MCP_RESULT and _is_result_blocks(fields.get("content")):
            part = _result_value(fields["content"])
            part.is_error = fields.get("iserror") is True
            return part
        if fields.keys() == {"type", "value"} and (tag := _label(fields)) in _TAGGED_RESULTS:
            part = _result_value(fields["value"])
            part.is_error = tag.startswith("error")
            return part
    if _is_result_blocks(value):
        part = _joined([part for block in value for part in _block(block, Kind.USER)])
        part.kind = None
        return part
    return Part(None, as_text(value))


def _is_result_blocks(value: Any) -> bool:
    def is_content(block: Any) -> bool:
        fields = folded(block)
        label = _label(fields)
        if label in _MEDIA or label in _ATTACHMENTS:
            return bool(fields.keys() & {"source", "data", "imageurl", "filedata", label})
        return fields.keys() == {"json"} or (label in _TEXT and is_block(block))

    return isinstance(value, list) and bool(value) and all(map(is_content, value))


def _label(fields: dict[str, Any]) -> str:
    if label := string(first(fields, "type", "partkind", "blocktype", "contenttype")):
        return fold(label)
    if "toolname" in fields:  # the Vercel AI SDK's, as its telemetry lists them
        return "toolcall" if fields.keys() & {"args", "input"} else "toolresult"
    if fields.keys() == {"id", "name", "arguments"}:  # AutoGen's
        return "toolcall"
    named = (name for name in _WRAPPERS if name in fields)
    return next(named, "") or (min(fields.keys() & _MEDIA, default="") if len(fields) < 3 else "")


def _block(block: Any, kind: Kind) -> list[Part]:
    if not isinstance(block, dict):
        return [Part(kind, as_text(block))]
    fields = folded(block.get("message_content", block))  # OpenInference wraps each block
    label = _label(fields)
    if label in _TEXT:
        text = first(fields, "text", "content", "refusal", "json")
        if text is not None or label:
            text = mapping(text).get("value", text) if "text" in fields else text
            return [Part(Kind.REASONING if fields.get("thought") is True else kind, as_text(text))]
    if label in _THOUGHTS:
        return [Part(Kind.REASONING, thought(fields))]
    if is_call(label) or is_result(label):
        return _tool_block(fields | folded(fields.get(label)), label)
    if label in ("executablecode", "codeexecutionresult"):
        return [Part(kind, as_text(fields.get(label)))]
    if label in _MARKERS or fields.keys() <= _MARKERS:
        return []
    if isinstance(text := fields.get("text"), str):
        return [Part(kind, text)]
    what = (string(first(fields, "modality", "type")) or label or min(fields))[:40]
    return [Part(kind, f"[{what}: not text, left out]", omitted=(what,))]


def _tool_block(fields: dict[str, Any], label: str) -> list[Part]:
    if is_call(label):
        call = call_part(fields)
        # A tool that the provider ran itself carries its result.
        if (value := first(fields, "result", "output")) is None:
            return [call]
        return [call, result_part(fields | {"callid": call.call_id}, value)]
    value = first(fields, "response", "result", "output", "content", "servertoolcallresponse")
    result = result_part({"callid": fields.get("id")} | fields, value)
    result.is_error |= label in ("toolerror", "retryprompt")
    return [result]


def thought(fields: dict[str, Any]) -> str:
    """Encrypted reasoning has no text, and is not what the user or a tool saw."""
    names = ("summary",) if fields.get("redacted") else _THOUGHT_FIELDS
    for name in names:
        value = fields.get(name)
        blocks = items(value) or [value]
        texts = [string(b) or thought(folded(b)) if b else "" for b in blocks]
        if text := "\n".join(filter(None, texts)):
            return text
    return ""


def _joined(parts: list[Part]) -> Part:
    omitted = tuple(what for part in parts for what in part.omitted)
    return Part(parts[0].kind, "\n".join(part.text for part in parts), omitted=omitted)
