import gzip
import json
import zlib

import pytest
from django.db import OperationalError, connection
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from certification.traces import sizes
from evaluations.agents.models import Agent
from evaluations.agents.tokens import issue_token
from evaluations.traces import intake
from evaluations.traces.models import Parcel
from tests.traces.support import (
    JSON,
    KINDS,
    PROTOBUF,
    Sender,
    document,
    protobuf,
    run,
    seal,
    span,
    tool,
)

BODIES = {JSON: lambda spans: json.dumps(document(spans)).encode(), PROTOBUF: protobuf}
PACKERS = {"": bytes, "gzip": gzip.compress, "deflate": zlib.compress}


def complaint(response):
    if response["Content-Type"] == JSON:
        return response.json()["message"]
    return Status.FromString(response.content).message


@pytest.mark.parametrize("encoding", PACKERS)
@pytest.mark.parametrize("kind", BODIES)
def test_a_batch_is_answered_in_its_own_encoding_and_can_be_read_at_once(sender, kind, encoding):
    response = sender.post(PACKERS[encoding](BODIES[kind](run())), kind, content_encoding=encoding)

    assert (response.status_code, response["Content-Type"]) == (200, kind)
    trace = sender.read()
    assert (trace["span_count"], trace["sealed"], trace["gaps"]) == (4, False, [])
    assert [step["kind"] for step in trace["steps"]] == KINDS
    assert trace["steps"][1]["arguments"] == {"order": "A17"}


@pytest.mark.parametrize("kind", BODIES)
@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"{}", {"Authorization": "Bearer wrong"}, 401, "live token"),
        (b"{}", {"Authorization": ""}, 401, "Bearer TOKEN"),
        (b"{}", {"Content-Encoding": "zstd"}, 415, "gzip"),
        (b"\xff\xff", {}, 400, "The body is not"),
        (gzip.compress(b"{}")[:-5], {"Content-Encoding": "gzip"}, 400, "not valid gzip"),
        (zlib.compress(b"{}")[:-5], {"Content-Encoding": "deflate"}, 400, "not valid deflate"),
    ],
)
def test_an_error_is_a_status_in_the_requests_encoding(sender, kind, body, headers, status, cause):
    response = sender.post(body, kind, **headers)
    assert (response.status_code, response["Content-Type"]) == (status, kind)
    assert cause in complaint(response)


def test_a_token_without_the_scope_and_an_unknown_content_type_are_refused(agent, sender, client):
    assert Sender(client, issue_token(agent, "Reads", ["read"])[1]).post(b"{}").status_code == 403
    assert sender.post(b"{}", "text/plain").status_code == 415
    assert client.get("/v1/traces").status_code == 405


@pytest.mark.parametrize("kind", BODIES)
def test_a_bad_span_is_a_partial_success_and_the_rest_are_kept(sender, kind):
    response = sender.post(BODIES[kind]([span(1, 9, {}) | {"spanId": "0" * 16}, *run()]), kind)

    assert response.status_code == 200
    if kind == JSON:
        assert response.json()["partialSuccess"]["rejectedSpans"] == "1"
    else:
        partial = ExportTraceServiceResponse.FromString(response.content).partial_success
        assert (partial.rejected_spans, partial.error_message[:19]) == (1, "Span 1: its span id")
    assert sender.read()["span_count"] == 4


@pytest.mark.parametrize("fault", [OperationalError("database is locked"), KeyError("a bug")])
def test_a_failure_to_store_is_one_that_exporters_retry(sender, fault):
    def failing(execute, sql, *arguments):
        if "INTO" in sql and "parcel" in sql:
            raise fault
        return execute(sql, *arguments)

    with connection.execute_wrapper(failing):
        response = sender.post(protobuf(run()), PROTOBUF)
    assert (response.status_code, response["Retry-After"]) == (503, "2")


