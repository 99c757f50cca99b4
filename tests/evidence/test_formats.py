import base64
import gzip
import io
import json
import subprocess
import sys
import zipfile
from compression import zstd
from dataclasses import replace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evaluations.errors import BadFile
from evaluations.evidence import files
from evaluations.evidence.cases import Case
from evaluations.evidence.files import Source
from evaluations.evidence.intake import draft_evidence
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.readers.tools import read_tools, with_tools
from evaluations.evidence.trajectory import Harness, Kind, Step, Tool, Trajectory
from evaluations.scoring.prompts import exhibit
from tests.evidence import spans as sent
from tests.evidence.spans import answered, calling, said
from tests.support.world import recordings

SPANS = sent.openinference()
MESSAGES = [*sent.OPENAI[1][1], sent.OPENAI[1][2]]


def read(content):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return read_recordings(Source("file", data))


def lines(values):
    return "\n".join(map(json.dumps, values)).encode()


def iso(second):
    return f"2025-06-15T10:00:{second:02}Z"


def otlp(spans, groups="resourceSpans", scopes="scopeSpans", spelled=str.upper):
    def one(span):
        return {
            "traceId": spelled(span.trace_id),
            "spanId": spelled(span.span_id),
            "startTimeUnixNano": str(span.start_ns),
            "endTimeUnixNano": span.end_ns,
            "attributes": [
                {"key": k, "value": {"stringValue": v}} for k, v in span.attributes.items()
            ],
        }

    return {groups: [{scopes: [{"spans": [*map(one, spans)]}]}]}


def protobuf(spans):
    request = ExportTraceServiceRequest()
    scope = request.resource_spans.add().scope_spans.add()
    for span in spans:
        wire = scope.spans.add(
            trace_id=bytes.fromhex(span.trace_id),
            span_id=bytes.fromhex(span.span_id),
            start_time_unix_nano=span.start_ns,
        )
        for key, value in span.attributes.items():
            wire.attributes.add(key=key).value.string_value = value
    return request.SerializeToString()


def jaeger(span):
    tags = [{"key": key, "value": value} for key, value in span.attributes.items()]
    ids = {"traceID": span.trace_id, "spanID": span.span_id}
    return ids | {"operationName": "op", "startTime": span.start_ns, "duration": 1, "tags": tags}


def console(span):
    context = {"trace_id": f"0x{span.trace_id}", "span_id": f"0x{span.span_id}"}
    return {
        "name": "op",
        "context": context,
        "start_time": iso(span.start_ns),
        "attributes": span.attributes,
    }


def observations():
    models = [
        {"type": "GENERATION", "startTime": iso(at), "input": json.dumps(asked), "output": reply}
        for at, asked, reply in sent.OPENAI
    ]
    tools = [
        {"type": "SPAN", "name": "weather", "startTime": iso(4), "input": a, "output": r}
        for _, a, r in sent.CALLS
    ]
    return [fields | {"id": n, "traceId": "t"} for n, fields in enumerate(models + tools)]


def langsmith():
    root = [{"id": "root", "run_type": "chain", "name": "graph"}]
    posts = [
        {
            "operation": "post",
            "id": at,
            "parent_run_id": "root",
            "run_type": "llm",
            "start_time": iso(at),
            "inputs": {"messages": asked},
            "outputs": None,
        }
        for at, asked, _ in sent.OPENAI
    ]
    patches = [
        {"operation": "patch", "id": at, "outputs": {"choices": [{"message": reply}]}}
        for at, _, reply in sent.OPENAI
    ]
    return patches + posts + root


def inspect_log():
    calls = [{"id": key, "function": "weather", "arguments": a} for key, a, _ in sent.CALLS]
    messages = [*MESSAGES[:2], said("assistant", "") | {"tool_calls": calls}, *MESSAGES[3:5]]
    sample = {
        "id": 1,
        "messages": [*messages, said("assistant", "attachment://x")],
        "attachments": {"x": sent.ANSWER},
        "scores": {"match": {"value": "I"}},
    }
    return {"version": 2, "eval": {"model": "m"}, "samples": [sample]}


