"""Tools that answer from a recording. No live tool is called, and no result is invented.

A recorded result is served only in the state that produced it. The state is the changes that have
taken effect so far, so nothing from after a change is served before it, nor the other way round.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evaluations.evidence.trajectory import Kind, Recording, Step, Tool
from evaluations.ledger import canonical
from evaluations.scoring.layers.rules import Rules
from evaluations.scoring.layers.run import Run
from replays.agents.playback.notes import Stub
from replays.agents.playback.script import as_call

type State = str
type Key = tuple[State, str]

NOT_RECORDED = "This call is not in the recording, and playback never makes up a result."


@dataclass(frozen=True, slots=True)
class Answer:
    step: Step
    is_divergence: bool = False
    # For a divergence: where its result came from, or empty if it has none.
    source: str = ""

    @property
    def result(self) -> str | None:
        return (as_call(self.step) or self.step).result


class Tape:
    def __init__(self, recording: Recording, rules: Rules) -> None:
        run = Run(recording, rules)
        self.recording = recording
        # A recording may show a tool in use and not say what it takes.
        used = {call.name: Tool(call.name) for call in run.calls}
        self.tools = list((used | run.tools).values())
        self.changes_state: Callable[[str], bool] = run.changes_state
        self._steps = recording.trajectory.steps
        self._places: dict[Key, list[int]] = defaultdict(list)
        self._states: list[State] = [""]
        for place, step in enumerate(self._steps):
            state = self._states[-1]
            if call := as_call(step):
                if step.actor != "user":
                    self._places[state, identity(call)].append(place)
                state = self.after(state, call)
            self._states.append(state)

    def state_at(self, place: int) -> State:
        return self._states[place]

    def after(self, state: State, call: Step) -> State:
        takes_effect = self.changes_state(call.name) and not call.is_error
        return canonical.digest([state, identity(call)]) if takes_effect else state

    def recorded(self, key: Key, start: int, end: int) -> list[Step]:
        return [self._steps[place] for place in self._places.get(key, ()) if start <= place < end]

    def answers(self) -> Iterator[tuple[Key, Step]]:
        for key, places in self._places.items():
            if (step := self._steps[places[0]]).result is not None:
                yield key, step


class Library:
    """What passing runs got for their calls, to answer one that a fix makes for the first time."""

    def __init__(self, passing: Iterable[Tape] = ()) -> None:
        self._answers: dict[Key, list[tuple[Recording, Step]]] = defaultdict(list)
        for tape in passing:
            for key, step in tape.answers():
                self._answers[key].append((tape.recording, step))

    def find(self, key: Key, asking: Recording) -> tuple[Recording, Step] | None:
        # A run's own later results must not reach the agent early by this road.
        found = [(run, step) for run, step in self._answers.get(key, ()) if run != asking]
        same_case = [(run, step) for run, step in found if run.case == asking.case]
        # In another case, a call with no arguments is about somebody else.
        found = same_case or [(run, step) for run, step in found if step.arguments]
        return found[0] if len({step.result for _, step in found}) == 1 else None


class Player:
    """The tools for the stretch of a tape from `start` to `end`, in the state that it began in."""

    def __init__(
        self, tape: Tape, start: int, end: int, stubs: Sequence[Stub], library: Library
    ) -> None:
        self._tape, self._start, self._end = tape, start, end
        self._stubs, self._library = stubs, library
        self._state = tape.state_at(start)
        self._served: Counter[Key] = Counter()

    def call(self, name: str, arguments: Any) -> Answer:
        call = Step(Kind.TOOL_CALL, name=name, arguments=arguments)
        key = self._state, identity(call)
        recorded = self._tape.recorded(key, self._start, self._end)
        if (occurrence := self._served[key]) < len(recorded):
            answer = Answer(replace(recorded[occurrence], message=None, result_message=None))
        else:
            answer = self._diverge(call, key)
        self._served[key] += 1
        self._state = self._tape.after(self._state, as_call(answer.step) or call)
        return answer

    def _diverge(self, call: Step, key: Key) -> Answer:
        def borrowed(donor: Step | Stub, source: str) -> Answer:
            return Answer(replace(call, result=donor.result, is_error=donor.is_error), True, source)

        if stub := next((s for s in self._stubs if s.answers(call.name, call.arguments)), None):
            return borrowed(stub, "a stub")
        # Nothing has changed since, or the key would differ.
        for earlier in self._tape.recorded(key, 0, self._end)[-1:]:
            if (donor := as_call(earlier)) and donor.result is not None:
                return borrowed(donor, "the last recorded answer")
        if found := self._library.find(key, self._tape.recording):
            return borrowed(found[1], f"a passing run ({found[0].case})")
        return Answer(call, True)


def identity(call: Step) -> str:
    return canonical.encode([call.name, call.arguments or {}]).decode()
