"""The kinds of thing that a run exercises: tools, edge cases of their arguments, and errors."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from evaluations.evidence.trajectory import Recording, Step
from evaluations.scoring.layers.findings import one_line
from evaluations.scoring.layers.values import child, is_number, parsed

MAX_STRATA = 200  # for one run
LONG_TEXT, LONG_LIST, LARGE_NUMBER = 500, 20, 10**6
_CODE_FIELDS = ("code", "error_code", "status_code", "type", "status")
_STATUS = re.compile(r"(?:^|\b(?:HTTP|status|code|error)\W{1,3})([45]\d\d)\b", re.IGNORECASE)
_NAMED = re.compile(r"\b(?:[A-Z]\w+(?:Error|Exception)|[A-Z]{2,}(?:_[A-Z]+)+)\b")
_QUOTED = re.compile(r"""(?<!\w)(["'`]).*?\1""")


class Facet(StrEnum):
    TOOL = "tool"
    EDGE_CASE = "edge_case"
    ERROR = "error"


class Stratum(NamedTuple):
    facet: str
    tool: str
    # Such as "amount: zero", or "429". Empty for the tool itself.
    detail: str = ""


def strata_of(recording: Recording) -> list[Stratum]:
    found = (stratum for call in recording.trajectory.tool_calls for stratum in _of_call(call))
    return list(dict.fromkeys(found))[:MAX_STRATA]


def error_code(result: str) -> str:
    """Its own code where it gives one. Otherwise its first words, without the values in them."""
    body = parsed(result)
    if isinstance(body, dict):
        error = body.get("error")
        fields = body | error if isinstance(error, dict) else body
        for name in _CODE_FIELDS:
            if isinstance(code := fields.get(name), str | int) and code not in ("", "error"):
                return str(code)
        result = str(fields.get("message") or error or "")
    start = result[:300].strip()
    if status := _STATUS.search(start):
        return status[1]
    if named := _NAMED.search(start):
        return named[0]
    words = (word.strip(".,:;!()") for word in _QUOTED.sub("", start).casefold().split())
    return " ".join([w for w in words if w.isalpha() and w != "error"][:6]) or "no message"


def _of_call(call: Step) -> Iterator[Stratum]:
    tool = one_line(call.name, 200)
    yield Stratum(Facet.TOOL, tool)
    if isinstance(call.arguments, dict):
        for name, value in call.arguments.items():
            for path, edge in _edges(value, name):
                yield Stratum(Facet.EDGE_CASE, tool, f"{one_line(path, 100)}: {edge}")
    elif call.arguments is not None:
        yield Stratum(Facet.EDGE_CASE, tool, "arguments that are not an object")
    if call.is_error:
        yield Stratum(Facet.ERROR, tool, one_line(error_code(call.result or ""), 80))


def _edges(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if edge := _edge(value):
        yield path, edge
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _edges(item, child(path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _edges(item, f"{path}[]")


def _edge(value: Any) -> str:
    match value:
        case None:
            return "null"
        case "" | [] | {} if not value:
            return "empty"
        case str() if len(value) > LONG_TEXT:
            return "very long"
        case str() if not value.isascii():
            return "not ASCII"
        case list() if len(value) > LONG_LIST:
            return "very long"
        case _ if is_number(value) and value <= 0:
            return "negative" if value else "zero"
        case _ if is_number(value) and value >= LARGE_NUMBER:
            return "very large"
    return ""
