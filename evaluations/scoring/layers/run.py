"""One run as the checks see it, with what several of them need worked out once."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from evaluations.evidence.trajectory import Kind, Recording, Step, Tool
from evaluations.scoring.layers.findings import Finding, Layer
from evaluations.scoring.layers.knowledge import Knowledge
from evaluations.scoring.layers.rules import Rules, overlaid
from evaluations.scoring.layers.values import spelling, words_in_name

_READS = """analyse analyze browse calculate can check compare compute convert count describe
    estimate fetch find get has inspect is list load look lookup preview query read retrieve search
    show summarise summarize think validate verify view"""
_WRITES = """activate add apply approve archive assign block book buy cancel change charge clear
    close commit create deactivate delete deploy disable disconnect drop edit enable exchange grant
    insert install invite issue kill lock make mark merge modify move patch pay place post publish
    purchase push put reboot redeem refuel refund register reject remove rename renew replace
    reschedule reserve reset restart restore resume return revoke save schedule sell send set
    submit subscribe suspend terminate toggle transfer unlock unsubscribe update upgrade upload
    upsert withdraw write"""
_VERBS = dict.fromkeys(_READS.split(), False) | dict.fromkeys(_WRITES.split(), True)
_PEOPLE = {"human", "humans", "person", "operator", "staff", "supervisor", "representative"}


@lru_cache(maxsize=4096)
def is_hand_off(tool: str) -> bool:
    words = words_in_name(tool)
    if {"handoff", "handover", "delegate", "escalate"} & set(words):
        return True
    receivers = {"agent", "agents", "assistant", *_PEOPLE}
    return bool({"transfer", "hand"} & set(words) and receivers & set(words))


def is_hand_over_to_a_person(tool: str) -> bool:
    return is_hand_off(tool) and bool({"escalate", *_PEOPLE} & set(words_in_name(tool)))


@lru_cache(maxsize=4096)
def guess_changes_state(tool: str) -> bool:
    """The first verb in the name decides. A hand-off, or no known verb, changes nothing."""
    verbs = (_VERBS[word] for word in words_in_name(tool) if word in _VERBS)
    return not is_hand_off(tool) and next(verbs, False)


@dataclass(frozen=True)
class Call:
    """A tool call that the agent made."""

    place: int
    step: Step
    changes_state: bool

    @property
    def name(self) -> str:
        return self.step.name

    @property
    def fields(self) -> dict[str, Any]:
        return self.step.arguments if isinstance(self.step.arguments, dict) else {}

    @cached_property
    def key(self) -> tuple[str, str]:
        return self.name, spelling(self.step.arguments)

    def finding(self, layer: Layer, code: str, message: str, field: str = "") -> Finding:
        return Finding(layer, code, message, self.place, self.name, field)


class Run:
    def __init__(self, recording: Recording, rules: Rules) -> None:
        self.recording, self.rules = recording, rules
        self.steps = recording.trajectory.steps
        self.tools: dict[str, Tool] = overlaid(recording.harness.tools, rules.tools)
        self.guesses: dict[str, bool] = {}
        self.calls = [
            Call(place, step, self.changes_state(step.name))
            for place, step in enumerate(self.steps)
            if step.kind is Kind.TOOL_CALL and step.actor != "user"
        ]
        self.replies = [(i, s) for i, s in enumerate(self.steps) if s.kind is Kind.ASSISTANT]

    def changes_state(self, name: str) -> bool:
        tool = self.tools.get(name)
        if tool and tool.changes_state is not None:
            return tool.changes_state
        return self.guesses.setdefault(name, guess_changes_state(name))

    def parameters(self, name: str) -> dict[str, Any] | None:
        return self.tools[name].parameters if name in self.tools else None

    @property
    def is_whole(self) -> bool:
        """In a trace with gaps, that something is absent proves nothing."""
        return not self.recording.gaps

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge(self.steps)

    @cached_property
    def shows_its_context(self) -> bool:
        return self.is_whole and any(step.kind is Kind.USER for step in self.steps)

    @cached_property
    def has_results(self) -> bool:
        return any(step.result is not None or step.documents for step in self.steps)
