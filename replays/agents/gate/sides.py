"""From result files to scored runs. A file holds runs, or scores that the gate saved earlier."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.readers.values import OUTCOME_FIELDS, first
from evaluations.evidence.trajectory import Kind, Recording
from evaluations.ledger import canonical
from evaluations.scoring.layers import DEFAULT_RULES, Rules, ScoredRun
from evaluations.scoring.layers.drift import Shapes
from evaluations.scoring.layers.findings import one_line
from evaluations.scoring.layers.own_checks import OwnChecks
from replays.agents.playback.scoring import score_case

if TYPE_CHECKING:
    from evaluations.scoring.layers.panel import FilePanel

_SAVED = "rejudge-scores/1"
_SAVED_MARK = re.compile(rf'"format":\s*"{_SAVED}"'.encode())

type Side = Sequence[Recording | ScoredRun]


@dataclass(frozen=True, slots=True)
class Scorers:
    rules: Rules = DEFAULT_RULES
    own_checks: OwnChecks | None = None
    panel: FilePanel | None = None


def read_side(source: Source) -> Side:
    source = Source(source.name, source.unpacked())
    if not _SAVED_MARK.search(source.data):
        return [_with_a_case(_with_its_outcome(run)) for run in read_recordings(source)]
    try:
        return [ScoredRun.from_document(run) for run in json.loads(source.text())["runs"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BadFile(Place(source.name), "holds saved scores, and is damaged.") from error


def saved(runs: Sequence[ScoredRun]) -> str:
    return json.dumps({"format": _SAVED, "runs": [run.document() for run in runs]})


def score_sides(
    baseline: Side, candidate: Side, scorers: Scorers
) -> tuple[list[ScoredRun], list[ScoredRun]]:
    """Both sides are held to the same expectations, and to the shapes that the baseline saw."""
    runs = [*baseline, *candidate]
    recordings = _with_shared_expectations([run for run in runs if isinstance(run, Recording)])
    shapes = Shapes.seen_in(run for run in baseline if isinstance(run, Recording))
    scored = [_scored(recording, scorers.rules, shapes) for recording in recordings]
    if scorers.own_checks:
        scored = list(map(scorers.own_checks.added_to, scored, recordings, strict=True))
    if scorers.panel:
        scored = scorers.panel.added_to(scored, recordings, scorers.rules)
    fresh = iter(scored)
    ordered = [run if isinstance(run, ScoredRun) else next(fresh) for run in runs]
    return ordered[: len(baseline)], ordered[len(baseline) :]


def _with_its_outcome(recording: Recording) -> Recording:
    """An outcome that went unread on both sides would let any drop in it pass."""
    stated = first(recording.annex, *OUTCOME_FIELDS)
    if recording.outcome is None and stated is not None and (said := one_line(str(stated), 40)):
        cause = f'has the outcome "{said}". Give 0 to 1, true or false, or nothing.'
        raise BadFile(recording.place, cause)
    return recording


def _with_a_case(recording: Recording) -> Recording:
    """Trace ids never pair, and places in a file may pair wrongly. What was asked is safer."""
    asked = next((s.text for s in recording.trajectory.steps if s.kind is Kind.USER), "")
    if recording.has_case_id or not asked:
        return recording
    return replace(recording, case=f"{one_line(asked, 60)} ({canonical.digest(asked)[:8]})")


def _scored(recording: Recording, rules: Rules, shapes: Shapes) -> ScoredRun:
    scored = score_case(recording, rules, shapes)
    return replace(scored, unplayable=one_line(scored.unplayable or " ".join(recording.gaps), 500))


def _with_shared_expectations(recordings: list[Recording]) -> list[Recording]:
    """What should happen belongs to the case, and often only one side's file says."""
    calls = {r.case: r.expected_calls for r in recordings if r.expected_calls is not None}
    outputs = {r.case: r.expected_outputs for r in recordings if r.expected_outputs}
    return [
        replace(
            r,
            expected_calls=calls.get(r.case) if r.expected_calls is None else r.expected_calls,
            expected_outputs=r.expected_outputs or outputs.get(r.case, ()),
        )
        for r in recordings
    ]
