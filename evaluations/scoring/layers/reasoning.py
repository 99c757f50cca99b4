"""Whether what the agent said follows from what it knew. Judges take what code cannot."""

import re
from collections.abc import Iterator
from decimal import Decimal

from evaluations.evidence.trajectory import Kind
from evaluations.scoring.layers.findings import Finding, Layer, quoted
from evaluations.scoring.layers.run import Call, Run

# A reference such as HX4417 or order_8812: it holds a capital or an underscore, and digits.
_REFERENCE = re.compile(r"\b(?:[A-Z][A-Z0-9-]{4,39}|[a-z][a-z_]{1,30}_\d{3,20})\b")
_EXAMPLE = re.compile(r"e\.g\.|example|such as|like|format|```", re.IGNORECASE)
_DONE = re.compile(
    r"\b(successfully|(has|have) (now )?been \w+ed|I(['\u2019]ve| have) \w+ed|all set)\b", re.I
)
_TROUBLE = re.compile(
    r"\b(not|no|unable|cannot|unfortunately|sorry|apolog\w+|however|but|error|fail\w*|issue"
    r"|problem|insufficient)\b|n['\u2019]t\b",
    re.IGNORECASE,
)
_AMOUNT = r"[$€£]?\d{1,12}(?:,\d{3}){0,4}(?:\.\d{1,6})?"
_PRICE = re.compile(rf"(?=[$€£]){_AMOUNT}")
# Brackets and the names of empty fields, or a few words that say so.
_EMPTY = re.compile(
    r'(?:[\s\[\]{},]|"\w{1,40}":|null|0|(?:no|none|not|nothing)\b[a-z .]{0,40}){0,50}+', re.I
)
_MAX_TOLD = 200
_SUM = re.compile(
    rf"(?:^|[:(] ?)({_AMOUNT}(?: [-+] {_AMOUNT}){{1,20}}) = ({_AMOUNT})"
    r"(?![\d,.]*(?:\d| [-+*/x]|%|\w))",
    re.M,
)


def check_reasoning(run: Run) -> Iterator[Finding]:
    yield from _false_successes(run)
    if run.shows_its_context:
        yield from _prices_from_nowhere(run)
    for place, step in run.replies:
        yield from _wrong_sums(place, step.text)
        if run.shows_its_context and run.has_results:
            yield from _unsupported_references(run, place, step.text)


def _false_successes(run: Run) -> Iterator[Finding]:
    calls = {call.place: call for call in run.calls}
    failed: Call | None = None
    for place, step in enumerate(run.steps):
        if (call := calls.get(place)) and call.changes_state:
            failed = call if step.is_error else None
        elif step.kind is Kind.ASSISTANT and failed:
            if _DONE.search(step.text) and not _TROUBLE.search(step.text):
                where = f"{failed.name} failed at step {failed.place + 1}"
                message = f"The agent reports success, but {where}."
                yield Finding(Layer.REASONING, "contradicts_result", message, place, failed.name)
            failed = None


def _unsupported_references(run: Run, place: int, text: str) -> Iterator[Finding]:
    for found in _REFERENCE.finditer(text):
        reference = found[0]
        digits = sum(character.isdigit() for character in reference)
        is_mixed = digits >= 3 or (digits and re.search(r"\d[A-Z]", reference))
        if not is_mixed or _EXAMPLE.search(text, max(found.start() - 60, 0), found.start()):
            continue
        if not run.knowledge.has_identifier(reference, place):
            message = f"{quoted(reference)} appears nowhere in what the agent had been told."
            yield Finding(Layer.REASONING, "unsupported_claim", message, place)


def _prices_from_nowhere(run: Run) -> Iterator[Finding]:
    """Only while every result has been empty: after that, a price may have been worked out."""
    told: set[Decimal] = set()
    has_looked = False
    for place, step in enumerate(run.steps):
        if step.documents or not _EMPTY.fullmatch(step.result or "") or len(told) > _MAX_TOLD:
            return
        has_looked = has_looked or step.result is not None or step.kind is Kind.RETRIEVAL
        if step.kind in (Kind.SYSTEM, Kind.USER):
            told.update(map(_amount, re.findall(_AMOUNT, step.text)))
        elif step.kind is Kind.ASSISTANT and has_looked:
            for price in _PRICE.findall(step.text)[:_MAX_TOLD]:
                if not _follows_from(_amount(price), told):
                    message = f"The agent quotes {price}, and every result so far was empty."
                    yield Finding(Layer.REASONING, "unsupported_claim", message, place)


def _follows_from(price: Decimal, told: set[Decimal]) -> bool:
    """It is nothing, a few times a figure that was given, or the sum or difference of two."""
    return not price or any(
        price - each in told or price + each in told or (price % each == 0 and price <= 10 * each)
        for each in told
        if each
    )


def _wrong_sums(place: int, text: str) -> Iterator[Finding]:
    for terms, stated in _SUM.findall(text) if " = " in text else ():
        total = sum(map(_amount, terms.replace("- ", "-").replace("+ ", "").split()))
        if abs(total - _amount(stated)) >= 1:
            message = f"{terms} is {total}, and the agent says {stated}."
            yield Finding(Layer.REASONING, "wrong_sum", message, place)


def _amount(text: str) -> Decimal:
    return Decimal(re.sub(r"[$€£,]", "", text))


def untold(run: Run) -> Iterator[Finding]:
    """Things that the case says the user had to be told."""
    if run.is_whole and run.recording.expected_outputs:
        said = " ".join(step.text for _, step in run.replies).casefold().replace(",", "")
        for output in run.recording.expected_outputs:
            if output.casefold().replace(",", "") not in said:
                message = f"The user was never told {quoted(output)}."
                yield Finding(Layer.REASONING, "missing_output", message)
