"""One conversation, and the spans that different frameworks would send for it."""

import json
from itertools import count

from evaluations.errors import Place
from evaluations.evidence.readers.spans import read_trace
from evaluations.evidence.spans import Span, SpanEvent
from evaluations.evidence.trajectory import Kind, Step

TRACE = "ab" * 16
RULES, QUESTION, ANSWER = "Be brief.", "Is it warm in Oslo and Rome?", "Only in Rome."
CALLS = [("c1", {"city": "Oslo"}, "4 C"), ("c2", {"city": "Rome"}, "24 C")]
STEPS = (
    Step(Kind.SYSTEM, RULES),
    Step(Kind.USER, QUESTION),
    *(Step(Kind.TOOL_CALL, name="weather", arguments=a, result=r) for _, a, r in CALLS),
    Step(Kind.ASSISTANT, ANSWER),
)
HELLO = [{"role": "user", "content": "Hello"}]
_ids = count(1)


def span(start, end, attributes, *, parent=None, name="span", events=(), trace=TRACE, **others):
    return Span(
        parent.trace_id if parent else trace,
        f"{next(_ids):016x}",
        parent.span_id if parent else "",
        name,
        start,
        end,
        attributes,
        events=[SpanEvent(name, 0, fields) for name, fields in events],
        **others,
    )


def read(spans):
    return read_trace(spans, Place("trace"))


def outline(spans):
    steps = read(spans).trajectory.steps
    return [(s.kind.value, s.actor, s.name or s.text) for s in steps]


def results(spans):
    return [(s.arguments, s.result, s.is_error) for s in read(spans).trajectory.tool_calls]


def said(role, text):
    return {"role": role, "content": text}


def calling(*calls):
    listed = [
        {"id": key, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for key, name, given in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def answered(key, text):
    return {"role": "tool", "tool_call_id": key, "content": text}


def chat(start, asked, reply, extra=None, **options):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(asked),
        "gen_ai.output.messages": json.dumps([reply]),
    }
    return span(start, start + 1, attributes | (extra or {}), **options)


def tool(start, name, arguments, result, key=None, end=None, **options):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": key,
        "gen_ai.tool.call.arguments": None if arguments is None else json.dumps(arguments),
        "gen_ai.tool.call.result": result,
    }
    given = {name: value for name, value in attributes.items() if value is not None}
    return span(start, end or start + 1, given, **options)


def _with(opening, call, results, answer):
    """A model's two requests and replies, from the dialect's spelling of each message."""
    return [(2, opening, call), (8, [*opening, call, *results], answer)]


OPENAI = _with(
    [said("system", RULES), said("user", QUESTION)],
    calling(*((key, "weather", arguments) for key, arguments, _ in CALLS)),
    [answered(key, result) for key, _, result in CALLS],
    said("assistant", ANSWER),
)


def _flat(prefix, value):
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in pairs for k, v in _flat(f"{prefix}.{key}", item).items()}
    return {} if value is None else {prefix: value}


def gen_ai():
    def message(role, *parts):
        return {"role": role, "parts": list(parts)}

    calls = [{"type": "tool_call", "id": k, "name": "weather", "arguments": a} for k, a, _ in CALLS]
    exchanges = _with(
        [message("user", {"type": "text", "content": QUESTION})],
        message("assistant", *calls),
        [
            message("tool", {"type": "tool_call_response", "id": k, "response": r})
            for k, _, r in CALLS
        ],
        message("assistant", {"type": "text", "content": ANSWER}),
    )
    rules = {"gen_ai.system_instructions": [{"type": "text", "content": RULES}]}
    root = span(1, 10, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "forecaster"})
    return [
        root,
        *(chat(at, asked, reply, rules, parent=root) for at, asked, reply in exchanges),
        *(tool(4, "weather", a, r, key, parent=root) for key, a, r in CALLS),
    ]


def openllmetry():
    def message(fields):
        calls = [{"id": call["id"]} | call["function"] for call in fields.get("tool_calls", [])]
        return fields | {"tool_calls": calls}

    def tool_span(arguments, result):
        entity = {
            "name": "weather",
            "input": json.dumps({"args": [], "kwargs": arguments}),
            "output": json.dumps(result),
        }
        return span(4, 5, {"traceloop.span.kind": "tool"} | _flat("traceloop.entity", entity))

    models = [
        {"llm.request.type": "chat"}
        | _flat("gen_ai.prompt", [*map(message, asked)])
        | _flat("gen_ai.completion", [message(reply)])
        for _, asked, reply in OPENAI
    ]
    return [span(2, 3, models[0]), *(tool_span(a, r) for _, a, r in CALLS), span(8, 9, models[1])]


