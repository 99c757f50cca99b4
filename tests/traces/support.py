"""An agent's spans, as an SDK that follows OpenTelemetry's GenAI conventions sends them."""

import json
from datetime import timedelta

from django.utils import timezone
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evaluations.traces import sealing

START = 1_750_000_000 * 10**9
ROOT = "f" * 16
JSON, PROTOBUF = "application/json", "application/x-protobuf"
KINDS = ["user", "tool_call", "assistant"]


def trace_id(number):
    return f"{number:032x}"


def span(trace, number, attributes, *, parent=ROOT, start=None, end=None, **extra):
    start = START + trace * 10**13 + (number if start is None else start) * 10**6
    return {
        "traceId": trace_id(trace),
        "spanId": f"{number:016x}" if parent else ROOT,
        "parentSpanId": parent,
        "name": "span",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + (end or 1000)),
        "attributes": pairs(attributes),
        **extra,
    }


def pairs(attributes):
    return [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()]


def message(role, **part):
    return {"role": role, "parts": [{"type": "text"} | part]}


def chat(given, said):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(given),
        "gen_ai.output.messages": json.dumps([said]),
    }


def tool(name, arguments, result, call="call-1"):
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call,
        "gen_ai.tool.call.arguments": json.dumps(arguments),
        "gen_ai.tool.call.result": result,
    }


def run(
    trace=1,
    *,
    question="Where is order A17?",
    name="get_order",
    arguments=None,
    result="It has shipped.",
    answer="It has shipped.",
    root=None,
):
    """Two model calls with a tool call between them, and the root last."""
    arguments = arguments or {"order": "A17"}
    asked = message("user", content=question)
    call = message("assistant", type="tool_call", id=f"c{trace}", name=name, arguments=arguments)
    returned = message("tool", type="tool_call_response", id=f"c{trace}", response=result)
    return [
        span(trace, 1, chat([asked], call)),
        span(trace, 2, tool(name, arguments, result, f"c{trace}")),
        span(trace, 3, chat([asked, call, returned], message("assistant", content=answer))),
        span(trace, 0, root or {}, parent="", end=10**12),
    ]


def document(spans, resource=None):
    group = {"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [{"spans": spans}]}
    return {"resourceSpans": [group]}


def protobuf(spans):
    request = ExportTraceServiceRequest()
    scope = request.resource_spans.add().scope_spans.add()
    for sent in spans:
        made = scope.spans.add(
            trace_id=bytes.fromhex(sent["traceId"]),
            span_id=bytes.fromhex(sent["spanId"]),
            parent_span_id=bytes.fromhex(sent["parentSpanId"]),
            name=sent["name"],
            start_time_unix_nano=int(sent["startTimeUnixNano"]),
            end_time_unix_nano=int(sent["endTimeUnixNano"]),
        )
        for pair in sent["attributes"]:
            made.attributes.add(key=pair["key"]).value.string_value = pair["value"]["stringValue"]
    return request.SerializeToString()


def seal(after=timedelta(minutes=2)):
    while sealing.catch_up(timezone.now() + after):
        pass


class Sender:
    def __init__(self, client, secret):
        self.client, self.headers = client, {"Authorization": f"Bearer {secret}"}

    def post(self, body, content_type=JSON, **headers):
        return self.client.generic(
            "POST", "/v1/traces", body, content_type, headers=self.headers | headers
        )

    def send(self, spans, resource=None):
        response = self.post(json.dumps(document(spans, resource)))
        assert (response.status_code, response.json()) == (200, {})

    def get(self, trace=1):
        return self.client.get(f"/api/v1/traces/{trace_id(trace)}", headers=self.headers)

    def read(self, trace=1):
        response = self.get(trace)
        assert response.status_code == 200
        return response.json()

    def call(self, path, data):
        return self.client.post(f"/api/v1/{path}", data, JSON, headers=self.headers)