def test_a_large_batch_waits_for_the_one_before_it_and_small_ones_do_not(sender, monkeypatch):
    monkeypatch.setattr(sizes, "LARGE_WAIT_SECONDS", 0.01)
    large = gzip.compress(b"{}" + b" " * sizes.LARGE_BYTES)
    with sizes._large_body:
        assert sender.post(large, content_encoding="gzip").status_code == 503
        sender.send(run())
    assert sender.post(large, content_encoding="gzip").status_code == 200


def test_a_backlog_asks_the_sender_to_wait(sender, monkeypatch):
    monkeypatch.setattr(intake, "MAX_WAITING_PARCELS", 1)
    sender.send(run(1) + run(2))
    assert sender.post(protobuf(run(3)), PROTOBUF).status_code == 503
    seal()
    sender.send(run(3))


def test_deep_nesting_is_refused_for_a_body_and_rejected_for_one_span(sender):
    assert "nested too deeply" in complaint(sender.post("[" * 100_000))

    value = {"stringValue": "x"}
    for _ in range(40):
        value = {"arrayValue": {"values": [value]}}
    deep = span(1, 9, {}) | {"attributes": [{"key": "deep", "value": value}]}
    answer = sender.post(json.dumps(document([deep, *run()]))).json()
    assert "nested more than 30" in answer["partialSuccess"]["errorMessage"]


@pytest.mark.parametrize("depth", [150, 900, 5000, 100_000])
def test_arguments_nested_inside_a_string_are_taken(sender, agent, member, depth):
    nested = "[" * depth + '"sk-' + "a" * 30 + '"' + "]" * depth
    sender.send(
        [span(1, 9, tool("dig", {}, "ok") | {"gen_ai.tool.call.arguments": nested}), *run()]
    )
    seal()
    assert "dig" in [step.get("name") for step in sender.read()["steps"]]
    assert member.get(agent.traces.get().get_absolute_url()).status_code == 200


def test_nul_lone_surrogates_and_odd_numbers_are_taken_and_shown(sender, agent, member):
    odd = "a\0b\ud83d"
    arguments = {odd: odd, "big": 2**70, "nan": float("nan")}
    tags = {"gen_ai.conversation.id": odd, "rejudge.case_id": odd}
    spans = run(question=odd, name=odd, arguments=arguments, result=odd, answer=odd, root=tags)
    sender.send(spans, {"service.version": odd, odd: odd})
    seal()

    steps = sender.read()["steps"]
    assert steps[0]["text"] == "a\0b\ufffd"
    assert steps[1]["arguments"]["big"] == 2**70
    for path in ("", "trends/", "submit/", f"{agent.traces.get().otel_id}/"):
        assert member.get(f"/console/agents/desk/traces/{path}").status_code == 200


def test_an_operators_token_sorts_spans_by_their_resource(agent, operator, rival, client):
    other = Agent.objects.create(operator=operator, slug="till", name="Till")
    sender = Sender(client, issue_token(operator, "All")[1])
    sender.send(run(1), {"service.name": "Till"})
    sender.send(run(2), {"service.name": "till", "rejudge.agent": "desk"})

    for resource in ({}, {"rejudge.agent": rival.slug}):
        answer = sender.post(json.dumps(document(run(3), resource))).json()
        assert "rejudge.agent" in answer["partialSuccess"]["errorMessage"]
    assert (sender.read(1)["agent"], sender.read(2)["agent"]) == (other.slug, agent.slug)
    assert Parcel.objects.count() == 2


def test_another_operator_can_neither_read_a_trace_nor_add_to_it(sender, rival, client):
    sender.send(run())
    outsider = Sender(client, issue_token(rival, "Theirs")[1])
    assert outsider.get().status_code == 404
    outsider.send([span(1, 9, tool("intrude", {}, "ok"))])
    assert (sender.read()["span_count"], outsider.read()["span_count"]) == (4, 1)


def test_a_batch_and_its_sealing_take_a_fixed_number_of_queries(
    sender, django_assert_max_num_queries
):
    sender.send(run(100))
    with django_assert_max_num_queries(6):
        sender.send([one for trace in range(1, 81) for one in run(trace)])
    with django_assert_max_num_queries(30):
        seal()
