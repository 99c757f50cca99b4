"""Spans, from a file or from the wire, as recordings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

from evaluations.errors import Place
from evaluations.evidence.files import as_text
from evaluations.evidence.readers import gaps, tree
from evaluations.evidence.readers.contents import HIDDEN, defined_tools, harness_of
from evaluations.evidence.readers.conventions import Activity, Role, is_content
from evaluations.evidence.readers.conversation import omitted_in
from evaluations.evidence.readers.history import History
from evaluations.evidence.readers.turns import Turn
from evaluations.evidence.readers.values import outcome
from evaluations.evidence.spans import Span
from evaluations.evidence.trajectory import Harness, Kind, Recording, Trajectory

CASE_ID = "rejudge.case_id"
CONVERSATION_ID = "gen_ai.conversation.id"
OUTCOME = "rejudge.outcome"
_RELEASES = ("rejudge.release", "gen_ai.agent.version", "langfuse.release", "service.version")


def read_trace(spans: Sequence[Span], place: Place) -> Recording:
    """One trace, or the traces of one conversation. Odd content makes a gap, never an error."""
    history = History()
    traces = _by_trace(spans)
    turns = [Turn(tree.activities_of(trace), history) for trace in traces.values()]
    activities = [activity for turn in turns for activity in turn.activities]
    entries = [entry for turn in turns for entry in turn.entries]
    trajectory = Trajectory(tuple(step for turn in turns for step in turn.steps()))
    case = _tag(activities, CASE_ID)
    return Recording(
        case or next(iter(traces), ""),
        trajectory,
        place,
        annex=_annex(activities),
        harness=replace(_harness(turns), release=_tag(activities, *_RELEASES)),
        outcome=outcome(_tag(activities[::-1], OUTCOME)),
        gaps=_gaps(turns, trajectory),
        omitted=omitted_in(p for entry in entries for p in (entry.part, entry.result) if p),
        has_case_id=bool(case),
    )


def conversations(spans: Iterable[Span]) -> list[list[Span]]:
    """Traces that share a conversation id belong together, unless they answer different cases."""
    traces = [
        (_tag(activities, CONVERSATION_ID), _tag(activities, CASE_ID), trace)
        for trace in _by_trace(spans).values()
        for activities in [[Activity(span, Role.OTHER, span.attributes) for span in trace]]
    ]
    cases: dict[str, str] = {}
    for conversation, case, _ in reversed(traces):
        cases[conversation] = case or cases.get(conversation, "")
    groups: dict[tuple[str, ...], list[Span]] = defaultdict(list)
    for conversation, case, trace in traces:
        cases[conversation] = case or cases[conversation]
        groups[(conversation, cases[conversation]) if conversation else (trace[0].trace_id,)] += (
            trace
        )
    return list(groups.values())


def _by_trace(spans: Iterable[Span]) -> dict[str, list[Span]]:
    traces = defaultdict(list)
    for span in tree.distinct(spans):
        traces[span.trace_id].append(span)
    return traces


def _tag(activities: list[Activity], *names: str) -> str:
    values = (activity.tag(name) for name in names for activity in activities)
    return normalize("NFC", as_text(next((v for v in values if v not in (None, "")), ""))).strip()


def _harness(turns: list[Turn]) -> Harness:
    """The agent's own model and settings, and each tool that it or a sub-agent was offered."""
    calls = [call for turn in turns for call in turn.calls]
    harness = harness_of(calls[0]) if calls else Harness()
    tools = {tool.name: tool for tool in harness.tools}
    sought = set(calls[:1])
    for entry in (entry for turn in turns for entry in turn.entries):
        is_unknown = entry.part.kind is Kind.TOOL_CALL and entry.part.name not in tools
        if is_unknown and entry.reply and entry.source not in sought:
            sought.add(entry.source)
            for tool in harness_of(entry.source).tools:
                tools.setdefault(tool.name, tool)
    if not tools:  # some frameworks list them only on the agent's own span
        agents = (a for turn in turns for a in turn.activities if a.role is Role.AGENT)
        tools = {tool.name: tool for agent in agents for tool in defined_tools(agent)}
    return replace(harness, tools=tuple(tools.values()))


def _gaps(turns: list[Turn], trajectory: Trajectory) -> tuple[str, ...]:
    found: set[str] = set()
    for turn in turns:
        for activity in turn.activities:
            if activity.role in (Role.MODEL, Role.RETRIEVAL):
                found |= activity.gaps
            # The attribute that said what kind of span it is may be among those dropped.
            if activity.span.dropped_attributes > 0 and (
                activity.role in (Role.MODEL, Role.TOOL, Role.RETRIEVAL)
                or any(key.startswith(("gen_ai.", "llm.")) for key in activity.attributes)
            ):
                found.add(gaps.DROPPED)
        for entry in turn.entries:
            # What a tool's span lacks is no loss where the model's messages have it.
            if entry.run and not (entry.thread is not None and entry.is_echoed):
                found |= entry.run.gaps
            if entry.source.role in (Role.AGENT, Role.OTHER):
                found |= entry.source.gaps - {gaps.NO_CONTENT}
    if any(step.text == HIDDEN for step in trajectory.steps):
        found.add(gaps.REDACTED)
    if not trajectory.steps and not found:
        found.add(gaps.NO_CALLS)
    return tuple(sorted(found))


def _annex(activities: list[Activity]) -> dict[str, Any]:
    """The tree, its timings and every attribute that is not already in the conversation."""
    resource: dict[str, Any] = {}
    for activity in reversed(activities):
        resource |= activity.span.resource
    spans = [_span_document(activity.span) for activity in activities]
    return {"trace_id": spans[0]["trace_id"] if spans else "", "resource": resource, "spans": spans}


def _span_document(span: Span) -> dict[str, Any]:
    document = {
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_id": span.parent_id,
        "name": span.name,
        "start_ns": str(span.start_ns),  # too large for a JSON number
        "end_ns": str(span.end_ns),
        "attributes": {key: value for key, value in span.attributes.items() if not is_content(key)},
    }
    return document if span.error is None else document | {"error": span.error}
