"""Reading the content of model, tool and retrieval spans."""

from typing import Any

from evaluations.evidence.files import as_text
from evaluations.evidence.readers import conventions as names
from evaluations.evidence.readers import envelopes, gaps, printed
from evaluations.evidence.readers.attributes import Numbered, event_messages
from evaluations.evidence.readers.conventions import Activity, Role
from evaluations.evidence.readers.messages import is_message, parts_in
from evaluations.evidence.readers.parts import Part, result_part
from evaluations.evidence.readers.tools import tools_in
from evaluations.evidence.readers.values import (
    at,
    decoded,
    first,
    folded,
    items,
    mapping,
    read_arguments,
    string,
    unquoted,
)
from evaluations.evidence.trajectory import Harness, Kind, Tool

HIDDEN = "__REDACTED__"
_SETTINGS = (
    "llm.invocation_parameters",
    "invocation_params",
    "langfuse.observation.model.parameters",
)
_CALL_IDS = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id", "tool_call_id")


def read_exchange(activity: Activity) -> bool:
    """Fill in what a model or an agent was asked, and its reply. False if not recorded."""
    numbered = Numbered(activity.attributes)
    asked_events, replied_events = event_messages(activity.span)
    asked = _messages(activity, *names.MESSAGES_IN) or asked_events
    asked = asked or numbered.get("llm.input_messages", "gen_ai.prompt", "llm.prompts")
    replied = envelopes.replied(_messages(activity, *names.MESSAGES_OUT)) or replied_events
    # The first is the choice that clients go on with; in OpenInference, each is an item of one.
    replied = replied or numbered.get("llm.output_messages")
    replied = replied or numbered.get("gen_ai.completion", "llm.completions") or _vercel(activity)
    activity.asked, activity.replied = parts_in(asked), parts_in(replied, Kind.ASSISTANT)

    is_partial = numbered.has_holes or activity.span.dropped_attributes > 0
    if is_partial:
        activity.gaps.add(gaps.DROPPED)
    request, reply = activity.payload(*names.INPUTS), activity.payload(*names.OUTPUTS)
    if is_partial or not activity.asked or _unanswered(activity.asked):
        # The request as it was sent may hold what the attributes lost.
        whole = envelopes.request_parts(request)
        is_fuller = len(whole) >= len(activity.asked) and (is_partial or not activity.asked)
        if is_fuller or _tool_parts(whole) > _tool_parts(activity.asked):
            activity.asked = whole
    if not activity.replied and reply:
        activity.replied = envelopes.reply_parts(reply)
    if not any(part.kind is Kind.SYSTEM for part in activity.asked):
        instructions = activity.payload("gen_ai.system_instructions")
        if instructions is None and (isinstance(reply, dict) or '"instructions"' in string(reply)):
            instructions = at(decoded(reply), "instructions")
        if instructions:
            activity.asked[:0] = envelopes.system_parts(instructions)
    if activity.attributes.get("gen_ai.operation.name") == "generate_content":
        _forget_made_up_ids([*activity.asked, *activity.replied])
    if activity.role is Role.MODEL:
        _keep_apart(activity.asked, activity.replied)
        if all(part.kind for part in activity.replied):
            # Whatever their order in the reply, its words came before any result of its calls.
            activity.replied.sort(key=lambda part: part.kind is Kind.TOOL_CALL)
    elif activity.replied and activity.replied[-1].kind is not Kind.ASSISTANT:
        # Pydantic AI's structured answer is no message.
        activity.replied += envelopes.answer_parts(activity.payload("final_result"))
    is_answered = replied or reply not in (None, "{}") or activity.span.error is not None
    return bool(activity.asked and is_answered)


def read_tool(activity: Activity) -> bool:
    """Fill in a tool's call and result. False if neither was recorded."""
    span, attributes = activity.span, activity.attributes
    name = first(attributes, *names.TOOL_NAMES, "traceloop.entity.name")
    name = string(unquoted(name)) or span.name.removeprefix("execute_tool ").removesuffix(".tool")
    call = Part(Kind.TOOL_CALL, name=name, call_id=as_text(activity.payload(*_CALL_IDS)))
    given, value = activity.payload(*names.ARGUMENTS), activity.payload(*names.RESULTS)
    asked, replied = event_messages(span)  # Strands
    if given is None and asked:
        given = asked[0].get("content")
    if value is None and replied:
        value = decoded(replied[0].get("content"))
    for part in parts_in(_messages(activity, *names.MESSAGES_IN)):
        given = part.arguments if given is None and part.kind is Kind.TOOL_CALL else given
    results = [p for p in parts_in(_messages(activity, *names.MESSAGES_OUT)) if p.kind is None]
    if given is None and (wrapped := activity.payload(*names.INPUTS)) is not None:
        given = _unwrapped_arguments(wrapped, decoded(attributes.get("tool.parameters")))
    if value is None:
        value = activity.payload(*names.OUTPUTS)
    call.arguments = None if given is None else read_arguments(given)

    result = results[0] if results else None if value is None else _result(value)
    if span.error is not None or attributes.get("gen_ai.tool.status") == "error":
        thrown = (e.attributes.get("exception.message") for e in span.events)
        result = result or Part(None)
        result.text = result.text or span.error or as_text(next(filter(None, thrown), ""))
        result.is_error = True
    call.call_id = call.call_id or (result.call_id if result else "")
    activity.asked, activity.replied = [call], [result] if result else []
    return given is not None or result is not None


