"""Whether what was retrieved was there, to the point, and used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evaluations.evidence.trajectory import Kind, Step
from evaluations.scoring.layers.findings import Finding, Layer, quoted
from evaluations.scoring.layers.patterns import is_named
from evaluations.scoring.layers.run import Run
from evaluations.scoring.layers.values import leaves, parsed, spelling

_RETRIEVERS = ("*retriev*", "*knowledge*", "*search*doc*", "*doc*search*")
# The first letters of a word stand for all its forms. Scripts without spaces go by character.
_STEM = re.compile(r"[\u2e80-\ud7ff]|\b\d+|\b[^\W\d]{3,5}")
_COMMON = """about all and any are but can could does for from has have her his how its not our
    that the their them then there they this was were what when where which who why will with would
    you your"""
_COMMON_STEMS = frozenset(_COMMON.split())


@dataclass(frozen=True, slots=True)
class Retrieval:
    place: int
    tool: str
    query: str
    text: str


def retrievals(run: Run) -> list[Retrieval]:
    tools = run.rules.retrieval_tools
    found = [
        Retrieval(place, step.name, step.text, _documents(step))
        for place, step in enumerate(run.steps)
        if step.kind is Kind.RETRIEVAL
    ]
    found += [
        Retrieval(call.place, call.name, _words(call.step.arguments), _result(call.step))
        for call in run.calls
        if call.step.result is not None
        and not call.changes_state
        and is_named(call.name, tools or _RETRIEVERS)
    ]
    return sorted(found, key=lambda retrieval: retrieval.place)


def check_retrieval(run: Run) -> Iterator[Finding]:
    found = retrievals(run)
    if not run.is_whole:
        return
    yield from _missed(run, found)
    if not found:
        return
    last_used = {stem: i for i, step in enumerate(run.steps) for stem in _stems(_output(step))}
    last_output = max(last_used.values(), default=-1)
    # A search that is tried again before the agent next speaks is judged by its last try.
    for retrieval, following in zip(found, [*found[1:], None], strict=True):
        between = run.steps[retrieval.place : following.place] if following else ()
        if following and all(step.kind is not Kind.ASSISTANT for step in between):
            continue
        asked, got = _stems(retrieval.query), _stems(retrieval.text)
        is_used = any(last_used.get(stem, -1) > retrieval.place for stem in got - asked or got)
        if not retrieval.text.strip():
            code, message = "empty_result", f"Nothing came back for {quoted(retrieval.query)}."
        elif is_used:
            continue
        elif asked and not asked & got:
            code, message = "irrelevant_result", "What came back shares no word with the query."
        elif last_output > retrieval.place:
            code, message = "unused_result", "Nothing that came back is used afterwards."
        else:
            continue
        yield Finding(Layer.RETRIEVAL, code, message, retrieval.place, retrieval.tool)


def expected_documents(run: Run) -> list[str]:
    expected = run.recording.annex.get("expected_documents")
    return [str(document) for document in expected] if isinstance(expected, list) else []


def _missed(run: Run, found: list[Retrieval]) -> Iterator[Finding]:
    text = "\n".join(retrieval.text for retrieval in found)
    place, tool = (found[-1].place, found[-1].tool) if found else (None, "")
    for document in expected_documents(run)[:100]:
        if not re.search(rf"(?<![\w-]){re.escape(document)}(?![\w-])", text):
            message = f"{quoted(document)} was expected, and never retrieved."
            yield Finding(Layer.RETRIEVAL, "missed_document", message, place, tool)


def _documents(step: Step) -> str:
    return "\n".join(f"{d.get('id', '')} {d.get('text', '')}" for d in step.documents)


def _result(step: Step) -> str:
    value = parsed(step.result)
    return "" if step.is_error else _words(step.result if value is None else value)


def _words(value: Any) -> str:
    return " ".join(leaf for _, leaf in leaves(value) if isinstance(leaf, str))


def _output(step: Step) -> str:
    if step.kind is Kind.TOOL_CALL:
        return spelling(step.arguments)
    return "" if step.kind in (Kind.SYSTEM, Kind.USER) else step.text


def _stems(text: str) -> set[str]:
    return set(_STEM.findall(text.casefold())) - _COMMON_STEMS
