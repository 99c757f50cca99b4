"""Geometry for the plot of scores before against after."""

from collections.abc import Sequence
from dataclasses import dataclass

from certification.site.charts import Axis
from replays.drift.curve import Population

_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 348, 12, 312
_STEPS = 24


@dataclass(frozen=True, slots=True)
class Plot:
    across: Axis
    up: Axis
    # Each has x and y, and the scores before and after.
    points: list[tuple[float, float, float, float]]
    # SVG `points` of the estimate and of its 95% prediction band. Empty with too little data.
    curve: str
    band: str


def before_and_after(scores: Sequence[tuple[float, float]]) -> Plot | None:
    if not scores:
        return None
    across = Axis.of_scores([score for pair in scores for score in pair], _LEFT, _RIGHT)
    up = Axis(across.low, across.high, _BOTTOM, _TOP)
    population, low, high = Population.of(scores), min(scores)[0], max(scores)[0]
    levels = [low + (high - low) * step / _STEPS for step in range(_STEPS + 1)]
    fitted = [(level, likely) for level in levels if (likely := population.predict(level))]

    def path(points: list[tuple[float, float]]) -> str:
        return " ".join(f"{across.at(x)},{up.at(min(max(y, up.low), up.high))}" for x, y in points)

    return Plot(
        across,
        up,
        # Points that would be drawn on top of each other are drawn once.
        points=list(
            {(across.at(b), up.at(a)): (across.at(b), up.at(a), b, a) for b, a in scores}.values()
        ),
        curve=path([(level, likely.value) for level, likely in fitted]),
        band=path([(x, y.high) for x, y in fitted] + [(x, y.low) for x, y in reversed(fitted)]),
    )
