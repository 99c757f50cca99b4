"""Dividing the change between two scores of different evidence into judges' and agent's parts."""

import math
from dataclasses import dataclass

from replays.drift.intervals import Interval


@dataclass(frozen=True, slots=True)
class Split:
    is_exact: bool
    judge_effect: float
    agent_effect: Interval

    @classmethod
    def exact(cls, before: float, control: float, after: float, case_margin: float) -> Split:
        """`control` is the old evidence under the new panel."""
        return cls(True, control - before, Interval.around(after - control, case_margin))

    @classmethod
    def estimated(
        cls, before: float, expected: Interval, after: float, case_margin: float
    ) -> Split:
        """`expected` stands in for the control, and its uncertainty adds to that of the cases."""
        effect = after - expected.value
        low = effect - math.hypot(case_margin, expected.high - expected.value)
        high = effect + math.hypot(case_margin, expected.value - expected.low)
        return cls(False, expected.value - before, Interval(effect, low, high))

    @property
    def verdict(self) -> str:
        if self.agent_effect.high < 0:
            return "regressed"
        return "improved" if self.agent_effect.low > 0 else "cannot_tell"