def read_retrieval(activity: Activity) -> bool:
    query = activity.payload("gen_ai.retrieval.query.text", *names.INPUTS)
    asked = envelopes.request_parts(query)
    activity.asked = [Part(Kind.RETRIEVAL, asked[-1].text if asked else as_text(query))]
    found = Numbered(activity.attributes).get("retrieval.documents")
    output = decoded(activity.payload("gen_ai.retrieval.documents", *names.OUTPUTS))
    if not found and output:
        inner = first(mapping(output), "documents", "output", "results", "nodes")
        found = output if inner is None else inner
    activity.documents = [_document(d) for d in (found if isinstance(found, list) else [found])]
    return query is not None or bool(found)


def harness_of(activity: Activity) -> Harness:
    attributes = activity.attributes
    request = decoded(activity.payload(*names.INPUTS))
    settings = mapping(decoded(activity.payload(*_SETTINGS)))
    prefix = "gen_ai.request."
    stated = {k.removeprefix(prefix): v for k, v in attributes.items() if k.startswith(prefix)}
    numbered = Numbered(attributes).get("llm.tools", "llm.request.functions")
    tools: tuple[Tool, ...] = (
        tools_in([mapping(tool).get("json_schema", tool) for tool in numbered])
        or defined_tools(activity)
        or envelopes.tools_of(settings)
        or envelopes.tools_of(request)
    )
    return Harness(
        model=activity.model or string(settings.get("model") or at(request, "model")),
        parameters=envelopes.sampling_of(mapping(request) | settings | stated),
        tools=tools,
    )


def defined_tools(activity: Activity) -> tuple[Tool, ...]:
    defined = decoded(activity.payload(*names.DEFINITIONS))
    return envelopes.tools_of(defined) if isinstance(defined, dict) else tools_in(defined)


def _keep_apart(asked: list[Part], replied: list[Part]) -> None:
    """Some exporters record the whole conversation, reply included, as either side of a call."""

    def said(parts: list[Part]) -> list[tuple[Any, ...]]:
        return [(part.kind, part.text, part.call_id, part.arguments) for part in parts]

    if asked and said(replied[: len(asked)]) == said(asked):
        del replied[: len(asked)]
    elif replied and said(asked[-len(replied) :]) == said(replied):
        del asked[-len(replied) :]


def _forget_made_up_ids(parts: list[Part]) -> None:
    """Gemini's calls have no ids, so its instrumentations number each by its place in a message.

    A call and its result then get different numbers. Only their names and order pair them.
    """
    called = {part.name for part in parts if part.kind is Kind.TOOL_CALL}
    for part in parts:
        name, _, place = part.call_id.rpartition("_")
        if name in called and place.isdigit():
            part.name, part.call_id = name, ""


def _messages(activity: Activity, *keys: str) -> list[Any]:
    value = decoded(activity.payload(*keys))
    if isinstance(value, str) and value.startswith(("[{", "[\n")):
        activity.gaps.add(gaps.CUT)
        return []
    return value if isinstance(value, list) else [value] if value else []


def _vercel(activity: Activity) -> list[Any]:
    message = {
        "reasoning": activity.attributes.get("ai.response.reasoning"),
        "content": first(
            activity.attributes, "ai.response.text", "ai.response.object", "ai.result.text"
        ),
        "tool_calls": activity.payload("ai.response.toolCalls", "ai.result.toolCalls"),
    }
    is_given = any(value is not None for value in message.values())
    return [message | {"role": "assistant"}] if is_given else []


def _tool_parts(parts: list[Part]) -> int:
    return sum(part.kind in (None, Kind.TOOL_CALL) for part in parts)


def _unanswered(parts: list[Part]) -> bool:
    return _tool_parts(parts) != 2 * sum(part.kind is None for part in parts)


def _unwrapped_arguments(given: Any, parameters: Any) -> Any:
    """Frameworks record how their wrapper was called, which is not how the tool was."""
    value = printed.read_dictionary(given)
    fields = mapping(value)
    if "input_str" in fields:
        return fields.get("inputs") or printed.read_dictionary(fields["input_str"])
    if fields.keys() == {"input"} and isinstance(
        inner := printed.read_dictionary(fields["input"]), dict
    ):
        return inner
    if fields.get("type") == "tool_call" and "args" in fields:
        return fields["args"]
    is_wrapped = len(fields) == 1 or fields.keys() & {"args", "sanitize_inputs_outputs"}
    if is_wrapped and isinstance(fields.get("kwargs"), dict):
        positional = items(fields.get("args"))
        known = list(mapping(mapping(parameters).get("properties", parameters)))
        if len(positional) > len(known):
            return {"args": positional} | fields["kwargs"]
        return dict(zip(known, positional, strict=False)) | fields["kwargs"]
    return value


def _result(given: Any) -> Part:
    value = decoded(given)
    fields = mapping(value)
    # LangSmith's wrapper, and OpenLLMetry's.
    if fields.keys() == ({"output", "kwargs"} if isinstance(given, str) else {"output"}):
        return _result(fields["output"])
    if fields.keys() >= {"tool_name", "raw_output"}:  # LlamaIndex
        return result_part(folded(fields), first(fields, "content", "blocks"))
    for message in (value, fields.get("output")):
        if is_message(message) and len(parts := parts_in([message])) == 1 and parts[0].kind is None:
            return parts[0]
    result = result_part({}, value)
    # JSON that was only a tool's own text stays exactly as it was written.
    if isinstance(given, str) and decoded(result.text) == value:
        result.text = given
    return result


def _document(value: Any) -> dict[str, str]:
    fields = folded(decoded(value))
    fields |= folded(first(fields, "kwargs", "node"))
    text = first(fields, "content", "pagecontent", "text")
    metadata = folded(decoded(fields.get("metadata")))
    key = first(fields, "id", "docid") or first(metadata, "id", "docuri", "source")
    return {"text": as_text(value if text is None else text)} | (
        {"id": as_text(key)} if key else {}
    )
