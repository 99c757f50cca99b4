"""How each layer does in each release, counted in the database."""

from dataclasses import dataclass
from datetime import datetime
from math import sqrt
from typing import Any

from django.db.models import Avg, Count, FloatField, Min, Q
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from evaluations.scoring.layers import LAYERS, OUTCOME, rubric_hash
from evaluations.traces.judging import instrument
from evaluations.traces.models import Tracing, fails

DIMENSIONS = (*LAYERS, OUTCOME)
MAX_RELEASES = 12
_Z = 1.96


@dataclass(frozen=True, slots=True)
class Rate:
    """Of the traces that a dimension applies to, how many passed."""

    applies: int
    failed: int

    @property
    def passed(self) -> int:
        return self.applies - self.failed

    @property
    def percent(self) -> float | None:
        return 100 * self.passed / self.applies if self.applies else None

    @property
    def whole_percent(self) -> int:
        """Rounded down, so that 100 means that none failed."""
        return 100 * self.passed // self.applies

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        if not self.applies:
            return 0, 100
        total = self.applies + _Z**2
        middle = (self.passed + _Z**2 / 2) / total
        half = _Z * sqrt(self.passed * self.failed / self.applies + _Z**2 / 4) / total
        return max(0, 100 * (middle - half)), min(100, 100 * (middle + half))

    def is_below(self, other: Rate) -> bool:
        """By more than chance: the two intervals do not meet."""
        return self.interval[1] < other.interval[0]


@dataclass(frozen=True, slots=True)
class Release:
    name: str
    first_seen: datetime
    traces: int
    rates: dict[str, Rate]
    judged_traces: int
    # The panel's mean for each layer.
    judged: dict[str, float | None]


def releases(tracing: Tracing) -> list[Release]:
    """The latest, oldest first. Only traces scored by the present checks and rules are counted."""
    under = instrument(tracing.rules, tracing.panel) if tracing.panel else "no panel"
    is_judged = Q(judged_under=under)
    counts: dict[str, Any] = {"judged_traces": Count("pk", filter=is_judged)}
    for name in DIMENSIONS:
        counts |= {
            f"{name}_applies": Count(name),
            f"{name}_failed": Count("pk", filter=fails(name)),
        }
    for layer in LAYERS:
        counts[f"{layer}_mean"] = Avg(Cast(KT(f"judged__{layer}"), FloatField()), filter=is_judged)
    rows = (
        tracing.agent.traces.filter(rubric=rubric_hash(tracing.rules))
        .values("release")
        .annotate(first_seen=Min("started_at"), traces=Count("pk"), **counts)
        .order_by("-first_seen")[:MAX_RELEASES]
    )
    return [_release(dict(row)) for row in rows][::-1]


def _release(row: dict[str, Any]) -> Release:
    rates = {name: Rate(row[f"{name}_applies"], row[f"{name}_failed"]) for name in DIMENSIONS}
    judged = {layer: row[f"{layer}_mean"] for layer in LAYERS}
    return Release(
        row["release"], row["first_seen"], row["traces"], rates, row["judged_traces"], judged
    )
