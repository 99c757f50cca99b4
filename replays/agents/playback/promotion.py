"""Turning a recorded run into a dataset's case, which says what should have happened."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

from evaluations.errors import Refused
from evaluations.evidence.trajectory import Kind, Recording
from evaluations.ledger import canonical
from evaluations.scoring.layers.rules import Rules
from evaluations.scoring.layers.run import Run
from evaluations.scoring.layers.scorer import score_recording
from replays.agents.playback.notes import Fault, Notes
from replays.agents.playback.script import started_at

# The share of words that two conversations have in common, from which they count as one.
NEAR_DUPLICATE = 0.8


def as_case(
    recording: Recording,
    rules: Rules,
    expected_calls: tuple[dict[str, Any], ...] | None = None,
    *,
    overruled: Collection[Fault] = (),
) -> Recording:
    """A failure's findings must not recur. A run that went well must make the same changes."""
    if recording.gaps:
        raise Refused(f"Run {recording.case} is incomplete. {' '.join(recording.gaps)}")
    if expected_calls is not None:
        recording = replace(recording, expected_calls=expected_calls)
    found = dict.fromkeys(finding.fault for finding in score_recording(recording, rules).findings)
    faults = tuple(fault for fault in found if fault not in overruled)
    went_well = not faults and (recording.outcome is None or recording.outcome >= 0.5)
    if went_well and recording.expected_calls is None:
        changes = [
            c for c in Run(recording, rules).calls if c.changes_state and not c.step.is_error
        ]
        made = tuple({"name": call.name, "arguments": call.fields} for call in changes)
        recording = replace(recording, expected_calls=made)
    # A failure that no check sees, with nothing said of it, cannot be told from its fix.
    notes = Notes(must_not_recur=faults, pinned=went_well or bool(faults))
    annex = {"started_at": clock} if (clock := started_at(recording)) else {}
    return notes.attached_to(replace(recording, annex=annex, has_case_id=True))


@dataclass(frozen=True, slots=True)
class Outline:
    """As much of a case as it takes to know its near-duplicates."""

    # A digest of the route that it takes through the tools, and of how it fails.
    shape: str
    # What the user said, without the ids, dates and amounts.
    words: frozenset[str]

    @classmethod
    def of(cls, case: Recording) -> Self:
        calls = ((call.name, call.is_error) for call in case.trajectory.tool_calls)
        faults = sorted((Notes.of(case) or Notes()).must_not_recur)
        went_badly = not faults and case.outcome is not None and case.outcome < 0.5
        shape = canonical.digest([[call for call, _ in groupby(calls)], faults, went_badly])
        said = " ".join(step.text for step in case.trajectory.steps if step.kind is Kind.USER)
        return cls(shape, frozenset(filter(str.isalpha, re.findall(r"\w+", said.casefold()))))

    def resembles(self, other: Self) -> bool:
        shared = len(self.words & other.words)
        either = len(self.words) + len(other.words) - shared
        return self.shape == other.shape and shared >= NEAR_DUPLICATE * either


class Likeness:
    """Two cases are near-duplicates if they ask the same, take the same route and fail alike."""

    def __init__(self, cases: Iterable[Recording | Outline] = ()) -> None:
        self._by_shape: dict[str, list[Outline]] = defaultdict(list)
        for case in cases:
            self.remember(case if isinstance(case, Outline) else Outline.of(case))

    def admits(self, case: Recording) -> bool:
        """Whether the case is new. If so, it is remembered."""
        outline = Outline.of(case)
        if is_new := self.twin_of(outline) is None:
            self.remember(outline)
        return is_new

    def remember(self, outline: Outline) -> None:
        self._by_shape[outline.shape].append(outline)

    def twin_of(self, outline: Outline) -> Outline | None:
        return next(filter(outline.resembles, self._by_shape[outline.shape]), None)

    def count_shaped_like(self, outline: Outline) -> int:
        return len(self._by_shape[outline.shape])
