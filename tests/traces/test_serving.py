"""Under the real web server, worker and scheduler."""

import contextlib
import gzip
import http.client
import json
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.support.installation import Installation, wait_until
from tests.support.server import ModelServer, completion
from tests.traces.support import JSON, PROTOBUF, document, protobuf, run, span, tool, trace_id

MIB = 2**20
MEMORY_CAP = 1024 * MIB
AGENT = """
import json, sys
from openai import OpenAI
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_export_batch_size=1))
OpenAIInstrumentor().instrument(tracer_provider=provider)
client = OpenAI(base_url=sys.argv[1], api_key="none")
tools = [{"type": "function", "function": {"name": "get_order", "parameters": {"type": "object"}}}]
messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Find A17."}]
with provider.get_tracer("agent").start_as_current_span("run") as root:
    for _ in range(2):
        reply = client.chat.completions.create(model="small", messages=messages, tools=tools)
        messages.append(reply.choices[0].message.model_dump(exclude_none=True))
        for call in reply.choices[0].message.tool_calls or []:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "In Leeds."})
provider.shutdown()
print(format(root.get_span_context().trace_id, "032x"))
"""


class Remote:
    def __init__(self, site, secret):
        self.site, self.secret = site, secret

    def request(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.site.url.removeprefix("http://"), timeout=120)
        with contextlib.closing(connection):
            connection.request(
                method, path, body, {"Authorization": f"Bearer {self.secret}"} | headers
            )
            response = connection.getresponse()
            return response.status, response.read()

    def post(self, body, kind=PROTOBUF, encoding=""):
        headers = {"Content-Type": kind, "Content-Encoding": encoding}
        return self.request("POST", "/v1/traces", body, **headers)[0]

    def read(self, otel_id):
        return json.loads(self.request("GET", f"/api/v1/traces/{otel_id}")[1])

    def sealed(self, otel_id):
        return wait_until(lambda: (trace := self.read(otel_id))["sealed"] and trace)

    def processes(self):
        found = [self.site.process.pid]
        for pid in found:
            children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout
            found += map(int, children.split())
        return found


@pytest.fixture(scope="module")
def installed(tmp_path_factory, migrated):
    with Installation(tmp_path_factory.mktemp("traces"), migrated) as installation:
        create = "from evaluations.agents.models import Agent; Agent.objects.create(slug='desk')"
        assert installation.run("shell", "--command", create).returncode == 0
        yield installation, installation.json("token", "desk")["token"]


@pytest.fixture(scope="class")
def remote(installed):
    with installed[0].serving() as site:
        yield Remote(site, installed[1])


class TestOneServer:
    def test_the_real_exporter_and_instrumentation_deliver_a_complete_trace(self, remote):
        def model(request):
            reply = completion("It is in Leeds.")
            if request.body["messages"][-1]["role"] == "user":
                function = {"name": "get_order", "arguments": '{"order": "A17"}'}
                call = {"id": "call_1", "type": "function", "function": function}
                reply.body["choices"][0]["message"] |= {"content": None, "tool_calls": [call]}
            return reply

        environment = os.environ | {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{remote.site.url}/v1/traces",
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"Authorization=Bearer%20{remote.secret}",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
            "OTEL_RESOURCE_ATTRIBUTES": "rejudge.agent=desk,service.version=1.0",
        }
        with ModelServer(model) as server:
            command = [sys.executable, "-c", AGENT, server.url]
            otel_id = subprocess.check_output(command, env=environment, text=True).strip()

        trace = remote.sealed(otel_id)
        assert (trace["span_count"], trace["gaps"], trace["release"]) == (3, [], "1.0")
        system, asked, call, answer = trace["steps"]
        assert (system["text"], asked["text"]) == ("Be brief.", "Find A17.")
        assert (call["arguments"], call["result"]) == ({"order": "A17"}, "In Leeds.")
        assert (answer["text"], trace["layers"]["tool_selection"]) == ("It is in Leeds.", True)

    def test_a_chunked_body_is_read(self, remote):
        body = protobuf(run(1))
        assert remote.post(iter([body[:100], body[100:]])) == 200
        assert remote.read(trace_id(1))["span_count"] == 4

    def test_a_trace_of_five_thousand_steps_is_taken_and_checked(self, remote):
        calls = [
            span(2, n, tool("get_page", {"page": n}, f"Page {n}", f"c{n}")) for n in range(1, 5001)
        ]
        assert remote.post(protobuf([*calls, run(2)[-1]])) == 200
        trace = remote.sealed(trace_id(2))
        assert (len(trace["steps"]), trace["steps"][-1]["result"]) == (5000, "Page 5000")

    @pytest.mark.skipif(sys.platform != "linux", reason="caps memory with prlimit")
    def test_the_largest_batches_are_taken_or_refused_together_under_a_memory_cap(self, remote):
        for pid in remote.processes():
            resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        text = "the order has shipped " * 740
        spans = [span(1000 + n // 40, n + 1, tool("get", {}, f"{n} {text}")) for n in range(3900)]
        # With no root, a trace would wait a minute to be sealed.
        spans += [run(number)[-1] for number in range(1000, 1098)]
        as_json = json.dumps(document(spans)).encode().ljust(64 * MIB)
        as_protobuf = protobuf(spans)
        assert len(as_json) == 64 * MIB > len(as_protobuf) > 60 * MIB
        bodies = [
            (200, as_protobuf, PROTOBUF),
            (200, gzip.compress(as_json, 1), JSON, "gzip"),
            (413, gzip.compress(as_json + b" ", 1), JSON, "gzip"),
            (413, as_json + b" ", JSON),
            (413, gzip.compress(bytes(64 * MIB), 1) * 32, PROTOBUF, "gzip"),
            (413, gzip.compress(b"[" + b"{}," * 20 * MIB + b"{}]", 1), JSON, "gzip"),
        ]

        def insist(case):
            statuses = (remote.post(*case[1:]) for _ in range(20))
            return next(status for status in statuses if status != 503)

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(insist, bodies)) == [case[0] for case in bodies]
        assert remote.read(trace_id(1000))["span_count"] == 41
        assert remote.sealed(trace_id(1097))["span_count"] == 21


def test_no_span_that_got_a_200_is_lost_to_kill_9(installed):
    installation, secret = installed
    acknowledged, numbers = [], count(10_000)

    def keep_sending():
        with contextlib.suppress(OSError, http.client.HTTPException):
            for number in numbers:
                if remote.post(protobuf(run(number))) == 200:
                    acknowledged.append(trace_id(number))

    with installation.serving() as site, ThreadPoolExecutor(3) as pool:
        remote = Remote(site, secret)
        processes = remote.processes()
        senders = [pool.submit(keep_sending) for _ in range(3)]
        try:
            wait_until(lambda: len(acknowledged) > 100)
        finally:
            for pid in processes:
                os.kill(pid, signal.SIGKILL)
    assert [sender.result() for sender in senders] == [None] * 3

    with installation.serving() as site:
        remote = Remote(site, secret)
        assert {remote.sealed(otel_id)["span_count"] for otel_id in acknowledged} == {4}