def archive(members):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return saved.getvalue()


def eval_file():
    log = inspect_log()
    return archive({"samples/1_epoch_1.json": log.pop("samples")[0], "header.json": log})


SAVED = {
    "OTLP": otlp(SPANS),
    "OTLP after a blank line": b"\n" + json.dumps(otlp(SPANS)).encode(),
    "OTLP with base64 ids": otlp(
        SPANS, spelled=lambda h: base64.b64encode(bytes.fromhex(h)).decode()
    ),
    "OTLP array": [otlp([span]) for span in SPANS[::-1]],
    "OTLP lines, repeated": lines(otlp([span]) for span in SPANS * 2),
    "OTLP beside a health check": otlp([sent.span(0, 1, {}, trace="cd" * 16), *SPANS]),
    "Tempo": {"trace": otlp(SPANS, "batches", "instrumentationLibrarySpans")},
    "protobuf": protobuf(SPANS),
    "protobuf, gzipped": gzip.compress(protobuf(SPANS)),
    "Collector's protobuf": b"".join(
        len(m).to_bytes(4) + m for m in (protobuf([s]) for s in SPANS)
    ),
    "Jaeger": {"data": [{"spans": [*map(jaeger, SPANS)], "processes": {}}]},
    "flat list": [*map(console, SPANS)],
    "flat list in a wrapper": {"spans": [*map(console, SPANS)]},
    "MLflow": {"info": {"request_id": "tr"}, "data": {"spans": [*map(console, sent.anthropic())]}},
    "Langfuse trace": {"id": "t", "observations": observations()},
    "Langfuse observations": {"data": observations()},
    "LangSmith lines": lines(langsmith()),
    "Inspect JSON": inspect_log(),
    "Inspect archive": eval_file(),
    "bare messages": MESSAGES,
    "request and response": {
        "request": {"messages": MESSAGES[:-1]},
        "response": {"choices": [{"message": MESSAGES[-1]}]},
    },
    "Anthropic batch line": {"custom_id": "a", "params": {"messages": MESSAGES}},
    "messages beside the operator's own request": {"messages": MESSAGES, "request": {"id": 7}},
    "MLflow as text in a table": {
        "trace": json.dumps({"info": {}, "data": {"spans": [*map(console, SPANS)]}})
    },
    "Anthropic request": {"system": sent.RULES, "messages": MESSAGES[1:]},
}


@pytest.mark.parametrize("name", SAVED)
def test_every_container_gives_the_same_conversation(name):
    [recording] = read(SAVED[name])
    assert (recording.trajectory.steps, recording.gaps) == (sent.STEPS, ())
    assert recording.case
    assert read(lines([recording.document()])) == [recording]


def test_steps_know_their_place_among_the_messages():
    [recording] = read({"case": "a", "system": "Apart", "messages": MESSAGES[1:]})
    [copied] = read(recording.document())
    places = [(step.message, step.result_message) for step in copied.trajectory.steps]
    assert places == [(None, None), (0, None), (1, 2), (1, 3), (4, None)]


def test_a_list_of_messages_on_each_line_is_a_run_each():
    assert [run.trajectory.steps for run in read(lines([MESSAGES] * 2))] == [sent.STEPS] * 2


def test_runs_without_a_case_are_numbered():
    found = read([{"messages": MESSAGES}, {"case": "x", "messages": MESSAGES}, {"messages": []}])
    assert [(r.case, r.has_case_id) for r in found] == [("1", False), ("x", True), ("3", False)]


