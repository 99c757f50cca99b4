"""Spans stored a second, and assembled and checked a second, beside MLflow on one PostgreSQL.

Name the server in TEST_DATABASE_URL. MLflow is driven by the peers' `otlp_load.py`, which cannot
send a token; Rejudge gets a load of the same shape and size. Its time to check runs from the first
batch, and includes the idle seconds before a trace is sealed.
"""

import argparse
import json
import os
import random
import subprocess
import time
import urllib.request
from itertools import batched
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks import harness
from tests.support.installation import wait_until
from tests.support.shared import SHARED

SPANS_A_TRACE = 20
SPANS_A_BATCH = 500
_WORDS = "a and book called did for found in invoice it late parcel query reply sent status to was"
_OPERATIONS = {"LLM": "chat", "TOOL": "execute_tool", "AGENT": "invoke_agent"}
_OF_A_MODEL_CALL = {
    **dict.fromkeys(["llm.model_name", "gen_ai.request.model"], "gpt-4o-mini"),
    **dict.fromkeys(["llm.token_count.prompt", "gen_ai.usage.input_tokens"], 120),
    **dict.fromkeys(["llm.token_count.completion", "gen_ai.usage.output_tokens"], 80),
}


def one_trace(dice: random.Random) -> list[Span]:
    """Model and tool calls by turns, and the root last."""
    trace_id, root, now = dice.randbytes(16), dice.randbytes(8), time.time_ns()
    spans = []
    for kind in [*(["LLM", "TOOL"] * SPANS_A_TRACE)[: SPANS_A_TRACE - 1], "AGENT"]:
        span = Span(trace_id=trace_id, span_id=root, name=kind.lower(), status={"code": 1})
        span.start_time_unix_nano, span.end_time_unix_nano = now, now + 10**9
        if kind != "AGENT":
            span.span_id, span.parent_span_id = dice.randbytes(8), root
        attributes = {"openinference.span.kind": kind, "gen_ai.operation.name": _OPERATIONS[kind]}
        for name, size in (("input.value", 500), ("output.value", 350)):
            attributes[name] = " ".join(dice.choices(_WORDS.split(), k=size))[:size]
        for key, value in (attributes | (_OF_A_MODEL_CALL if kind == "LLM" else {})).items():
            field = "string_value" if isinstance(value, str) else "int_value"
            span.attributes.add(key=key, value={field: value})
        spans.append(span)
    return spans


def bodies(traces: int) -> list[bytes]:
    dice = random.Random(1)
    spans = (span for _ in range(traces) for span in one_trace(dice))
    return [
        ExportTraceServiceRequest(
            resource_spans=[{"scope_spans": [{"spans": batch}]}]
        ).SerializeToString()
        for batch in batched(spans, SPANS_A_BATCH)
    ]


def time_rejudge(traces: int) -> dict[str, Any]:
    batches, spans = bodies(traces), traces * SPANS_A_TRACE
    with harness.installation() as installed, installed.serving() as site:
        from django.db import connection
        from django.db.models import Sum

        from evaluations.agents.tokens import issue_token
        from evaluations.agents.versions import find_or_create_agent
        from evaluations.traces.models import Tracing

        agent = find_or_create_agent("desk")
        headers = {"Authorization": f"Bearer {issue_token(agent, 'Load')[1]}"}

        def call(path: str, body: bytes | None = None) -> bytes:
            sent = headers | {"Content-Type": "application/x-protobuf"}
            with urllib.request.urlopen(urllib.request.Request(site.url + path, body, sent)) as got:
                return got.read()

        # Start-up is left out, as it is for MLflow: wait until the worker has run a task.
        Tracing.of(agent)
        wait_until(lambda: Tracing.of(agent).scored_under)
        started = time.perf_counter()
        for body in batches:
            assert call("/v1/traces", body) == b""
        stored_s = time.perf_counter() - started
        assert agent.parcels.aggregate(n=Sum("span_count"))["n"] == spans
        wait_until(lambda: not agent.parcels.waiting().exists(), 600, longest_pause=0.05)
        checked_s = time.perf_counter() - started
        ids = list(agent.traces.values_list("otel_id", flat=True)[:1000])
        read = [json.loads(call(f"/api/v1/traces/{otel_id}")) for otel_id in ids]
        whole = sum(one["span_count"] == SPANS_A_TRACE and bool(one["steps"]) for one in read)
        connection.close()
    return {
        "database": connection.vendor,
        "bytes_per_span": sum(map(len, batches)) // spans,
        "stored_per_s": round(spans / stored_s),
        "checked_per_s": round(spans / checked_s),
        "read_back": f"{whole}/{min(traces, 1000)}",
    }


def time_mlflow(traces: int) -> dict[str, Any]:
    with harness.mlflow_server() as (url, dsn, pid):
        load = [SHARED / "peers/otlp_load.py", "mlflow", url, dsn, f"--pid={pid}"]
        command = harness.peer_command("mlflow", "python", *load, f"--traces={traces}")
        return json.loads(subprocess.check_output([*command, "--verify=50"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=1000)
    parser.add_argument("--alone", action="store_true", help="leave MLflow out")
    options = parser.parse_args()
    if not options.alone and "TEST_DATABASE_URL" not in os.environ:
        parser.error("name a PostgreSQL server in TEST_DATABASE_URL, or give --alone")
    results: dict[str, Any] = {} if options.alone else {"mlflow": time_mlflow(options.traces)}
    results["rejudge"] = time_rejudge(options.traces)
    for what in () if options.alone else ("stored", "checked"):
        ratio = results["rejudge"][f"{what}_per_s"] / results["mlflow"]["spans_per_s"]
        results[f"{what}_times_mlflow"] = round(ratio, 1)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
