"""The numbers behind a score. They are fractions, so that exactly 85 is never 84.999..."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

type CaseScores = Mapping[str, Fraction]


@lru_cache(maxsize=4096)
def exact(number: float) -> Fraction:
    """The decimal that was written, not the binary float nearest to it."""
    return Fraction(str(number))


def trimmed_each_side(valid: int, seats: int, trim: float) -> int:
    return min(math.floor(exact(trim) * seats), (valid - 1) // 2)


def trimmed_places(scores: Sequence[float], seats: int, trim: float) -> set[int]:
    """Which scores `trimmed_mean` leaves out. Among equal ones the choice changes nothing."""
    dropped = trimmed_each_side(len(scores), seats, trim)
    places = sorted(range(len(scores)), key=scores.__getitem__)
    return {*places[:dropped], *places[len(places) - dropped :]}


def trimmed_mean(scores: Sequence[float], seats: int, trim: float) -> Fraction:
    dropped = trimmed_each_side(len(scores), seats, trim)
    return mean([exact(score) for score in sorted(scores)[dropped : len(scores) - dropped]])


def mean(values: Sequence[Fraction]) -> Fraction:
    return sum(values, Fraction(0)) / len(values)


def to_percent(score: Fraction, low: float, high: float) -> Fraction:
    return (score - exact(low)) * 100 / (exact(high) - exact(low))


def dimension_means(cases: Sequence[CaseScores], names: Sequence[str]) -> dict[str, Fraction]:
    """Each dimension over the cases that it applies to. One that applies to none is left out."""
    columns = {name: [case[name] for case in cases if name in case] for name in names}
    return {name: mean(column) for name, column in columns.items() if column}


def weighted_mean(scores: CaseScores, weights: Mapping[str, float]) -> Fraction:
    total = sum((exact(weights[name]) for name in scores), Fraction(0))
    return (
        sum((score * exact(weights[name]) for name, score in scores.items()), Fraction(0)) / total
    )


def shown(score: float) -> str:
    """Two decimals, never rounded up to a whole number, because thresholds are whole numbers."""
    return f"{min(round(score, 2), math.floor(score) + 0.99):.2f}"
