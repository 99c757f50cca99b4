"""What can be said of drift beside a score. Any number of events take the same few lookups."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, FilteredRelation, OuterRef, Q, QuerySet, Subquery

from evaluations.events.models import Event, Standing
from evaluations.prepared import prepared
from evaluations.scoring.models import Adoption, Panel
from replays.drift.curve import Population
from replays.drift.intervals import Interval
from replays.drift.models import Comparison, Drift
from replays.drift.split import Split


@dataclass(frozen=True, slots=True)
class Estimate:
    """What `to_panel` would likely give the evidence of `before`, from other agents' replays."""

    before: Event
    to_panel: Panel
    agents: int
    expected: Interval | None

    @property
    def drift(self) -> Interval | None:
        return self.expected and self.expected.minus(self.before.composite or 0)


@dataclass(frozen=True, slots=True)
class Change:
    """Since the agent's previous evidence. With no `split`, there is too little data for one."""

    before: Event
    control: Event | None
    total: float
    split: Split | None


@dataclass(frozen=True, slots=True)
class Account:
    event: Event
    # Where the suite has adopted a panel that has not yet judged this evidence.
    forecast: Estimate | None
    # For a replay under another panel: what other agents' replays would have led one to expect.
    replay: Estimate | None
    change: Change | None

    @property
    def remainder(self) -> float | None:
        """The part of a replay's delta that is peculiar to this agent. It is no regression."""
        expected = self.replay and self.replay.expected
        return (self.event.composite or 0) - expected.value if expected else None


def account_for(event: Event) -> Account | None:
    return accounts_for([event]).get(event.pk)


def accounts_for(events: Iterable[Event]) -> dict[UUID, Account]:
    """Give events `with_lineage`. Canaries and those with no score are left out."""
    scored = [e for e in events if e.composite is not None and e.standing != Standing.CANARY]
    if not scored:
        return {}
    outlooks = _outlooks([event.pk for event in scored])
    awaited = _awaited_panels(outlooks)
    compared = [outlook.pk for outlook in outlooks if outlook.is_compared]
    comparisons = {row.pk: row for row in _comparisons(compared)} if compared else {}
    others = _OtherAgents(scored)

    def account(event: Event) -> Account:
        original, panel = event.original, awaited.get(event.pk)
        is_rejudged = original.panel.digest != event.panel.digest and original.composite is not None
        comparison = comparisons.get(event.pk)
        if panel and panel.digest == event.panel.digest:
            panel = None
        return Account(
            event,
            forecast=others.estimate(event, event, panel) if panel else None,
            replay=others.estimate(event, original, event.panel) if is_rejudged else None,
            change=_change(event, comparison, others) if comparison else None,
        )

    return {event.pk: account(event) for event in scored}


def _change(event: Event, comparison: Comparison, others: _OtherAgents) -> Change:
    before, control, margin = comparison.before, comparison.control, comparison.case_margin
    old, new, split = before.composite or 0, event.composite or 0, None
    if control:
        split = Split.exact(old, control.composite or 0, new, margin)
    elif expected := others.estimate(event, before, event.panel).expected:
        split = Split.estimated(old, expected, new, margin)
    return Change(before, control, new - old, split)


def _awaited_panels(outlooks: list[Any]) -> dict[UUID, Panel]:
    """For each event, its suite's adopted panel, unless that has judged the evidence."""
    panel_ids = {row.pk: row.adopted for row in outlooks if row.adopted and not row.is_judged}
    panels = {p.pk: p for p in _panels(list(set(panel_ids.values())))} if panel_ids else {}
    return {event: panels[panel] for event, panel in panel_ids.items()}


class _OtherAgents:
    """Each drift's sums and these agents' own pairs, fetched only if an estimate is wanted."""

    def __init__(self, events: list[Event]) -> None:
        self._events = events
        self._drifts: dict[tuple[int, str, str], Drift] | None = None
        self._own: dict[tuple[int, int], tuple[float, float]] = {}

    def estimate(self, event: Event, before: Event, to_panel: Panel) -> Estimate:
        key = (event.evidence.suite_version_id, before.panel.digest, to_panel.digest)
        population = Population()
        if drift := self._fetched().get(key):
            population = drift.population
            if own := self._own.get((drift.pk, event.agent_id)):
                population = population.without(*own)
        expected = population.predict(before.composite or 0)
        return Estimate(before, to_panel, population.size, expected)

    def _fetched(self) -> dict[tuple[int, str, str], Drift]:
        if self._drifts is None:
            versions = {event.evidence.suite_version_id for event in self._events}
            drifts = _drifts(list(versions), list({event.agent_id for event in self._events}))
            self._drifts = {(d.suite_version_id, d.from_hash, d.to_hash): d for d in drifts}
            self._own = {(d.pk, d.agent): (d.before, d.after) for d in drifts}
        return self._drifts


@prepared
def _comparisons(events: list[UUID]) -> QuerySet[Comparison]:
    compared = Comparison.objects.filter(event__id__in=events)
    return compared.select_related("before__panel", "before__evidence", "control")


@prepared
def _outlooks(events: list[UUID]) -> QuerySet[Any]:
    """For each event, what else there is to look up."""
    adoption = Adoption.objects.filter(suite=OuterRef("suite")).order_by("-pk")
    judged = Event.objects.filter(
        evidence=OuterRef("evidence"), panel__digest=OuterRef("adopted_hash"), status="conclusive"
    )
    return (
        Event.objects.filter(pk__in=events)
        .only("pk")
        .alias(adopted_hash=Subquery(adoption.values("panel__digest")[:1]))
        .annotate(
            adopted=Subquery(adoption.values("panel")[:1]),
            is_judged=Exists(judged),
            is_compared=Exists(Comparison.objects.filter(event=OuterRef("pk"))),
        )
    )


@prepared
def _panels(panels: list[int]) -> QuerySet[Panel]:
    return Panel.objects.filter(pk__in=panels)


@prepared
def _drifts(versions: list[int], agents: list[int]) -> QuerySet[Any]:
    """Each drift once for each of these agents that it holds, or once if it holds none."""
    theirs = reduce(or_, (Q(pairs__agent=agent) for agent in agents))
    return (
        Drift.objects.filter(suite_version__id__in=versions)
        .alias(own=FilteredRelation("pairs", condition=theirs))
        .annotate(agent=F("own__agent"), before=F("own__before"), after=F("own__after"))
    )
