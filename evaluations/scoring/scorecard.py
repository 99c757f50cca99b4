"""From each judge's numbers to a verdict.

A scorecard is a list of lines, one per case, and holds no private text:

    {"case": ID, "silent": bool, "checks": {dimension: share}, "judgments": [
        {"judge": digest, "status": "ok", "scores": {dimension: number}, ...}]}
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any

from evaluations.scoring import arithmetic
from evaluations.scoring.specs import PanelSpec, RubricSpec
lazy from evaluations.scoring import bootstrap

type Line = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Rule:
    """The settings that a verdict was reached with. The event records them."""

    seed: str
    min_coverage_percent: int
    resamples: int = 1000
    version: int = 1


@dataclass(frozen=True, slots=True)
class Verdict:
    status: str
    cases: int
    scored_cases: int
    composite: float | None
    interval: tuple[float, float] | None
    dimensions: dict[str, float]
    # With every unscored case counted as 0. Tiers rest on these.
    assured_composite: float | None
    assured_dimensions: dict[str, float]

    def document(self) -> dict[str, Any]:
        return asdict(self)


def score_case(line: Line, rubric: RubricSpec, panel: PanelSpec) -> dict[str, Fraction] | None:
    """The case's dimensions on 0-100, or None if it is unscored."""
    if line["silent"]:
        return _zeros(line, rubric) or None
    scores = {name: arithmetic.exact(share) * 100 for name, share in line["checks"].items()}
    valid = [judgment["scores"] for judgment in line["judgments"] if judgment["status"] == "ok"]
    if rubric.judged and len(valid) < panel.quorum:
        return None
    for dimension in rubric.judged:
        given = [judged[dimension.name] for judged in valid]
        mean = arithmetic.trimmed_mean(given, len(panel.judges), panel.trim)
        scores[dimension.name] = arithmetic.to_percent(mean, rubric.low, rubric.high)
    return scores or None


def reach_verdict(
    lines: Sequence[Line], rubric: RubricSpec, panel: PanelSpec, rule: Rule
) -> Verdict:
    weights = {dimension.name: dimension.weight for dimension in rubric.dimensions}
    results = [score_case(line, rubric, panel) for line in lines]
    scored = [result for result in results if result]
    if not scored:
        return Verdict("inconclusive", len(lines), 0, None, None, {}, None, {})
    at_worst = [result or _zeros(line, rubric) for line, result in zip(lines, results, strict=True)]
    dimensions = arithmetic.dimension_means(scored, list(weights))
    assured = arithmetic.dimension_means(at_worst, list(weights))
    covered = 100 * len(scored) >= rule.min_coverage_percent * len(lines)
    return Verdict(
        status="conclusive" if covered else "inconclusive",
        cases=len(lines),
        scored_cases=len(scored),
        composite=float(arithmetic.weighted_mean(dimensions, weights)),
        interval=bootstrap.interval(scored, weights, rule.seed, rule.resamples),
        dimensions={name: float(score) for name, score in dimensions.items()},
        assured_composite=float(arithmetic.weighted_mean(assured, weights)),
        assured_dimensions={name: float(score) for name, score in assured.items()},
    )


def _zeros(line: Line, rubric: RubricSpec) -> dict[str, Fraction]:
    applicable = [*line["checks"], *(dimension.name for dimension in rubric.judged)]
    return dict.fromkeys(applicable, Fraction(0))
