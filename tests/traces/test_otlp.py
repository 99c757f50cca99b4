import base64
import json

import pytest
from google.protobuf import json_format
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evaluations.errors import Refused
from evaluations.evidence.otlp import decode_json, decode_protobuf

TRACE, SPAN = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def wire():
    message = ExportTraceServiceRequest()
    group = message.resource_spans.add()
    group.resource.attributes.add(key="service.version").value.string_value = "1.2"
    span = group.scope_spans.add().spans.add(
        trace_id=bytes.fromhex(TRACE), span_id=bytes.fromhex(SPAN), name="café"
    )
    span.start_time_unix_nano = 2**62 + 1
    span.status.code, span.status.message = 2, "timed out"
    span.attributes.add(key="empty").value.string_value = ""
    span.attributes.add(key="nan").value.double_value = float("nan")
    pair = span.attributes.add(key="map").value.kvlist_value.values.add(key="list")
    pair.value.array_value.values.add().int_value = -3
    span.events.add(name="choice").attributes.add(key="ok").value.bool_value = True
    return message


@pytest.mark.parametrize("snake_case", [False, True])
def test_protobuf_and_its_json_form_give_the_same_span(snake_case):
    document = json_format.MessageToDict(wire(), preserving_proto_field_name=snake_case)
    [span] = decode_protobuf(wire().SerializeToString()).spans

    assert decode_json(document).spans == [span]
    assert span.attributes == {"empty": "", "nan": "nan", "map": {"list": [-3]}}
    assert (span.trace_id, span.error, span.start_ns) == (TRACE, "timed out", 2**62 + 1)
    assert span.resource == {"service.version": "1.2"}


@pytest.mark.parametrize(
    "written", [TRACE, TRACE.upper(), base64.b64encode(bytes.fromhex(TRACE)).decode()]
)
@pytest.mark.parametrize("time", [2**62 + 1, str(2**62 + 1)])
def test_ids_and_integers_are_read_however_they_are_written(written, time):
    sent = {"traceId": written, "spanId": SPAN, "endTimeUnixNano": time, "future": {"a": 1}}
    [span] = decode_json(request(sent)).spans
    assert (span.trace_id, span.end_ns) == (TRACE, 2**62 + 1)


def test_tempos_older_names_are_read():
    spans = [{"traceId": TRACE, "spanId": SPAN}]
    assert decode_json({"batches": [{"instrumentationLibrarySpans": [{"spans": spans}]}]}).spans


def test_a_bad_span_is_counted_and_the_rest_are_kept():
    good = {"traceId": TRACE, "spanId": SPAN}
    batch = decode_json(request(good | {"traceId": "0" * 32}, good, good | {"spanId": "?"}, 7))
    assert (len(batch.spans), batch.rejected) == (1, 3)
    assert batch.reason == "Span 1: its trace id must be 16 bytes, not all zero."


def test_one_spans_broken_utf8_does_not_sink_a_protobuf_batch():
    body = wire().SerializeToString()
    batch = decode_protobuf(body.replace("é".encode(), b"\xed\xa0") + body)
    assert (len(batch.spans), batch.rejected) == (1, 1)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.data())
def test_damage_anywhere_is_refused_or_counted_and_never_a_crash(data):
    as_json = json.dumps(json_format.MessageToDict(wire())).encode()
    for body, decode in (
        (wire().SerializeToString(), decode_protobuf),
        (as_json, lambda text: decode_json(json.loads(text))),
    ):
        at = data.draw(st.integers(0, len(body) - 1))
        damaged = body[:at] + data.draw(st.binary(max_size=2)) + body[at + 1 :]
        try:
            batch = decode(damaged)
        except Refused, json.JSONDecodeError, UnicodeDecodeError:
            continue
        assert all(len(span.trace_id) == 32 for span in batch.spans)
