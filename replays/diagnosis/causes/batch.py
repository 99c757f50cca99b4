"""Diagnosing every failed run among many, each beside the runs of its case that passed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from evaluations.evidence.trajectory import Kind, Recording
from evaluations.scoring.layers import Result, Rules, score_recording
from evaluations.scoring.layers.drift import Shapes
from replays.diagnosis.causes.cause import Cause
from replays.diagnosis.causes.passes import Overturned
from replays.diagnosis.causes.ranking import diagnose


@dataclass(frozen=True, slots=True)
class Diagnosis:
    recording: Recording
    # Its place among the runs that were given, from 0, since a case may have several.
    run: int
    causes: list[Cause]
    overturned: list[Overturned] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def document(self) -> dict[str, Any]:
        return {
            "case": self.recording.case,
            "run": self.run,
            "causes": [cause.document() for cause in self.causes],
            "overturned": [each.document() for each in self.overturned],
            "notes": self.notes,
        }


def has_failed(recording: Recording, rules: Rules) -> bool:
    """By its recorded outcome. Where there is none, by whether the checks find anything."""
    if recording.outcome is not None:
        return Result(recording.outcome).status == "fail"
    return bool(score_recording(recording, rules).findings)


def diagnose_all(
    recordings: Sequence[Recording], rules: Rules, baseline: Sequence[Recording] = ()
) -> Iterator[Diagnosis]:
    runs = [*baseline, *recordings]
    failed = [has_failed(recording, rules) for recording in runs]
    passing = defaultdict(list)
    for recording, is_failed in zip(runs, failed, strict=True):
        if not is_failed:
            passing[_case_of(recording)].append(recording)
    shapes = Shapes.seen_in(recording for each in passing.values() for recording in each)
    earlier = {_case_of(recording): recording.harness for recording in baseline}
    usual = baseline[0].harness if baseline else None
    for place, recording in enumerate(recordings):
        if failed[len(baseline) + place]:
            case = _case_of(recording)
            causes = diagnose(recording, rules, passing[case], earlier.get(case, usual), shapes)
            yield Diagnosis(recording, place, causes, notes=list(recording.gaps))


def _case_of(recording: Recording) -> str:
    """Trace ids never pair, so a run that names no case goes by what was asked."""
    asked = (step.text for step in recording.trajectory.steps if step.kind is Kind.USER)
    return recording.case if recording.has_case_id else next(asked, recording.case)
