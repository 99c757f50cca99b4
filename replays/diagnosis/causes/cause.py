"""What a diagnosis gives. Each `document` is plain JSON that any database can store."""

import re
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self

from evaluations.scoring.layers.findings import one_line

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Component(StrEnum):
    MODEL = "model"
    # The prompt, the tools' descriptions, the choice of model and its parameters.
    HARNESS = "harness"
    # Tools, their data, and the user.
    ENVIRONMENT = "environment"
    GRADER = "grader"


class FixKind(StrEnum):
    PROMPT = "prompt"
    TOOL_DESCRIPTION = "tool_description"
    TOOL = "tool"
    DATA = "data"
    GRADER = "grader"
    # The choice of model, or its parameters.
    SETTINGS = "settings"


@dataclass(frozen=True, slots=True)
class Fix:
    kind: FixKind
    # For a prompt or a tool's description, words that could be added to it as they are.
    text: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", one_line(self.text, 600))


@dataclass(frozen=True, slots=True)
class Quote:
    """Words that stand in a step exactly as they are here."""

    step: int
    text: str
    # The place in the source's list of messages.
    message: int

    def __post_init__(self) -> None:
        # Cut, and not mended, so that what is left is still verbatim.
        object.__setattr__(self, "text", max(_UNSTORABLE.split(self.text), key=len))

    def document(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, slots=True)
class Cause:
    # Stable, and never holds a value from the run, so causes can be grouped by it.
    code: str
    layer: str
    component: Component
    summary: str
    fix: Fix
    # Places in `Trajectory.steps`: where the run went wrong, then where that showed.
    steps: tuple[int, ...]
    # The place in the source's list of messages where it went wrong.
    message: int
    evidence: tuple[Quote, ...] = ()
    # From 0 to 1. It orders the causes of one run, and is not a probability.
    weight: float = 0.5
    tool: str = ""
    field: str = ""
    # The judge that upheld it. Empty where checks alone found it.
    judge: str = ""

    def __post_init__(self) -> None:
        for name, most in (("summary", 600), ("tool", 200), ("field", 200)):
            object.__setattr__(self, name, one_line(getattr(self, name), most))
        object.__setattr__(self, "layer", str(self.layer))

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        plain = ("code", "layer", "summary", "message", "weight", "tool", "field", "judge")
        return cls(
            component=Component(document["component"]),
            fix=Fix(FixKind(document["fix_kind"]), document["fix"]),
            steps=tuple(document["steps"]),
            evidence=tuple(Quote(**quote) for quote in document["evidence"]),
            **{name: document[name] for name in plain},
        )

    def document(self) -> dict[str, Any]:
        return {
            "message": self.message,
            "layer": self.layer,
            "component": self.component.value,
            "fix": self.fix.text,
            "fix_kind": self.fix.kind.value,
            "code": self.code,
            "summary": self.summary,
            "steps": list(self.steps),
            "evidence": [quote.document() for quote in self.evidence],
            "weight": self.weight,
            "tool": self.tool,
            "field": self.field,
            "judge": self.judge,
        }

    @property
    def step(self) -> int:
        return self.steps[0]