def test_calls_that_only_an_inspect_logs_events_hold_are_read_and_a_scorers_are_not():
    def ran(call_id, name, **more):
        return {"event": "tool", "type": "function", "id": call_id, "function": name} | more

    log = inspect_log()
    log["samples"][0]["events"] = [
        ran("c1", "weather"),
        {"event": "span_begin", "type": "agent", "id": "s", "name": "expert"},
        ran("c9", "look", span_id="s", arguments={"n": 1}, result="", error={"message": "Down"}),
        ran("c2", "weather"),
        {"event": "span_begin", "type": "scorer", "id": "t"},
        ran("c10", "grade"),
    ]
    look = Step(Kind.TOOL_CALL, "", "look", {"n": 1}, "Down", is_error=True, actor="expert")
    assert read(log)[0].trajectory.steps == (*sent.STEPS[:3], look, *sent.STEPS[3:])


def test_an_inspect_log_compressed_with_zstandard_is_read():
    log = inspect_log()
    sample = json.dumps(log.pop("samples")[0]).encode()
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as file:
        file.writestr("header.json", json.dumps(log))
        file.writestr("samples/1.json", zstd.compress(sample[:50]) + zstd.compress(sample[50:]))
        member = file.getinfo("samples/1.json")
        member.compress_type, member.file_size, member.CRC = 93, len(sample), zipfile.crc32(sample)
    [recording] = read(saved.getvalue())
    assert (recording.trajectory.steps, recording.outcome) == (sent.STEPS, 0)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (otlp([replace(SPANS[0], span_id="00")]), "line 1: Span 1: its span id"),
        ({"resourceSpans": 7}, "not an OTLP export request"),
        ({"resourceSpans": []}, "holds no runs"),
        ({"spans": [console(SPANS[0]), {"note": 1}]}, "entry 2 in its list is not a span"),
        (protobuf(SPANS)[:-40], "cut short|not UTF-8"),
        (eval_file()[:-30], "damaged zip"),
        (archive({"sheet.xml": b"<a/>"}), "not an Inspect log"),
        (inspect_log() | {"samples": None}, "no samples"),
        ({"case": "a", "steps": [{"kind": "dream"}]}, '"kind" of step 1'),
        ({"case": "a", "steps": [{"kind": "user", "txt": ""}]}, 'unknown field "txt"'),
        ({"case": "a", "steps": [], "outcome": 2}, "from 0 to 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_export_is_refused_with_its_cause(content, complaint):
    with pytest.raises(BadFile, match=complaint):
        read(content)


def test_the_size_limit_applies_inside_an_archive(monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(BadFile, match="over the limit of 1 MiB"):
        read(archive({"header.json": {}, "samples/1.json": b" " * 2**21}))


SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


@pytest.mark.parametrize(
    "saved",
    [
        [
            {
                "type": "function",
                "function": {"name": "pay", "parameters": SCHEMA},
                "changes_state": True,
            }
        ],
        [{"type": "function", "name": "pay", "parameters": SCHEMA, "changes_state": True}],
        {"tools": [{"name": "pay", "input_schema": SCHEMA, "changes_state": True}]},
        {
            "result": {
                "tools": [
                    {"name": "pay", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": False}}
                ]
            }
        },
        f"Name;Changes state;Parameters\npay;Yes;{json.dumps(SCHEMA)}\n",
    ],
)
def test_tools_read_the_same_from_every_kind_of_list(saved):
    text = saved if isinstance(saved, str) else json.dumps(saved)
    assert read_tools(Source("file", text.encode())) == (Tool("pay", "", SCHEMA, None, True),)


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        ([{"description": "Pays"}], 'needs a "name"'),
        ([{"name": "pay", "changes_state": "maybe"}], "true or false"),
        ([{"name": "pay", "parameters": ["n"]}], "JSON Schema"),
        ([{"name": "pay"}, {"name": "pay", "changes_state": True}], "twice"),
        ({"tools": []}, "defines no tools"),
    ],
)
def test_a_broken_list_of_tools_is_refused(saved, complaint):
    with pytest.raises(BadFile, match=complaint):
        read_tools(Source("file", json.dumps(saved).encode()))


def test_what_the_operator_says_of_a_tool_is_added_to_what_was_recorded():
    [recording] = read({"messages": [], "tools": [{"name": "pay", "input_schema": SCHEMA}]})
    merged = with_tools(recording, [Tool("pay", changes_state=False)])
    assert merged.harness.tools == (Tool("pay", "", SCHEMA, None, False),)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ({"messages": MESSAGES}, r"line 1: names no case.*rejudge\.case_id"),
        (otlp(SPANS), "names no case"),
        (
            otlp([sent.span(1, 2, {"gen_ai.operation.name": "chat", "rejudge.case_id": "a"})]),
            'case "a" is incomplete.*CAPTURE_MESSAGE_CONTENT',
        ),
        ({"case": 1, "messages": [said("user", [{"type": "image"}])]}, '"image".*text only'),
        (
            {
                "case": 1,
                "messages": [
                    calling(("1", "look", {})),
                    answered("1", [{"type": "image", "source": {}}]),
                ],
            },
            '"image".*text only',
        ),
    ],
)
def test_what_judges_could_not_read_whole_is_refused_as_evidence(world, content, complaint):
    with pytest.raises(BadFile, match=complaint):
        draft_evidence(world.suite.versions.get(), read(content))


