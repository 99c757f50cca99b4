"""Traces of a shop's agent, which enter through the product's own intake."""

import json

from django.core.files.uploadedfile import SimpleUploadedFile

from evaluations.evidence.files import Source
from evaluations.traces import intake
from evaluations.traces.configuring import rules_of, save_rules
from replays.agents.gate import Settings
from replays.agents.gate.deciding import decide
from replays.agents.gate.posting import posted_result
from replays.agents.gate.sides import Scorers
from replays.datasets.results import PostedResult, record_result
from tests.traces.support import seal

RULES = "forbidden_tools: [drop_table]"
TOPICS = ["kettle", "toaster", "blender", "lamp", "chair", "rug", "clock", "mirror", "desk", "sofa"]


def run(topic="kettle", tool="get_order", *, arguments=None, result="It has shipped.", **facts):
    call = {
        "kind": "tool_call",
        "name": tool,
        "arguments": arguments or {"item": topic},
        "result": result,
        "is_error": facts.pop("is_error", False),
    }
    asked = {"kind": "user", "text": facts.pop("asked", f"Where is my {topic}")}
    return {"case": topic, "steps": [asked, call, {"kind": "assistant", "text": result}], **facts}


def failure(topic="kettle", **facts):
    return run(topic, "drop_table", **facts)


def arrive(agent, *runs):
    save_rules(agent, RULES)
    ids = intake.take_file(agent, Source("runs.jsonl", "\n".join(map(json.dumps, runs)).encode()))
    seal()
    return [agent.traces.get(otel_id=otel_id) for otel_id in ids]


def result_of(version, release="1.0"):
    """What `gate` posts for a candidate that does just what was recorded."""
    cases = list(version.recordings())
    decision, scores = decide(cases, cases, Scorers(rules_of(version.agent)), Settings())
    facts = {"release": release, "dataset_version": version.number}
    return json.loads(json.dumps(posted_result(decision, (), cases, scores) | facts))


def post_result(agent, version, release="1.0"):
    return record_result(agent, PostedResult(**result_of(version, release)), by="CI")


def post(client, path, document):
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    file = SimpleUploadedFile("result.json", data)
    return client.post(f"/api/v1/operator/agents/helper/{path}", {"file": file})
