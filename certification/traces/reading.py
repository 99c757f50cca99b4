"""A trace's steps, laid out to be read as a conversation."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page

from evaluations.evidence.trajectory import Kind, Step
from evaluations.ledger.canonical import well_formed
from evaluations.traces.models import TraceFinding

STEPS_A_PAGE = 100
SHOWN_CHARACTERS = 700
# Past this a text is only in the download, so that no page runs to megabytes.
UNFOLDED_CHARACTERS = 10_000
_SPEAKERS = {
    Kind.SYSTEM: "System prompt",
    Kind.USER: "User",
    Kind.ASSISTANT: "Agent",
    Kind.REASONING: "Thinking",
    Kind.TOOL_CALL: "Tool call",
    Kind.RETRIEVAL: "Retrieval",
    Kind.MODEL_CALL: "Model call",
}


@dataclass(frozen=True, slots=True)
class Passage:
    label: str
    text: str
    is_data: bool = False

    @property
    def start(self) -> str:
        return _shown(self.text[:SHOWN_CHARACTERS])

    @property
    def whole(self) -> str:
        """Empty where the start is all of it."""
        return _shown(self.text[:UNFOLDED_CHARACTERS]) if len(self.text) > SHOWN_CHARACTERS else ""

    @property
    def left_out(self) -> int:
        return max(0, len(self.text) - UNFOLDED_CHARACTERS)


@dataclass(frozen=True, slots=True)
class Turn:
    number: int
    step: Step
    findings: list[TraceFinding]

    @property
    def speaker(self) -> str:
        return _SPEAKERS[self.step.kind]

    @property
    def is_faulty(self) -> bool:
        return any(not finding.overruled_at for finding in self.findings)

    @property
    def passages(self) -> list[Passage]:
        step = self.step
        if step.kind is Kind.TOOL_CALL:
            outcome = "Error" if step.is_error else "Result"
            result = "None was recorded." if step.result is None else step.result
            return [
                Passage("Arguments", spelt(step.arguments), True),
                Passage(outcome, result, True),
            ]
        if step.kind is Kind.RETRIEVAL:
            found = "\n\n".join(
                ": ".join(filter(None, [d.get("id"), d["text"]])) for d in step.documents
            )
            return [Passage("Query", step.text), Passage("Found", found or "Nothing.", True)]
        return [Passage("", step.text)]


def turns_on(page: Page, findings: Iterable[TraceFinding]) -> list[Turn]:
    at_step = defaultdict(list)
    for finding in findings:
        at_step[finding.step].append(finding)
    first = page.start_index()
    return [Turn(number, step, at_step[number - 1]) for number, step in enumerate(page, first)]


def address_of(step: int | None) -> str:
    """Relative to the trace's own page."""
    return "" if step is None else f"?page={step // STEPS_A_PAGE + 1}#step-{step + 1}"


def spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _shown(text: str) -> str:
    return well_formed(text).replace("\0", "\N{SYMBOL FOR NULL}")