def test_the_harness_and_outcome_go_in_the_annex_and_not_in_the_hash(world):
    version, plain = world.suite.versions.get(), recordings("Yes")
    described = [replace(r, harness=Harness("m"), outcome=1.0, annex={"x": 1}) for r in plain]
    draft = draft_evidence(version, described)
    assert draft.digest == draft_evidence(version, plain).digest
    stored = draft.transcripts[0].annex.value
    assert stored == {"harness": {"model": "m"}, "outcome": 1, "annex": {"x": 1}}


def test_judges_are_shown_retrievals_and_sub_agents():
    steps = (
        Step(
            Kind.RETRIEVAL, "fjords", documents=[{"id": "d1", "text": "Deep."}, {"text": "Cold."}]
        ),
        Step(Kind.MODEL_CALL, "Draft", actor="writer"),
    )
    shown = exhibit(Case("1", "Task"), Trajectory(steps)).splitlines()
    opened = [
        line[1:].partition("-")[0] if line[0] == "<" else line for line in shown if line[1] != "/"
    ]
    assert " ".join(opened) == (
        "task Task run retrieval fjords document d1 Deep. document Cold. "
        "actor writer model_call Draft"
    )


def show(tmp_path, content, *options):
    (path := tmp_path / "runs").write_text(json.dumps(content))
    command = [sys.executable, "-X", "importtime", "-m", "certification.site.cli", "show", path]
    return subprocess.run([*command, *options], capture_output=True, text=True, check=False)


def test_show_prints_json_that_reads_back_without_starting_django(tmp_path):
    done = show(tmp_path, otlp(SPANS), "--json")
    [shown] = json.loads(done.stdout)
    assert shown["steps"][2] == {
        "kind": "tool_call",
        "name": "weather",
        "arguments": {"city": "Oslo"},
        "result": "4 C",
    }
    assert read(done.stdout.encode()) == read(otlp(SPANS))
    assert "django" not in done.stderr


def test_show_keeps_a_trace_from_driving_the_terminal(tmp_path):
    done = show(tmp_path, {"case": "a", "messages": [said("user", "\x1b[2J\ud800 hi")]})
    assert done.stdout == "Case a: 1 step, 0 tool calls\n   1  user\n        \ufffd[2J\ufffd hi\n"


def test_show_exits_2_on_a_case_that_the_file_lacks(tmp_path):
    done = show(tmp_path, {"case": "a", "output": "Hi"}, "--case", "b")
    assert (done.returncode, done.stdout) == (2, "")
    assert 'has no case "b". It has a.' in done.stderr


def test_log_records_are_passed_over_beside_spans_and_explained_alone():
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"eventName": "gen_ai.choice"}]}]}]}
    [recording] = read(lines([logs, otlp(SPANS)]))
    assert recording.trajectory.steps == sent.STEPS
    with pytest.raises(BadFile, match=r"Log records are not read.*SPAN_ONLY"):
        read(logs)
