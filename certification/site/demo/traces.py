"""Two releases of two sample agents, traced as an OpenTelemetry SDK would trace them."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from certification.site.demo.agents import AGENTS, SampleAgent
from evaluations.agents.models import Agent
from evaluations.evidence.cases import Case
from evaluations.evidence.spans import Span
from evaluations.evidence.trajectory import Kind, Step, Trajectory
from evaluations.ledger import canonical
from evaluations.names import slug_for
from evaluations.scoring.models import Suite
from evaluations.traces import configuring, feedback, intake, sealing

_HOUR_NS = 3600 * 10**9
_RULES = """\
tools:
  - name: search_handbook
    description: Finds the passages of the handbook that best match a query.
    changes_state: false
    parameters:
      type: object
      properties: {query: {type: string}}
      required: [query]
retrieval_tools: [search_handbook]
"""


def send_traces(suite: Suite) -> None:
    """Exact Desk's second release has a bug, and Careless Desk's mends one."""
    exact, careless = AGENTS[0], AGENTS[-1]
    cases = [case.case for case in suite.adoption().version.cases.select_related("content")]
    _send(exact, cases, exact.run, lambda question: with_a_price_shortcut(exact, question))
    _send(careless, cases, careless.run, replace(careless, query_words=100).run)


def with_a_price_shortcut(sample: SampleAgent, question: str) -> Trajectory:
    """The shortcut misnames the argument, so the tool finds nothing, and the agent guesses."""
    if not any(word in question.lower() for word in ("cost", "price", "fee", "much", "pay")):
        return sample.run(question)
    call = Step(Kind.TOOL_CALL, name="search_handbook", arguments={"q": question}, result="[]")
    guess = Step(Kind.ASSISTANT, "That costs $12.50.")
    return Trajectory((Step(Kind.USER, question), call, call, call, guess))


def _send(sample: SampleAgent, cases: list[Case], *releases: Callable[[str], Trajectory]) -> None:
    agent = Agent.objects.get(slug=slug_for(sample.name))
    if agent.traces.exists():
        return
    configuring.configure(agent, retention_days=3650)
    configuring.save_rules(agent, _RULES)
    spans, now = [], time.time_ns()
    for number, run in enumerate(releases):
        resource = {"service.name": agent.slug, "service.version": f"1.{number}"}
        for place, case in enumerate(cases):
            trace_id = canonical.digest([agent.slug, number, case.id])[:32]
            start = now - ((len(releases) - number) * len(cases) - place) * _HOUR_NS
            trajectory = run(case.input)
            spans += _spans(trace_id, trajectory, start, resource)
            feedback.attach(agent, trace_id, outcome=float(case.reference in trajectory.answer))
    intake.take_spans(agent, spans)
    sealing.seal(agent, list(dict.fromkeys(span.trace_id for span in spans)))


def _spans(trace_id: str, run: Trajectory, start: int, resource: dict[str, Any]) -> list[Span]:
    def said(role: str, text: str) -> str:
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    turn = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.input.messages": said("user", run.steps[0].text),
        "gen_ai.output.messages": said("assistant", run.answer),
    }
    root = Span(trace_id, "f" * 16, "", "invoke_agent", start, start + 10**9, turn, resource)
    spans = [root]
    for number, call in enumerate(run.tool_calls, 1):
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": f"call-{number}",
            "gen_ai.tool.call.arguments": json.dumps(call.arguments),
            "gen_ai.tool.call.result": call.result,
        }
        at, name = start + number * 10**8, f"execute_tool {call.name}"
        spans.append(
            Span(
                trace_id, f"{number:016x}", root.span_id, name, at, at + 10**7, attributes, resource
            )
        )
    return spans
