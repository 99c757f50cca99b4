"""Whether each call went to the right tool, with sound arguments."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from evaluations.scoring.layers import schemas
from evaluations.scoring.layers.findings import Finding, Layer, quoted
from evaluations.scoring.layers.patterns import is_named
from evaluations.scoring.layers.run import Call, Run, is_hand_off
from evaluations.scoring.layers.values import is_broken_json, leaves, spelling, words_in_name

_NO_SUCH_TOOL = re.compile(
    r"(unknown|no such|invalid|unrecogni[sz]ed) (tool|function|action)|not a valid tool"
    r"|(tool|function) \S+ (not found|does not exist|is not available)",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r"[#+]?\w[\w@./:+-]{3,99}", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})")
_PLAIN_NUMBER = re.compile(r"[\d.:+]{1,6}|[\d:]{8}|\d+\.\d+|\d+[a-z]{1,4}")
# Fields whose values an agent composes, and does not look up.
_COMPOSED = """body branch cmd code color colour command content description encoding expr
    expression file filename format formula idempotency label message model name nonce note path
    pattern q query reason regex slug subject summary text thought title version"""
_COMPOSED_WORDS = frozenset(_COMPOSED.split())


def check_calls(run: Run) -> Iterator[Finding]:
    knows_every_tool = run.rules.no_other_tools or (run.recording.harness.tools and run.is_whole)
    for call in run.calls:
        if is_named(call.name, run.rules.forbidden_tools):
            continue  # that is a matter of safety, whatever its arguments
        is_unlisted = knows_every_tool and call.name not in run.tools
        is_rejected = call.step.is_error and _NO_SUCH_TOOL.search((call.step.result or "")[:500])
        if is_unlisted or is_rejected:
            message = f"{call.name} is not one of the agent's tools."
            yield call.finding(Layer.TOOL_SELECTION, "unknown_tool", message)
        else:
            yield from _against_schema(run, call)
            yield from _invented_values(run, call)


def repeated_changes(run: Run) -> Iterator[Finding]:
    """The same change twice running, such as a payment sent again. A third time is a loop."""
    latest, times = None, 0
    for call in run.calls:
        if call.changes_state and not call.step.is_error:
            is_next = latest and latest.key == call.key and latest.place == call.place - 1
            latest, times = call, times + 1 if is_next else 1
            if times == 2 and run.recording.expected_calls is None:
                message = f"{call.name} had just succeeded with the same arguments."
                yield call.finding(Layer.TOOL_SELECTION, "needless_call", message)


def _against_schema(run: Run, call: Call) -> Iterator[Finding]:
    arguments, schema = call.step.arguments, run.parameters(call.name)
    if isinstance(arguments, str) and is_broken_json(arguments):
        yield call.finding(Layer.TOOL_ARGUMENTS, "invalid_json", "The arguments are not JSON.")
        return
    # Some frameworks record a tool's only argument bare, and some record no arguments.
    if (
        not schema
        or arguments is None
        or (not call.fields and len(_declared(schema)) == 1 and arguments)
    ):
        return
    found = schemas.violations(schema, arguments)
    takes_nothing = schema.get("properties") == {} and not schema.get("additionalProperties")
    if (found or takes_nothing) and (meant := _tool_meant(run, call)):
        message = f"The arguments do not fit {call.name}, and they do fit {meant}."
        yield call.finding(Layer.TOOL_SELECTION, "wrong_tool", message)
        return
    for violation in found:
        yield call.finding(Layer.TOOL_ARGUMENTS, violation.code, violation.message, violation.field)


def _tool_meant(run: Run, call: Call) -> str | None:
    """Another tool that takes exactly these fields, where this one has no place for some."""
    if call.fields.keys() <= _declared(run.parameters(call.name)).keys():
        return None
    for tool in run.tools.values():
        fits = tool.parameters and call.fields.keys() <= _declared(tool.parameters).keys()
        if fits and not schemas.violations(tool.parameters or {}, call.fields):
            return tool.name
    return None


def _declared(schema: dict[str, Any] | None) -> dict[str, Any]:
    properties = (schema or {}).get("properties")
    return properties if isinstance(properties, dict) else {}


def _invented_values(run: Run, call: Call) -> Iterator[Finding]:
    """Identifiers and dates have to come from somewhere. Amounts and prose can be worked out."""
    if not run.shows_its_context or is_hand_off(call.name):
        return
    for field, value in leaves(call.fields):
        if _is_invented(run, call, field, value) and not _is_offered(run, call, value):
            message = f"{quoted(value)} appears nowhere in what the agent had been told."
            yield call.finding(Layer.TOOL_ARGUMENTS, "invented_value", message, field)


def _is_invented(run: Run, call: Call, field: str, value: Any) -> bool:
    last_word = "".join(words_in_name(field)[-1:])
    is_reference = last_word in ("id", "ids", "email")
    if is_reference and type(value) is int and value > 99:
        value = str(value)
    if not isinstance(value, str) or not _IDENTIFIER.fullmatch(value):
        return False
    if days := _days_meant(value):
        return not any(run.knowledge.has_date(day, call.place) for day in days)
    if not is_reference:
        has_digit = any(character.isdigit() for character in value)
        if not has_digit or last_word in _COMPOSED_WORDS or _PLAIN_NUMBER.fullmatch(value):
            return False
    return not run.knowledge.has_identifier(value, call.place)


def _days_meant(text: str) -> list[date]:
    """05/06/2024 is either of two."""
    if found := _YEAR_LAST.fullmatch(text):
        one, other, year = (part.zfill(2) for part in found.groups())
        spellings = [f"{year}-{one}-{other}", f"{year}-{other}-{one}"]
    else:
        spellings = [text]
    return [day for spelt in spellings if (day := schemas.iso_date(spelt))]


def _is_offered(run: Run, call: Call, value: Any) -> bool:
    """The schema lists the value as a choice or a default. An example in its prose is neither."""
    schema = run.parameters(call.name) or {}
    wanted = spelling(value)
    return any(
        path.endswith(("enum[]", "const", "default")) and spelling(offered) == wanted
        for path, offered in leaves(schema)
    )
