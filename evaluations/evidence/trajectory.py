"""The one type that every evidence format is read into."""

import unicodedata
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, Self

from evaluations.errors import Place


class Kind(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    REASONING = "reasoning"
    TOOL_CALL = "tool_call"
    # `text` is the query, and `documents` what came back.
    RETRIEVAL = "retrieval"
    # A call to a model whose reply the user did not see. `text` is that reply.
    MODEL_CALL = "model_call"


@dataclass(frozen=True, slots=True)
class Step:
    """A turn, or a tool call together with what came back."""

    kind: Kind
    text: str = ""
    name: str = ""
    arguments: Any = None
    # The text that the agent saw. None where the call was never answered.
    result: str | None = None
    is_error: bool = False
    # Who acted, where it was not the agent itself: a sub-agent's name, or "user".
    actor: str = ""
    # Each has a "text", and an "id" where the retriever gave one.
    documents: list[dict[str, str]] = field(default_factory=list)
    # Places in the source's own list of messages, from 0: of this step, and of a call's result.
    message: int | None = field(default=None, compare=False)
    result_message: int | None = field(default=None, compare=False)

    def document(self) -> dict[str, Any]:
        """Defaults are left out, so that adding a field changes no existing hash."""
        document: dict[str, Any] = {"kind": self.kind.value}
        if self.kind is Kind.TOOL_CALL:
            document |= {"name": self.name, "arguments": self.arguments}
        if self.result is not None:
            document["result"] = self.result
        optional = {
            "name": self.name,
            "text": self.text,
            "is_error": self.is_error,
            "actor": self.actor,
            "documents": self.documents,
        }
        return document | {key: value for key, value in optional.items() if value}

    def placed_document(self) -> dict[str, Any]:
        places = {"message": self.message, "result_message": self.result_message}
        return self.document() | {key: at for key, at in places.items() if at is not None}


@dataclass(frozen=True, slots=True)
class Trajectory:
    """One run of an agent on one case: the conversation, and nothing about how it was saved."""

    steps: tuple[Step, ...]

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        return cls(tuple(Step(**s | {"kind": Kind(s["kind"])}) for s in document["steps"]))

    def document(self) -> dict[str, Any]:
        return {"steps": [step.document() for step in self.steps]}

    @property
    def tool_calls(self) -> list[Step]:
        return [s for s in self.steps if s.kind is Kind.TOOL_CALL and s.actor != "user"]

    @property
    def answer(self) -> str:
        return next((s.text for s in reversed(self.steps) if s.kind is Kind.ASSISTANT), "")

    @property
    def is_silent(self) -> bool:
        """The agent wrote nothing and called nothing."""
        return not self.answer and not self.tool_calls

    def asked(self, question: str) -> Self:
        """Supply the user's turn where only the agent's side was saved."""
        if any(step.kind is Kind.USER for step in self.steps):
            return self
        opening = next(
            (i for i, step in enumerate(self.steps) if step.kind is not Kind.SYSTEM),
            len(self.steps),
        )
        return type(self)(
            (*self.steps[:opening], *turn(Kind.USER, question), *self.steps[opening:])
        )


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str = ""
    # JSON Schemas of its arguments and of its result.
    parameters: dict[str, Any] | None = None
    returns: dict[str, Any] | None = None
    # None where nobody has said.
    changes_state: bool | None = None

    def document(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value not in (None, "")}


@dataclass(frozen=True, slots=True)
class Harness:
    """What the agent was made of when it ran."""

    model: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    tools: tuple[Tool, ...] = ()
    release: str = ""

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        tools = tuple(Tool(**tool) for tool in document.get("tools", ()))
        fields: dict[str, Any] = document | {"tools": tools}
        return cls(**fields)

    def document(self) -> dict[str, Any]:
        document = {
            "model": self.model,
            "parameters": self.parameters,
            "tools": [tool.document() for tool in self.tools],
            "release": self.release,
        }
        return {key: value for key, value in document.items() if value}


@dataclass(frozen=True, slots=True)
class Recording:
    """A trajectory as a file gave it."""

    case: str
    trajectory: Trajectory
    place: Place = field(compare=False)
    # Outcomes, timings and unknown fields: kept, but never hashed with it or shown to a judge.
    annex: dict[str, Any] = field(default_factory=dict)
    harness: Harness = field(default_factory=Harness)
    # From 0 (failed) to 1 (succeeded), where the source knows how the run ended.
    outcome: float | None = None
    # What the source says should have happened, in the form of `Case.expected_calls`.
    # One with `"actor": "user"` is the user's to make, at the agent's request.
    expected_calls: tuple[dict[str, Any], ...] | None = None
    # Things that the source says the agent should have told the user.
    expected_outputs: tuple[str, ...] = ()
    # Why the trajectory may lack something, each with the setting to change.
    gaps: tuple[str, ...] = ()
    # Kinds of content that are not text, such as "image". A placeholder stands for each.
    omitted: tuple[str, ...] = ()
    # False where the source named no case, and `case` is a trace id or an ordinal.
    has_case_id: bool = True

    @classmethod
    def from_document(cls, document: dict[str, Any], place: Place | None = None) -> Self:
        expected_calls = document.get("expected_calls")
        return cls(
            document["case"],
            Trajectory.from_document(document),
            place or Place(f"recording {document['case']}"),
            annex=document.get("annex", {}),
            harness=Harness.from_document(document.get("harness", {})),
            outcome=document.get("outcome"),
            expected_calls=None if expected_calls is None else tuple(expected_calls),
            expected_outputs=tuple(document.get("expected_outputs", ())),
            gaps=tuple(document.get("gaps", ())),
            omitted=tuple(document.get("omitted", ())),
            has_case_id=document.get("has_case_id", True),
        )

    def document(self) -> dict[str, Any]:
        """All but the place of the file. JSON Lines of these are a readable format."""
        steps = [step.placed_document() for step in self.trajectory.steps]
        return {"case": self.case, "steps": steps} | self.circumstances()

    def circumstances(self) -> dict[str, Any]:
        """What is known of the run besides its case and its conversation."""
        optional = {
            "harness": self.harness.document() or None,
            "outcome": self.outcome,
            "expected_calls": None if self.expected_calls is None else list(self.expected_calls),
            "expected_outputs": list(self.expected_outputs) or None,
            "gaps": list(self.gaps) or None,
            "omitted": list(self.omitted) or None,
            "has_case_id": None if self.has_case_id else False,
            "annex": self.annex or None,
        }
        return {key: value for key, value in optional.items() if value is not None}


def clean_text(text: str) -> str:
    """Drop what editors and spreadsheets change unasked: line ends, accents' form, outer space."""
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip()


def turn(kind: Kind, text: str, message: int | None = None) -> list[Step]:
    """A step for this text, or none if it is blank."""
    text = clean_text(text)
    return [Step(kind, text, message=message)] if text else []
