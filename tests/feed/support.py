"""A desk that looks orders up, and its traces."""

import itertools
import time

from evaluations.evidence.spans import Span
from evaluations.traces import intake, sealing
from replays.diagnosis.feed.sorting import sort_traces
from tests.traces.support import chat, message, tool, trace_id

RULES = """\
tools:
  - name: get_order
    changes_state: false
    parameters: {type: object, properties: {order: {type: string}}, required: [order]}
"""
RENAMED = {"arguments": {"order_id": "A17"}}
_numbers = itertools.count(1)


def send(agent, count=1, *, release="1.0", days_ago=0, **run):
    """Stored, scored and sorted. Gives the last of them."""
    ids = [trace_id(next(_numbers)) for _ in range(count)]
    start = time.time_ns() - days_ago * 86_400 * 10**9
    intake.take_spans(agent, [s for each in ids for s in _spans(each, start, release, **run)])
    sealing.seal(agent, ids)
    sort_traces(agent)
    return agent.traces.get(otel_id=ids[-1])


def _spans(
    otel_id,
    start,
    release,
    question="Where is order A17?",
    name="get_order",
    arguments=None,
    error=None,
):
    resource, arguments = {"service.version": release}, arguments or {"order": "A17"}
    turn = chat([message("user", content=question)], message("assistant", content="Here it is."))
    turn["gen_ai.operation.name"] = "invoke_agent"
    call = tool(name, arguments, error or "It has shipped.")
    return [
        Span(otel_id, "f" * 16, "", "agent", start, start + 9000, turn, resource),
        Span(otel_id, "1" * 16, "f" * 16, "tool", start + 1, start + 9, call, resource, [], error),
    ]
