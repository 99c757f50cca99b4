"""Geometry for the SVG charts that templates draw."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, slots=True)
class Axis:
    """Maps values from `low` to `high` onto SVG coordinates from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def of_scores(cls, scores: Iterable[float], start: float, end: float) -> Self:
        """The part of 0-100 that holds these scores, widened to whole tens."""
        scores = list(scores) or [0, 100]
        low = min(math.floor(min(scores) / 10) * 10, 90)
        return cls(low, max(math.ceil(max(scores) / 10) * 10, low + 10), start, end)

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, float]]:
        """Round values, each with its coordinate."""
        rough = (self.high - self.low) / 6 or 1
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(n * step, self.at(n * step)) for n in multiples]
