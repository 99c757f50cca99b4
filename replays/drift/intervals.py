"""95% intervals in plain Python, because page views cannot wait for SciPy to load."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_Z = statistics.NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, slots=True)
class Interval:
    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, margin: float) -> Interval:
        return cls(value, value - margin, value + margin)

    def minus(self, amount: float) -> Interval:
        return Interval(self.value - amount, self.low - amount, self.high - amount)


def student_t(freedom: float) -> float:
    """The 97.5th percentile: exact to two degrees of freedom, then Fisher's series."""
    if freedom <= 2:
        return math.tan(0.475 * math.pi) if freedom < 2 else 0.95 * math.sqrt(2 / 0.0975)
    terms = (
        _Z,
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


def margin_of_mean(values: Sequence[float]) -> float:
    """Under two values say nothing, so their margin is the whole scale."""
    if len(values) < 2:
        return 100
    return student_t(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
