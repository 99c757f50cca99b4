"""What new judges will likely give a score, from what they gave other agents.

Three polynomials in the old score are fitted to the change: a constant, a line and a parabola.
Their predictions are averaged by how well each cross-validates. All of this needs only nine sums
over the agents, so adding an agent, leaving one out and predicting each take constant time.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from replays.drift.intervals import Interval, student_t

MIN_AGENTS = 5
# Below this, a term of the polynomial is rounding error: the old scores have too few values.
_NEGLIGIBLE = 1e-10


@dataclass(frozen=True, slots=True)
class Population:
    """Sums of x^0..x^4, of y x^0..y x^2 and of y^2: x is an old score on -1..1, y its change."""

    sums: tuple[float, ...] = (0,) * 9

    @classmethod
    def of(cls, pairs: Iterable[tuple[float, float]]) -> Self:
        population = cls()
        for before, after in pairs:
            population = population.plus(before, after)
        return population

    def plus(self, before: float, after: float, times: int = 1) -> Self:
        x, y = _scaled(before), after - before
        terms = (1, x, x**2, x**3, x**4, y, y * x, y * x**2, y**2)
        return type(self)(tuple(s + times * t for s, t in zip(self.sums, terms, strict=True)))

    def without(self, before: float, after: float) -> Self:
        return self.plus(before, after, -1)

    @property
    def size(self) -> int:
        return round(self.sums[0])

    @property
    def mean_change(self) -> float | None:
        return self.sums[5] / self.size if self.size else None

    def predict(self, before: float) -> Interval | None:
        """The new score with its 95% prediction interval. None with too little data."""
        if self.size < MIN_AGENTS:
            return None
        fits = list(self._fits(_scaled(before)))
        best = min(fit.error for fit in fits)
        # A fit counts for its cross-validated likelihood, and for less the further it must reach
        # beyond the agents that it has seen.
        weights = [(best / fit.error) ** (self.size / 2) / (1 + fit.leverage) ** 2 for fit in fits]
        weighted = [(w / sum(weights), fit) for w, fit in zip(weights, fits, strict=True)]
        change = sum(weight * fit.change for weight, fit in weighted)
        # Where the fits disagree, the interval widens.
        margin = sum(
            weight * student_t(fit.freedom) * math.sqrt(fit.variance + (fit.change - change) ** 2)
            for weight, fit in weighted
        )
        expected = _on_scale(before + change)
        return Interval(expected, _on_scale(expected - margin), _on_scale(expected + margin))

    def _fits(self, x: float) -> Iterator[_Fit]:
        """Least squares, one orthogonal term at a time."""
        n, powers, crossed, residual = self.size, self.sums[:5], self.sums[5:8], self.sums[8]

        def inner(left: list[float], right: list[float]) -> float:
            return sum(
                a * b * powers[i + j] for i, a in enumerate(left) for j, b in enumerate(right)
            )

        basis: list[list[float]] = []
        change = leverage = 0.0
        for degree in range(3):
            term = [float(power == degree) for power in range(3)]
            for earlier in basis:
                share = inner(term, earlier) / inner(earlier, earlier)
                term = [a - share * b for a, b in zip(term, earlier, strict=True)]
            if (norm := inner(term, term)) < _NEGLIGIBLE * n:
                return
            basis.append(term)
            slope = sum(a * b for a, b in zip(term, crossed, strict=True)) / norm
            at_x = sum(a * x**power for power, a in enumerate(term))
            change += slope * at_x
            leverage += at_x**2 / norm
            residual = max(residual - slope**2 * norm, _NEGLIGIBLE)
            freedom = n - len(basis)
            variance = residual / freedom * (1 + leverage)
            yield _Fit(change, variance, freedom, leverage, residual / freedom / (freedom - 1))


@dataclass(frozen=True, slots=True)
class _Fit:
    change: float
    variance: float
    freedom: int
    leverage: float
    # Proportional to the expected leave-one-out squared error (Hocking's S_p).
    error: float


def _scaled(score: float) -> float:
    return (score - 50) / 50


def _on_scale(score: float) -> float:
    return round(min(max(score, 0.0), 100.0), 6)
