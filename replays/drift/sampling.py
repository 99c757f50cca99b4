"""Choosing a sample, and deciding from it whether new judges score as the old ones did."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from replays.drift.curve import MIN_AGENTS
from replays.drift.intervals import Interval, margin_of_mean


@dataclass(frozen=True, slots=True)
class SampleResult:
    agents: int
    threshold: float
    drift: Interval
    # Standard deviations of the agents' scores.
    spread_before: float
    spread_after: float
    # Pairs of agents that were more than the threshold apart, and changed places.
    swaps: int

    @property
    def objections(self) -> list[str]:
        """Why the other agents must be replayed too. With none, that can wait."""
        limit = f"{self.threshold:g} points"
        if self.agents < MIN_AGENTS:
            return [f"Under {MIN_AGENTS} agents were scored, which is too few to tell."]
        objections = []
        if abs(self.drift.value) >= self.threshold:
            objections.append(f"Drift is over the threshold of {limit}.")
        elif max(-self.drift.low, self.drift.high) >= self.threshold:
            objections.append(f"Drift may be over the threshold of {limit}.")
        # From one deviation below the mean to one above.
        if 2 * abs(self.spread_after - self.spread_before) >= self.threshold:
            objections.append("The spread of the scores changed.")
        if self.swaps:
            objections.append("The order of the agents changed.")
        return objections


def weigh_sample(pairs: Sequence[tuple[float, float]], threshold: float) -> SampleResult:
    """`pairs` are scores before and after."""
    changes = [after - before for before, after in pairs]
    return SampleResult(
        agents=len(pairs),
        threshold=threshold,
        drift=Interval.around(statistics.fmean(changes or [0]), margin_of_mean(changes)),
        spread_before=statistics.pstdev([before for before, _ in pairs] or [0]),
        spread_after=statistics.pstdev([after for _, after in pairs] or [0]),
        swaps=sum(a[0] - b[0] > threshold and a[1] < b[1] for a, b in permutations(pairs, 2)),
    )


def spread_out[Item](ranked: Sequence[Item], count: int) -> list[Item]:
    """Evenly spaced items with both ends, where drift differs most from the mean."""
    if count >= len(ranked):
        return list(ranked)
    return [ranked[round(n * (len(ranked) - 1) / (count - 1))] for n in range(count)]


def tier_change_chance(before: float, expected: Interval, thresholds: Sequence[float]) -> float:
    """How likely the new score is to fall outside the old one's band between thresholds."""
    new = statistics.NormalDist(expected.value, max((expected.high - expected.low) / 4, 0.1))
    floor = max((t for t in thresholds if t <= before), default=float("-inf"))
    ceiling = min((t for t in thresholds if t > before), default=float("inf"))
    return new.cdf(floor) + (1 - new.cdf(ceiling))
