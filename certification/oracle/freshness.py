"""How old a score is. A replay renews the judging, and does not make old behaviour new."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from django.db.models import Case, When

from evaluations.events.models import Event

STATES = ("fresh", "ageing", "stale")
# The greatest age of each state but the last.
_LIMITS = (timedelta(days=90), timedelta(days=365))


@dataclass(frozen=True, slots=True)
class Age:
    since: datetime
    span: timedelta

    @property
    def days(self) -> int:
        return max(self.span.days, 0)

    @property
    def state(self) -> str:
        return STATES[sum(self.span > limit for limit in _LIMITS)]


@dataclass(frozen=True, slots=True)
class Freshness:
    judging: Age
    evidence: Age

    @classmethod
    def of(cls, event: Event, at: datetime) -> Self:
        moments = event.recorded_at, event.evidence.submitted_at
        return cls(*(Age(moment, at - moment) for moment in moments))

    @property
    def state(self) -> str:
        """The evidence's, which is never younger than its judging."""
        return self.evidence.state


def freshest_first(at: datetime) -> Case:
    """Orders events by `Freshness.state`."""
    ranks = [
        When(evidence__submitted_at__gte=at - limit, then=rank)
        for rank, limit in enumerate(_LIMITS)
    ]
    return Case(*ranks, default=len(ranks))
