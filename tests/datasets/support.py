"""Traces of a shop's agent, which enter through the product's own intake."""

import json

from evaluations.evidence.files import Source
from evaluations.traces import intake
from evaluations.traces.configuring import save_rules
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
