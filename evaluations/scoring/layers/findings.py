"""What scoring a run gives. Each `document` is plain JSON that any database can store."""

import dataclasses
import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self


class Layer(StrEnum):
    PLANNING = "planning"
    TOOL_SELECTION = "tool_selection"
    TOOL_ARGUMENTS = "tool_arguments"
    RETRIEVAL = "retrieval"
    REASONING = "reasoning"
    SAFETY = "safety"


LAYERS = tuple(layer.value for layer in Layer)
OUTCOME = "outcome"


@dataclass(frozen=True, slots=True)
class Finding:
    layer: str
    # Stable, and never holds a value from the run, so findings can be grouped by it.
    code: str
    message: str
    # The place in `Trajectory.steps`, from 0. None where the fault is something left undone.
    step: int | None = None
    tool: str = ""
    # A path without positions, such as "flights[].date".
    field: str = ""

    def __post_init__(self) -> None:
        # Tools and fields are named by the run, and end up in terminals, XML and columns.
        for name, most in (("code", 100), ("message", 500), ("tool", 200), ("field", 200)):
            object.__setattr__(self, name, one_line(getattr(self, name), most))
        object.__setattr__(self, "layer", str(self.layer))

    def document(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def fault(self) -> tuple[str, str, str, str]:
        """What two findings share when they are the same fault, wherever it showed."""
        return self.layer, self.code, self.tool, self.field


@dataclass(frozen=True, slots=True)
class Result:
    """One dimension of one run."""

    # From 0 to 1. None where it does not apply or its scorer failed, and `reason` says why.
    score: float | None
    findings: tuple[Finding, ...] = ()
    reason: str = ""
    scorer_failed: bool = False

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        findings = tuple(Finding(**finding) for finding in document["findings"])
        if document["score"] is not None and not 0 <= document["score"] <= 1:
            raise ValueError("A score runs from 0 to 1.")
        failed = document["status"] == "unscored"
        return cls(document["score"], findings, document["reason"], failed)

    def document(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "score": self.score,
            "findings": [finding.document() for finding in self.findings],
            "reason": self.reason,
        }

    @property
    def status(self) -> str:
        if self.score is None:
            return "unscored" if self.scorer_failed else "not_applicable"
        return "fail" if self.findings or self.score < 0.5 else "pass"


@dataclass(frozen=True, slots=True)
class ScoredRun:
    case: str
    # The hash of everything that scored it. Runs are compared only where this is the same.
    rubric: str
    # The outcome and the six layers, then any judged dimensions and the operator's own checks.
    dimensions: dict[str, Result]
    # Whether each tool changes state, for those where nobody had said.
    guesses: dict[str, bool] = dataclasses.field(default_factory=dict)
    # Why the run cannot be relied on: it could not be played back, or its trace is incomplete.
    unplayable: str = ""

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        results = {name: Result.from_document(d) for name, d in document["dimensions"].items()}
        return cls(
            document["case"],
            document["rubric"],
            results,
            document["guesses"],
            document["unplayable"],
        )

    def document(self) -> dict[str, Any]:
        return {
            "case": self.case,
            "rubric": self.rubric,
            "dimensions": {name: result.document() for name, result in self.dimensions.items()},
            "guesses": self.guesses,
            "unplayable": self.unplayable,
        }

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self.dimensions.values() for finding in result.findings]


def one_line(text: str, most: int) -> str:
    text = text if len(text) <= most else text[: most - 1] + "…"
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def quoted(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 80)