def openinference():
    def message(fields):
        calls = [{"tool_call": call} for call in fields.get("tool_calls", [])]
        return {"message": fields | {"tool_calls": calls}}

    def tool_span(arguments, result):
        attributes = {
            "openinference.span.kind": "TOOL",
            "tool.name": "weather",
            "tool.parameters": '{"city": {"type": "string"}}',
            "input.value": repr(arguments),
            "output.value": result,
        }
        return span(4, 5, attributes)

    models = [
        {"openinference.span.kind": "LLM"}
        | _flat("llm.input_messages", [*map(message, asked)])
        | _flat("llm.output_messages", [message(reply)])
        for _, asked, reply in OPENAI
    ]
    return [span(2, 3, models[0]), *(tool_span(a, r) for _, a, r in CALLS), span(8, 9, models[1])]


def events():
    def event(name, body):
        return name, {"gen_ai.event.content": json.dumps(body)}

    def asking(fields):
        body = {"id" if k == "tool_call_id" else k: v for k, v in fields.items() if k != "role"}
        return event(f"gen_ai.{fields['role']}.message", body)

    return [
        span(
            at,
            at + 1,
            {"gen_ai.operation.name": "chat"},
            events=[*map(asking, asked), event("gen_ai.choice", {"index": 0, "message": reply})],
        )
        for at, asked, reply in OPENAI
    ]


def bedrock_blocks():
    uses = [{"toolUse": {"toolUseId": k, "name": "weather", "input": a}} for k, a, _ in CALLS]
    results = [{"toolResult": {"toolUseId": k, "content": [{"text": r}]}} for k, _, r in CALLS]
    exchanges = _with(
        [("system", [{"text": RULES}]), ("user", [{"text": QUESTION}])],
        ("assistant", uses),
        [("tool", results)],
        ("assistant", [{"text": ANSWER}]),
    )
    return [
        span(
            at,
            at + 1,
            {"gen_ai.operation.name": "chat"},
            events=[
                *((f"gen_ai.{role}.message", {"content": json.dumps(b)}) for role, b in asked),
                ("gen_ai.choice", {"message": json.dumps(reply[1])}),
            ],
        )
        for at, asked, reply in exchanges
    ]


def vercel():
    calls = [{"toolCallId": k, "toolName": "weather", "input": a} for k, a, _ in CALLS]
    results = [
        {"type": "tool-result", "toolCallId": key, "output": {"type": "text", "value": result}}
        for key, _, result in CALLS
    ]
    opening = [said("system", RULES), said("user", [{"type": "text", "text": QUESTION}])]
    made = said("assistant", [call | {"type": "tool-call"} for call in calls])
    prompt = json.dumps({"system": RULES, "prompt": QUESTION})
    whole = {"ai.operationId": "ai.generateText", "ai.prompt": prompt, "ai.response.text": ANSWER}
    root = span(1, 10, whole)

    def model(at, asked, reply):
        named = {"ai.operationId": "ai.generateText.doGenerate"}
        return span(
            at, at + 1, named | {"ai.prompt.messages": json.dumps(asked)} | reply, parent=root
        )

    def run(key, arguments, result):
        call = {
            "name": "weather",
            "id": key,
            "args": json.dumps(arguments),
            "result": json.dumps(result),
        }
        return span(
            4, 5, {"ai.operationId": "ai.toolCall"} | _flat("ai.toolCall", call), parent=root
        )

    return [
        root,
        model(2, opening, {"ai.response.toolCalls": json.dumps(calls)}),
        *(run(*call) for call in CALLS),
        model(8, [*opening, made, said("tool", results)], {"ai.response.text": ANSWER}),
    ]


def _raw(exchanges, request, reply):
    return [
        span(
            at,
            at + 1,
            {
                "mlflow.spanType": '"CHAT_MODEL"',
                "mlflow.spanInputs": json.dumps(request(asked)),
                "mlflow.spanOutputs": json.dumps(reply(replied)),
            },
        )
        for at, asked, replied in exchanges
    ]


def gemini():
    def content(role, *parts):
        return {"role": role, "parts": list(parts)}

    results = [{"functionResponse": {"name": "weather", "response": r}} for _, _, r in CALLS]
    exchanges = _with(
        [content("user", {"text": QUESTION})],
        content("model", *({"functionCall": {"name": "weather", "args": a}} for _, a, _ in CALLS)),
        [content("user", *results)],
        content("model", {"text": ANSWER}),
    )
    return _raw(
        exchanges,
        lambda asked: {"contents": asked, "systemInstruction": {"parts": [{"text": RULES}]}},
        lambda reply: {"candidates": [{"content": reply}]},
    )


