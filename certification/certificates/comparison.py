"""The verdicts that a reviewer weighs, side by side."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q

from certification.certificates.docket import Docket
from certification.oracle.marks import case_scores
from certification.site.charts import Axis
from evaluations.events.models import Event, Scorecard
from replays.judges.disclosure import Change, panel_changes

MOST_REPLAYS = 3
MOST_CASES = 8
ROW_HEIGHT = 44


@dataclass(frozen=True, slots=True)
class Move:
    """A case's score in two events. None is unscored, or no earlier event."""

    case: str
    before: float | None
    after: float | None

    @property
    def delta(self) -> float | None:
        return None if self.before is None or self.after is None else self.after - self.before

    @property
    def size(self) -> float:
        # An unscored case counts as 0 towards a tier, so that is how far it moved.
        return abs((self.after or 0) - (self.before or 0))


class Comparison:
    def __init__(self, docket: Docket) -> None:
        current, certificate = docket.event, docket.certificate
        certified = certificate.event_id if certificate else None
        replays = current.original.replays.order_by("-leaf_id").values("pk")[:MOST_REPLAYS]
        wanted = Q(pk__in=[current.pk, current.original.pk, certified]) | Q(pk__in=replays)
        events = Event.objects.filter(wanted).with_lineage().with_judges()
        self.events = list(events.order_by("leaf_id"))
        by_id = {event.pk: event for event in self.events}
        self.current = by_id[current.pk]
        earlier = certified if certified not in (None, current.pk) else current.replay_of_id
        self.baseline = by_id[earlier] if earlier else None
        self.rubric = current.evidence.suite_version.rubric.spec
        self.tiers = docket.tiers

    @property
    def delta(self) -> float | None:
        before = self.baseline.composite if self.baseline else None
        return Move("", before, self.current.composite).delta

    @cached_property
    def panel_changes(self) -> list[Change]:
        return panel_changes(self.baseline, self.current) if self.baseline else []

    @cached_property
    def cases(self) -> list[Move]:
        """Those that moved most or, with nothing to compare with, the weakest."""
        cards = Scorecard.objects.filter(event__in=[self.current, self.baseline or self.current])
        lines = {card.event_id: card.lines for card in cards}
        before, after = (
            case_scores(lines[event.pk], self.rubric, event.panel) if event else {}
            for event in (self.baseline, self.current)
        )
        moves = [Move(case, before.get(case), score) for case, score in after.items()]
        if self.baseline:
            moves = sorted((move for move in moves if move.size), key=lambda move: -move.size)
        else:
            moves.sort(key=lambda move: move.after or 0)
        return moves[:MOST_CASES]

    @cached_property
    def chart(self) -> dict[str, object]:
        """Each event's interval, on an axis that holds the thresholds on either side."""
        scored = [event for event in self.events if event.interval]
        ends = [end for event in scored for end in event.interval or ()]
        thresholds = [tier.threshold for tier in self.tiers]
        low = max((t for t in thresholds if t <= min(ends)), default=min(ends))
        high = min((t for t in thresholds if t >= max(ends)), default=max(ends))
        axis = Axis.of_scores([low, high], 30, 390)
        bottom = ROW_HEIGHT * (len(scored) + 1)
        return {
            "bottom": bottom,
            "ticks": axis.ticks,
            "thresholds": [
                (tier, axis.at(tier.threshold))
                for tier in self.tiers
                if axis.low <= tier.threshold <= axis.high
            ],
            "bars": [
                {
                    "event": event,
                    "y": ROW_HEIGHT * row + 20,
                    "ends": [axis.at(end) for end in event.interval or ()],
                    "x": axis.at(event.composite or 0),
                }
                for row, event in enumerate(scored, 1)
            ],
        }
