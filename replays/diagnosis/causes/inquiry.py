"""One failed run and all that is known beside it, worked out once."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from evaluations.evidence.trajectory import Kind, Recording
from evaluations.scoring.layers import Finding, Rules, score_recording
from evaluations.scoring.layers.drift import Shapes
from evaluations.scoring.layers.run import Run, is_hand_off
from replays.diagnosis.causes.departures import Departure, changes_made, departures
from replays.diagnosis.causes.speech import AGREES, GOES_AHEAD, Topic
from replays.diagnosis.causes.transcript import Transcript

# Each is followed through the whole run, so these bounds keep the work linear.
MAX_DEPARTURES = 20
MAX_PASSING = 5


class Inquiry:
    def __init__(
        self,
        recording: Recording,
        rules: Rules,
        passing: Sequence[Recording],
        shapes: Shapes | None,
    ) -> None:
        self.recording, self.passing = recording, passing[:MAX_PASSING]
        self._shapes = shapes or Shapes.seen_in(self.passing)
        self.run = Run(recording, rules)
        self.steps = self.run.steps
        self.text = Transcript(self.steps)
        self.changes = [c for c in self.run.calls if c.changes_state and not c.step.is_error]
        self.lookups = [
            call for call in self.run.calls if not call.changes_state and not is_hand_off(call.name)
        ]

    @cached_property
    def expected(self) -> Sequence[dict[str, Any]] | None:
        """What the case expects, or else what a passing run of it did."""
        for recording in (self.recording, *self.passing):
            if recording.expected_calls is not None:
                return recording.expected_calls
        return changes_made(self.run, self.passing[0].trajectory.steps) if self.passing else None

    @cached_property
    def departures(self) -> list[Departure]:
        if self.expected is None:
            return []
        return list(islice(departures(self.run, self.expected), MAX_DEPARTURES))

    @cached_property
    def findings(self) -> list[Finding]:
        return score_recording(self.recording, self.run.rules, self._shapes).findings

    @cached_property
    def last_act(self) -> int:
        """The agent's last reply or call."""
        acts = [*self.text.replies[-1:], *(call.place for call in self.run.calls[-1:])]
        return max(acts, default=len(self.steps) - 1)

    @cached_property
    def ends_on_a_yes(self) -> bool:
        """The user tells the agent to go ahead, and the agent gets no further turn."""
        last = self.steps[-1]
        return last.kind is Kind.USER and bool(
            AGREES.match(last.text) and GOES_AHEAD.search(last.text)
        )

    def topic(self, tool: str) -> Topic:
        return Topic(tool, self._tool_names)

    @cached_property
    def _tool_names(self) -> set[str]:
        expected = (call["name"] for call in self.expected or ())
        return {*self.run.tools, *(call.name for call in self.run.calls), *expected}
