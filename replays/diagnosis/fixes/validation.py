"""What a change did to each case of a dataset."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from evaluations.scoring.layers import OUTCOME, ScoredRun


@dataclass(frozen=True, slots=True)
class Validation:
    fixed: list[str] = field(default_factory=list)
    still_failing: list[str] = field(default_factory=list)
    newly_broken: list[str] = field(default_factory=list)
    still_passing: list[str] = field(default_factory=list)
    # The case is missing on one side, could not be played, or does not say what should happen.
    unknown: list[str] = field(default_factory=list)

    def document(self) -> dict[str, Any]:
        return asdict(self)


def validate(before: Sequence[ScoredRun], after: Sequence[ScoredRun]) -> Validation:
    validation = Validation()
    groups = {
        (False, True): validation.fixed,
        (False, False): validation.still_failing,
        (True, False): validation.newly_broken,
        (True, True): validation.still_passing,
    }
    was, now = passes(before), passes(after)
    for case in dict.fromkeys(run.case for run in [*before, *after]):
        is_known = case in was and case in now
        (groups[was[case], now[case]] if is_known else validation.unknown).append(case)
    return validation


def passes(runs: Iterable[ScoredRun]) -> dict[str, bool]:
    """Whether each case passed in more than half of those trials that have an outcome."""
    trials = defaultdict(list)
    for run in runs:
        if not run.unplayable and (outcome := run.dimensions[OUTCOME]).score is not None:
            trials[run.case].append(outcome.status == "pass")
    return {case: 2 * sum(passed) > len(passed) for case, passed in trials.items()}
