"""One turn of the agent under test: what it is given, and what it does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from evaluations.evidence.trajectory import Kind, Step, Tool, turn
from replays.agents.playback.script import Message
from replays.agents.playback.tape import Answer, Player


class AgentFailed(Exception):
    """The agent hung, crashed or looped. That fails its case, and the run goes on."""


class Obstacle(Exception):
    """The agent could not be run, through no fault of its own."""


@dataclass
class Turn:
    # The conversation so far, without the system prompt that it was recorded under.
    messages: list[Message]
    recorded_prompt: str
    tools: Sequence[Tool]
    # When the conversation was recorded, in ISO 8601, if that is known.
    now: str | None
    # None when the agent is answering a suite's case, with its own live tools.
    player: Player | None
    max_calls: int
    # The model that plays it, where Rejudge knows: a callable or an endpoint chooses its own.
    model: str = ""
    done: list[Answer] = field(default_factory=list)
    # A call got no answer. What the agent says after that rests on nothing, and is not kept.
    is_cut_short: bool = False

    def call(self, name: str, arguments: Any) -> Answer:
        if self.player:
            return self.keep(self.player.call(name, arguments))
        return self.keep(Answer(Step(Kind.TOOL_CALL, name=name, arguments=arguments)))

    def keep(self, answer: Answer) -> Answer:
        if self.is_looping:
            raise AgentFailed(f"It made over {self.max_calls} calls in one turn.")
        self.done.append(answer)
        self.is_cut_short |= answer.result is None
        return answer

    def say(self, text: str) -> None:
        if not self.is_cut_short:
            self.done += map(Answer, turn(Kind.ASSISTANT, text))

    @property
    def is_looping(self) -> bool:
        return sum(a.step.kind is not Kind.ASSISTANT for a in self.done) >= self.max_calls

    @property
    def tool_schemas(self) -> list[dict[str, Any]]:
        return [
            {
                "name": tool.name,
                "description": tool.description,
                "parameters": {"type": "object"} | (tool.parameters or {}),
            }
            for tool in self.tools
        ]


class Agent(Protocol):
    # The system prompt that it runs under, where Rejudge knows it to differ from the recording's.
    prompt: str | None

    async def play(self, turn: Turn, seconds: float) -> None:
        """Act until the turn is over. May raise `AgentFailed`, `Obstacle` or `TimeoutError`."""