def anthropic():
    uses = [{"type": "tool_use", "id": k, "name": "weather", "input": a} for k, a, _ in CALLS]
    results = [{"type": "tool_result", "tool_use_id": k, "content": r} for k, _, r in CALLS]
    exchanges = _with(
        [said("user", QUESTION)],
        said("assistant", uses),
        [said("user", results[::-1])],
        said("assistant", [{"type": "text", "text": ANSWER}]),
    )
    return _raw(
        exchanges,
        lambda asked: {"system": [{"type": "text", "text": RULES}], "messages": asked},
        lambda reply: reply | {"type": "message"},
    )


def responses_by_reference():
    """With `previous_response_id`, each request holds only what is new."""
    calls = [
        {"type": "function_call", "call_id": key, "name": "weather", "arguments": json.dumps(a)}
        for key, a, _ in CALLS
    ]
    results = [{"type": "function_call_output", "call_id": k, "output": r} for k, _, r in CALLS]
    answer = said("assistant", [{"type": "output_text", "text": ANSWER}]) | {"type": "message"}
    return _raw(
        [(2, QUESTION, [{"type": "reasoning", "summary": []}, *calls]), (8, results, [answer])],
        lambda asked: {"instructions": RULES, "input": asked},
        lambda output: {"object": "response", "output": output},
    )


def langchain_state():
    """No model call is recorded: only the graph's state, and its tools."""
    calls = [{"id": key, "name": "weather", "args": arguments} for key, arguments, _ in CALLS]
    state = [
        {"type": "system", "content": RULES},
        {"type": "human", "content": QUESTION},
        {"type": "ai", "content": "", "tool_calls": calls},
        *({"type": "tool", "tool_call_id": key, "content": result} for key, _, result in CALLS),
        {"lc": 1, "id": ["langchain", "AIMessage"], "kwargs": {"content": ANSWER}},
    ]
    attributes = {
        "openinference.span.kind": "CHAIN",
        "input.value": json.dumps({"messages": [["user", QUESTION]]}),
        "output.value": json.dumps({"messages": state}),
    }
    root = span(1, 10, attributes)
    return [root, *(tool(4, "weather", a, r, parent=root) for _, a, r in CALLS)]


def reply_among_the_messages():
    """MLflow's older chat attribute holds the reply too."""
    spans = _raw(OPENAI, lambda asked: {"messages": asked}, lambda r: {"choices": [{"message": r}]})
    for one, (_, asked, reply) in zip(spans, OPENAI, strict=True):
        one.attributes["mlflow.chat.messages"] = json.dumps([*asked, reply])
    return spans


def request_in_the_reply():
    exchanges = [(at, asked, [*asked, reply]) for at, asked, reply in OPENAI]
    return _raw(exchanges, lambda asked: asked, lambda whole: {"messages": whole})


def vercel_in_langfuse():
    """The reply is a bare list of calls, with or without their type."""
    calls = [{"toolCallId": key, "toolName": "weather", "args": a} for key, a, _ in CALLS]
    calls[0]["type"] = "tool-call"
    first, second = (asked for _, asked, _ in OPENAI)
    return _raw([(2, first, calls), (8, second, ANSWER)], list, lambda r: r)


def instrumented_twice():
    """A framework's span around its client's, and an MCP client's span inside a tool's."""
    outer = [chat(at, asked, reply) for at, asked, reply in OPENAI]
    inner = [chat(*exchange, parent=o) for exchange, o in zip(OPENAI, outer, strict=True)]
    beside = [chat(*exchange) for exchange in OPENAI]
    tools = [tool(4, "weather", None, None, key) for key, _, _ in CALLS]
    clients = [
        tool(4, "weather", a, r, parent=t) for (_, a, r), t in zip(CALLS, tools, strict=True)
    ]
    return [*outer, *inner, *beside, *tools, *clients]


DIALECTS = [
    gen_ai,
    openllmetry,
    openinference,
    events,
    bedrock_blocks,
    vercel,
    gemini,
    anthropic,
    responses_by_reference,
    langchain_state,
    reply_among_the_messages,
    request_in_the_reply,
    vercel_in_langfuse,
    instrumented_twice,
]


def long_run(calls):
    spans, past = [], []
    for n in range(calls):
        reply = calling((f"c{n}", "poll", {"page": n % 3}))
        spans += [
            chat(4 * n, [said("user", QUESTION), *past], reply),
            tool(4 * n + 2, "poll", {"page": n % 3}, str(n)),
        ]
        past = [reply, answered(f"c{n}", str(n))]
    return spans
