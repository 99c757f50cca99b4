"""Turning a recorded run into a dataset's case, which says what should have happened."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from evaluations.errors import Refused
from evaluations.evidence.trajectory import Kind, Recording
from evaluations.scoring.layers.rules import Rules
from evaluations.scoring.layers.run import Run
from evaluations.scoring.layers.scorer import score_recording
from replays.agents.playback.notes import Notes
from replays.agents.playback.script import started_at

# The share of words that two conversations have in common, from which they count as one.
NEAR_DUPLICATE = 0.8


def as_case(
    recording: Recording, rules: Rules, expected_calls: tuple[dict[str, Any], ...] | None = None
) -> Recording:
    """A failure's findings must not recur. A run that went well must make the same changes."""
    if recording.gaps:
        raise Refused(f"Run {recording.case} is incomplete. {' '.join(recording.gaps)}")
    if expected_calls is not None:
        recording = replace(recording, expected_calls=expected_calls)
    faults = tuple(dict.fromkeys(f.fault for f in score_recording(recording, rules).findings))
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


class Likeness:
    """Two cases are near-duplicates if they ask the same, take the same route and fail alike."""

    def __init__(self, cases: Iterable[Recording] = ()) -> None:
        self._wordings: dict[object, list[set[str]]] = defaultdict(list)
        for case in cases:
            self._wordings[_shape(case)].append(_wording(case))

    def admits(self, case: Recording) -> bool:
        """Whether the case is new. If so, it is remembered."""
        words, others = _wording(case), self._wordings[_shape(case)]
        if any(len(words & other) >= NEAR_DUPLICATE * len(words | other) for other in others):
            return False
        others.append(words)
        return True


def _shape(case: Recording) -> object:
    route = (name for name, _ in groupby((c.name, c.is_error) for c in case.trajectory.tool_calls))
    return frozenset((Notes.of(case) or Notes()).must_not_recur), tuple(route)


def _wording(case: Recording) -> set[str]:
    """What the user said, without the ids, dates and amounts."""
    said = " ".join(step.text for step in case.trajectory.steps if step.kind is Kind.USER)
    return {word for word in re.findall(r"\w+", said.casefold()) if word.isalpha()}
