"""Comparing two sets of scored runs. Runs that share a case are its repeated trials."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from evaluations.errors import Refused, listed
from evaluations.scoring.layers import LAYERS, OUTCOME, Result, ScoredRun
from evaluations.scoring.layers.rubric import JUDGED
from replays.agents.gate import statistics
from replays.agents.gate.decision import Blame, Decision, Dimension, Settings, Verdict

MIN_PAIRED_CASES = 6
MAX_FINDINGS = 20  # for each case that is named
# A run that already failed can still get worse: each further finding counts for this much.
_FURTHER_FINDING, _FURTHER_FINDINGS = 0.05, 5

type Trials = dict[str, list[Result]]


@dataclass(frozen=True, slots=True)
class _Pair:
    case: str
    before: list[Result]
    after: list[Result]

    @property
    def scores(self) -> tuple[float, float]:
        return _mean(self.before), _mean(self.after)

    @property
    def drop(self) -> float:
        return round(_standing(self.before) - _standing(self.after), 2)


def compare(
    baseline: Sequence[ScoredRun], candidate: Sequence[ScoredRun], settings: Settings | None = None
) -> Decision:
    settings = settings or Settings()
    runs = [*baseline, *candidate]
    rubric = _one_rubric(runs)
    names = list(dict.fromkeys(name for run in runs for name in run.dimensions))
    _refuse_unknown_dimensions(settings, names)
    before, after = _by_dimension(baseline), _by_dimension(candidate)
    pairs = {name: _pairs(before[name], after[name]) for name in names}
    dimensions = [_described(name, pairs[name], before[name], after[name]) for name in names]
    _against_baseline(dimensions, pairs, settings.alpha)
    for dimension in dimensions:
        name = dimension.name
        _against_floor(dimension, after[name], settings.floors.get(name))
        _against_pins(dimension, after[name], settings)
        _doubt_lost_scores(dimension, before[name], after[name])
    paired = len(_playable(baseline) & _playable(candidate))
    doubts = list(_doubts(baseline, candidate, settings))
    if paired < MIN_PAIRED_CASES:
        doubts.insert(0, f"It takes {MIN_PAIRED_CASES} paired cases, and there are {paired}.")
    elif all(dimension.p_value is None for dimension in dimensions):
        doubts.insert(0, f"No dimension applies to {MIN_PAIRED_CASES} paired cases.")
    guesses = dict(sorted({tool: g for run in runs for tool, g in run.guesses.items()}.items()))
    return Decision(rubric, paired, dimensions, doubts, guesses)


def _one_rubric(runs: Sequence[ScoredRun]) -> str:
    rubrics = list(dict.fromkeys(run.rubric for run in runs))
    if len(rubrics) > 1:
        raise Refused(
            f"These runs were scored under different rubric versions "
            f"({listed(rubric[:12] for rubric in rubrics)}), so a difference could come from the "
            "scorer. Score both sides again with the same rules, tools, checks and panel."
        )
    return rubrics[0] if rubrics else ""


def _refuse_unknown_dimensions(settings: Settings, names: list[str]) -> None:
    known = names or [OUTCOME, *LAYERS]
    for name in [*settings.floors, *(name for pin in settings.pinned.values() for name in pin)]:
        if name not in known:
            raise Refused(f'There is no dimension "{name}" here. There are {listed(known, 30)}.')


def _playable(runs: Iterable[ScoredRun]) -> set[str]:
    return {run.case for run in runs if not run.unplayable}


def _by_dimension(runs: Sequence[ScoredRun]) -> dict[str, Trials]:
    results: dict[str, Trials] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for name, result in () if run.unplayable else run.dimensions.items():
            results[name][run.case].append(result)
    return results


def _scored(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.score is not None]


def _mean(results: list[Result]) -> float:
    return fmean(result.score or 0 for result in results)


def _standing(results: list[Result]) -> float:
    further = (min(max(len(r.findings) - 1, 0), _FURTHER_FINDINGS) for r in results)
    return _mean(results) - _FURTHER_FINDING * fmean(further)


def _pairs(before: Trials, after: Trials) -> list[_Pair]:
    pairs = []
    for case in (case for case in before if case in after):
        both = [*before[case], *after[case]]
        sides = [_scored(before[case]), _scored(after[case])]
        # A fault counts even where the other side gave that layer nothing to check.
        if any(r.findings for r in both) and not any(r.scorer_failed for r in both):
            sides = [side or [Result(1)] for side in sides]
        if all(sides):
            pairs.append(_Pair(case, *sides))
    return pairs


def _overall(trials: Trials) -> float | None:
    means = [_mean(scored) for results in trials.values() if (scored := _scored(results))]
    return round(100 * fmean(means), 4) if means else None


def _described(name: str, pairs: list[_Pair], before: Trials, after: Trials) -> Dimension:
    drops = [pair.drop for pair in pairs]
    return Dimension(
        name,
        baseline=_overall({pair.case: pair.before for pair in pairs} or before),
        candidate=_overall({pair.case: pair.after for pair in pairs} or after),
        paired_cases=len(pairs),
        worse=sum(drop > 0 for drop in drops),
        better=sum(drop < 0 for drop in drops),
    )


def _against_baseline(
    dimensions: list[Dimension], pairs: dict[str, list[_Pair]], alpha: float
) -> None:
    tests = {
        name: statistics.sign_flip_test([pair.drop for pair in paired])
        for name, paired in pairs.items()
        if len(paired) >= MIN_PAIRED_CASES
    }
    levels = statistics.levels(tests, alpha)
    for dimension in dimensions:
        name, paired = dimension.name, pairs[dimension.name]
        if name not in tests:
            if paired:
                dimension.reasons.append(f"It applies to too few paired cases ({len(paired)}).")
            continue
        p_value = dimension.p_value = tests[name].p_value
        dimension.level, dimension.verdict = levels[name], Verdict.PASS
        tally = f"Of {len(paired)} cases, {dimension.worse} got worse and {dimension.better} better"
        if p_value <= levels[name]:
            worse = sorted((pair for pair in paired if pair.drop > 0), key=lambda p: -p.drop)
            blamed = [_blame(pair.case, "worse", pair.after, pair.before) for pair in worse]
            dimension.block(f"{tally} (p = {p_value:.2g}).", blamed)
        elif 2 * (dimension.worse - dimension.better) > len(paired):
            dimension.doubt(f"{tally}, and so few cases cannot show whether that is chance.")
        others = [test.least for other, test in tests.items() if other != name]
        drop = statistics.detectable_drop(
            [pair.scores for pair in paired],
            fmean(len(pair.after) for pair in paired),
            statistics.shared_level([0, *others], alpha),
            has_dropped=p_value <= levels[name],
        )
        dimension.detectable_drop = None if drop is None else round(100 * drop, 4)


def _blame(case: str, why: str, results: list[Result], earlier: Sequence[Result] = ()) -> Blame:
    """Faults that the baseline did not have come first."""
    old = {finding.fault for result in earlier for finding in result.findings}
    findings = dict.fromkeys(finding for result in results for finding in result.findings)
    return Blame(case, why, tuple(sorted(findings, key=lambda f: f.fault in old)[:MAX_FINDINGS]))


def _against_floor(dimension: Dimension, after: Trials, floor: float | None) -> None:
    dimension.floor, score = floor, _overall(after)
    if floor is None or score is None:
        return
    if score < floor:
        short = [
            case for case, results in after.items() if (_overall({case: results}) or 0) < floor
        ]
        blamed = [_blame(case, "floor", after[case]) for case in short if _scored(after[case])]
        dimension.block(
            f"It scores {score:g} over all cases, under its floor of {floor:g}.", blamed
        )
    elif dimension.verdict is Verdict.NOT_APPLICABLE:
        dimension.verdict = Verdict.PASS


def _against_pins(dimension: Dimension, after: Trials, settings: Settings) -> None:
    """A pinned case must pass in every trial."""
    failed = []
    for case, named in settings.pinned.items():
        results = after.get(case, [])
        if dimension.name in named or not (named or dimension.name.endswith(JUDGED)):
            if any(result.status == "fail" for result in results):
                failed.append(_blame(case, "pinned", results))
            elif named and results and not _scored(results):
                dimension.doubt(f"It does not apply to the pinned case {case}.")
    if failed:
        dimension.block(f"Pinned cases fail: {listed(blame.case for blame in failed)}.", failed)


def _doubt_lost_scores(dimension: Dimension, before: Trials, after: Trials) -> None:
    failures = {
        case: result.reason
        for side in (before, after)
        for case, results in side.items()
        for result in results
        if result.scorer_failed
    }
    if failures:
        reason = next(iter(failures.values()))
        dimension.doubt(f"It could not be scored on {listed(failures, 3)}. {reason}")
    if dimension.name == OUTCOME:
        lost = [
            c for c in after if _scored(before.get(c, [])) and not all(map(_has_score, after[c]))
        ]
        if lost:
            dimension.doubt(f"Only the baseline has an outcome for {listed(lost, 3)}.")


def _has_score(result: Result) -> bool:
    return result.score is not None


def _doubts(
    baseline: Sequence[ScoredRun], candidate: Sequence[ScoredRun], settings: Settings
) -> Iterator[str]:
    if unplayable := {r.case: r.unplayable for r in [*baseline, *candidate] if r.unplayable}:
        reason = next(iter(unplayable.values()))
        yield f"Not played back in full: {listed(unplayable)}. {reason}"
    present = {run.case for run in candidate}
    if unpinned := [case for case in settings.pinned if case not in present]:
        yield f"The candidate lacks pinned cases: {listed(unpinned)}."
    missing = dict.fromkeys(run.case for run in baseline if run.case not in present)
    if missing and not settings.allow_missing_cases:
        yield f"The candidate lacks cases that the baseline has: {listed(missing)}."
