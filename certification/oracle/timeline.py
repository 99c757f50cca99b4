"""A series of events as a chart, drawn by `oracle/parts/timeline.html`.

Events stand in the order recorded and at equal steps, since replays come in bursts that a time
axis would pile up. Across, positions are percentages, so text keeps its size on a phone.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from certification.certificates.models import Tier
from certification.site.charts import Axis
from evaluations.events.models import Event, Standing

MOST_POINTS = 30
_TOP, _BOTTOM = 16, 216
_LEFT, _RIGHT = 13, 78


@dataclass(frozen=True, slots=True)
class Point:
    event: Event
    x: float
    y: float
    # The ends of its interval.
    y_low: float
    y_high: float


@dataclass(frozen=True, slots=True)
class Timeline:
    points: list[Point]
    # From each event that was canonical to the one that took its place.
    steps: list[tuple[Point, Point]]
    current: Point | None
    ticks: list[tuple[float, float]]
    thresholds: list[tuple[Tier, float]]


def timeline(events: Iterable[Event], tiers: Iterable[Tier]) -> Timeline | None:
    """The last `MOST_POINTS` of one agent's events on one suite, or None if none has a score.

    Only the suite version of the newest evidence is drawn: versions are never compared. Pass
    events with `evidence` selected, as `with_lineage` gives them.
    """
    whole = (e for e in events if e.standing != Standing.CANARY)  # a canary judges a few cases
    scored = sorted((e for e in whole if e.composite is not None), key=attrgetter("leaf_id"))
    if not scored:
        return None
    version = max(scored, key=lambda e: (e.counts, e.evidence_id)).evidence.suite_version_id
    drawn = [e for e in scored if e.evidence.suite_version_id == version][-MOST_POINTS:]
    up = Axis.of_scores((score for event in drawn for score in _scores(event)), _BOTTOM, _TOP)
    across = Axis(0, len(drawn) - 1, _LEFT, _RIGHT)
    points = [Point(e, across.at(n), *map(up.at, _scores(e))) for n, e in enumerate(drawn)]
    canonical: list[Point] = []
    for point in points:
        displaces = not canonical or point.event.evidence_id >= canonical[-1].event.evidence_id
        if point.event.counts and displaces:
            canonical.append(point)
    return Timeline(
        points=points,
        steps=list(pairwise(canonical)),
        current=canonical[-1] if canonical else None,
        ticks=up.ticks,
        thresholds=[(t, up.at(t.threshold)) for t in tiers if up.low <= t.threshold <= up.high],
    )


def _scores(event: Event) -> tuple[float, float, float]:
    composite = event.composite or 0
    low, high = event.interval or (composite, composite)
    return composite, low, high
