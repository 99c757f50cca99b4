"""Small runs, written step by step."""

import json

from evaluations.errors import Place
from evaluations.evidence.files import Source
from evaluations.evidence.trajectory import Kind, Recording, Step, Trajectory
from evaluations.scoring.layers import DEFAULT_RULES, score_recording
from evaluations.scoring.layers.rules_file import read_rules


def system(text):
    return Step(Kind.SYSTEM, text)


def user(text):
    return Step(Kind.USER, text)


def says(text):
    return Step(Kind.ASSISTANT, text)


def call(name, result="ok", /, *, fails=False, actor="", **arguments):
    text = result if isinstance(result, str) else json.dumps(result)
    return Step(Kind.TOOL_CALL, "", name, arguments, text, fails, actor)


def finds(query, *texts):
    documents = [{"id": f"doc-{i}", "text": text} for i, text in enumerate(texts)]
    return Step(Kind.RETRIEVAL, query, documents=documents)


def recording(*steps, case="case", **fields):
    return Recording(case, Trajectory(steps), Place("runs"), **fields)


def rules(text):
    return read_rules(Source("rules.yaml", text.encode()))


def found(*steps, under="", **fields):
    """Each finding as "layer code step tool field"."""
    scored = score_recording(recording(*steps, **fields), rules(under) if under else DEFAULT_RULES)
    parts = ((f.layer, f.code, f.step, f.tool, f.field) for f in scored.findings)
    return [" ".join(str(part) for part in each if part not in (None, "")) for each in parts]
