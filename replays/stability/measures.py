"""How each judge behaved in one event, from its scorecard. Scores are on 0-100."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evaluations.scoring.arithmetic import trimmed_each_side
from evaluations.scoring.scorecard import Line
from evaluations.scoring.specs import PanelSpec, RubricSpec

# A judge agrees with a score when it is this close.
AGREEMENT_POINTS = 10


@dataclass(slots=True)
class Counts:
    """Sums, so that those of many events add up."""

    asked: int = 0
    failed: int = 0
    # Cases that the panel scored, with this judge and another taking part.
    compared: int = 0
    agreed: int = 0
    above_panel: float = 0
    trimmed: float = 0
    # Cases that it had scored before, on the same evidence.
    repeated: int = 0
    moved: float = 0


@dataclass(frozen=True, slots=True)
class Sitting:
    """An event's judgments."""

    lines: Sequence[Line]
    rubric: RubricSpec
    panel: PanelSpec

    def own_scores(self) -> dict[str, dict[str, float]]:
        """By judge and case: the judge's weighted score over the judged dimensions."""
        scores: dict[str, dict[str, float]] = defaultdict(dict)
        for line in self.lines:
            for judgment in _valid(line):
                scores[judgment["judge"]][line["case"]] = percent(judgment["scores"], self.rubric)
        return scores

    def votes(self) -> dict[str, list[Vote]]:
        """By scored case."""
        return {
            line["case"]: list(self._votes(valid))
            for line in self.lines
            if (valid := _valid(line)) and len(valid) >= self.panel.quorum
        }

    def _votes(self, valid: list[Line]) -> Iterator[Vote]:
        dropped = trimmed_each_side(len(valid), len(self.panel.judges), self.panel.trim)
        judged = self.rubric.judged
        total = sum(dimension.weight for dimension in judged)
        for dimension in judged:
            ranked = sorted(judgment["scores"][dimension.name] for judgment in valid)
            kept, share = ranked[dropped : len(ranked) - dropped], dimension.weight / total
            for judgment in valid:
                score = judgment["scores"][dimension.name]
                # Judges that tie share the places that were kept.
                kept_share = kept.count(score) / ranked.count(score)
                yield Vote(
                    judgment["judge"],
                    dimension.name,
                    _on_hundred(score, self.rubric),
                    weight=share * kept_share / len(kept),
                    trimmed=share * (1 - kept_share),
                )


@dataclass(frozen=True, slots=True)
class Vote:
    judge: str
    dimension: str
    score: float
    # Of a case's votes, the weights add up to 1, and the weighted scores to the panel's.
    weight: float
    trimmed: float


def percent(scores: dict[str, float], rubric: RubricSpec) -> float:
    judged = rubric.judged
    mean = sum(scores[d.name] * d.weight for d in judged) / sum(d.weight for d in judged)
    return _on_hundred(mean, rubric)


def count(sitting: Sitting, earlier: dict[str, dict[str, float]]) -> dict[str, Counts]:
    """By judge. `earlier` has their own scores from the last time that they saw this evidence."""
    counts = {judge: Counts() for judge in sitting.panel.judges}
    for line in sitting.lines:
        for judgment in line["judgments"]:
            counts[judgment["judge"]].asked += 1
            counts[judgment["judge"]].failed += judgment["status"] != "ok"
    own = sitting.own_scores()
    for case, votes in sitting.votes().items():
        if len(judges := {vote.judge for vote in votes}) < 2:
            continue
        panel_score = sum(vote.score * vote.weight for vote in votes)
        for judge in judges:
            gap = own[judge][case] - panel_score
            counts[judge].compared += 1
            counts[judge].agreed += round(abs(gap), 6) <= AGREEMENT_POINTS
            counts[judge].above_panel += gap
        for vote in votes:
            counts[vote.judge].trimmed += vote.trimmed
    for judge, scores in own.items():
        for case in scores.keys() & earlier.get(judge, {}).keys():
            counts[judge].repeated += 1
            counts[judge].moved += abs(scores[case] - earlier[judge][case])
    return counts


def delta_shares(original: Sitting, replay: Sitting) -> dict[str, float]:
    """The points by which each of the replay's judges pulled the score from the original's.

    They add up to the delta, as far as the two events scored the same cases.
    """
    before, after = original.votes(), replay.votes()
    shared = before.keys() & after.keys()
    rubric = replay.rubric
    judged = sum(d.weight for d in rubric.judged) / sum(d.weight for d in rubric.dimensions)
    cases = len(shared) + sum(line["silent"] for line in replay.lines)
    shares = dict.fromkeys(replay.panel.judges, 0.0)
    for case in shared:
        sums: dict[str, float] = defaultdict(float)
        weights: dict[str, float] = defaultdict(float)
        for vote in before[case]:
            sums[vote.dimension] += vote.score * vote.weight
            weights[vote.dimension] += vote.weight
        for vote in after[case]:
            if vote.weight:
                pull = vote.score - sums[vote.dimension] / weights[vote.dimension]
                shares[vote.judge] += pull * vote.weight * judged / cases
    return shares


def _valid(line: Line) -> list[Line]:
    return [judgment for judgment in line["judgments"] if judgment["status"] == "ok"]


def _on_hundred(score: float, rubric: RubricSpec) -> float:
    return (score - rubric.low) * 100 / (rubric.high - rubric.low)
