"""From spans in any order to the calls that really happened, each once, in order of time."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from evaluations.evidence.readers import contents, gaps
from evaluations.evidence.readers.conventions import Activity, Role, is_content
from evaluations.evidence.readers.parts import Part
from evaluations.evidence.readers.values import string
from evaluations.evidence.spans import Span
from evaluations.evidence.trajectory import Kind

_READERS = {
    Role.MODEL: contents.read_exchange,
    Role.TOOL: contents.read_tool,
    Role.RETRIEVAL: contents.read_retrieval,
}


def distinct(spans: Iterable[Span]) -> list[Span]:
    """In order of time. Of two versions of a span, the fuller is kept, whichever came first."""
    kept: dict[tuple[str, str], Span] = {}
    for span in spans:
        other = kept.setdefault((span.trace_id, span.span_id), span)
        if other is not span and other != span:
            kept[span.trace_id, span.span_id] = max(
                span, other, key=lambda s: (s.end_ns, len(s.attributes), repr(s))
            )
    return sorted(kept.values(), key=lambda s: (s.start_ns, s.end_ns, s.trace_id, s.span_id))


def activities_of(spans: list[Span]) -> list[Activity]:
    """The spans of one trace, read, with parents before their children."""
    activities = _linked([Activity.of(span) for span in spans])
    for activity in activities:
        _read(activity)
    _drop_model_wrappers(activities)
    _drop_empty_twins(activities)
    _find_unmarked_tools(activities)
    enclosing: dict[Activity | None, Activity | None] = {None: None}
    for activity in activities:
        parent = activity.parent
        activity.agent = activity.own_agent or (parent.agent if parent else "")
        if parent:
            activity.within = parent if parent.role is Role.TOOL else parent.within
        outer = enclosing[parent]
        if outer and _is_same_call(outer, activity):
            _absorb(outer, activity)
        is_call = activity.role in _READERS or activity.role is Role.AGENT
        enclosing[activity] = activity if is_call else outer
    return activities


def read_enclosing(activity: Activity) -> None:
    """An agent's or a chain's own input and output, which many leave out."""
    if any(map(is_content, activity.attributes)) or activity.span.events:
        with suppress(RecursionError):
            contents.read_exchange(activity)


def _read(activity: Activity) -> None:
    if not (reader := _READERS.get(activity.role)):
        return
    try:
        is_recorded = reader(activity)
    except RecursionError:
        activity.gaps.add(gaps.TOO_DEEP)
        return
    parts = [*activity.asked, *activity.replied]
    texts = [part.text for part in parts] + [document["text"] for document in activity.documents]
    if any(contents.HIDDEN in text for text in texts + [string(p.arguments) for p in parts]):
        activity.gaps.add(gaps.REDACTED)
    elif not is_recorded and not activity.gaps:
        activity.gaps.add(gaps.NO_CONTENT)


def _linked(activities: list[Activity]) -> list[Activity]:
    ids = {activity.span.span_id for activity in activities}
    children = defaultdict(list)
    for activity in activities:
        children[activity.span.parent_id].append(activity)
    # After the true roots, any span not yet reached is in a loop of parents, and starts a tree.
    roots = [activity for activity in activities if activity.span.parent_id not in ids]
    ordered: dict[Activity, None] = {}
    for root in roots + activities:
        pending = [] if root in ordered else [root]
        while pending:
            ordered[activity := pending.pop()] = None
            for child in reversed(children[activity.span.span_id]):
                if child not in ordered:
                    child.parent = activity
                    pending.append(child)
    return list(ordered)


def _drop_model_wrappers(activities: list[Activity]) -> None:
    """A framework and the client under it each record the same call. The inner is what was sent."""
    inside: dict[Activity, list[Activity]] = defaultdict(list)
    for activity in reversed(activities):
        calls = inside.pop(activity, [])
        if activity.role is Role.MODEL:
            is_lacking = all(call.gaps for call in calls) and not activity.gaps
            if is_lacking or not calls:
                for call in calls:
                    call.role = Role.ASIDE
                calls = [activity]
            else:
                activity.role = Role.OTHER
        # ADK runs the next agent inside the span of the call that handed over to it.
        if activity.parent and activity.role not in (Role.TOOL, Role.AGENT) and calls:
            # The shorter list joins the longer, or a deep tree would take quadratic time.
            shorter, longer = sorted((calls, inside[activity.parent]), key=len)
            longer += shorter
            inside[activity.parent] = longer


def _drop_empty_twins(activities: list[Activity]) -> None:
    """A client's own span has no content, and may stand beside an instrumentation's that has."""
    calls = [
        (activity, response)
        for activity in activities
        if activity.role is Role.MODEL
        and (response := string(activity.attributes.get("gen_ai.response.id")))
    ]
    recorded = {response for call, response in calls if not call.gaps}
    for call, response in calls:
        if response in recorded and not call.asked and not call.replied:
            call.role = Role.ASIDE


def _find_unmarked_tools(activities: list[Activity]) -> None:
    """Older exports give a tool's span no type, only the name that the model called."""
    replies = (part for a in activities if a.role is Role.MODEL for part in a.replied)
    called = {part.name for part in replies if part.kind is Kind.TOOL_CALL}
    called -= {a.asked[0].name for a in activities if a.role is Role.TOOL and a.asked}
    for activity in activities:
        if activity.role is Role.OTHER and activity.span.name in called and activity.parent:
            activity.role, activity.is_guess = Role.TOOL, True
            _read(activity)
            activity.gaps.clear()


def _is_same_call(outer: Activity, inner: Activity) -> bool:
    if outer.role is not inner.role or not outer.asked or not inner.asked:
        return False
    mine, theirs = outer.asked[0], inner.asked[0]
    if outer.role is Role.RETRIEVAL:
        return mine.text == theirs.text or not theirs.text
    is_distinct = mine.call_id and theirs.call_id and mine.call_id != theirs.call_id
    return outer.role is Role.TOOL and mine.name.endswith(theirs.name) and not is_distinct


def _absorb(outer: Activity, inner: Activity) -> None:
    call: Part = outer.asked[0]
    if call.arguments is None:
        call.arguments = inner.asked[0].arguments
    outer.replied = outer.replied or inner.replied
    if inner.replied:
        outer.replied[0].is_error |= inner.replied[0].is_error
    outer.documents = outer.documents or inner.documents
    outer.gaps &= inner.gaps
    inner.role = Role.ASIDE
