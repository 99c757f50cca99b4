"""An agent's score on a suite, now or at a past moment, with all that must be said beside it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery, Value
from django.utils import timezone
from django.utils.dateparse import parse_datetime

from certification.certificates.models import Certificate, Tier
from certification.oracle.freshness import Freshness
from evaluations.agents.models import Agent
from evaluations.errors import Refused, listed
from evaluations.events.models import Event, EventQuerySet
from evaluations.events.runs import attempts_made, count_attempts
from evaluations.ledger import log
from evaluations.ledger.locks import shared_now
from evaluations.names import slug_for
from evaluations.prepared import prepared
from replays.judges.integrity import flag_on
from replays.judges.models import Flag

_END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC)


class NoScore(Refused):
    pass


@dataclass(frozen=True)
class Score:
    event: Event
    as_of: datetime | None = None
    # What the query that found the event learnt on its way, which spares further ones.
    known_attempts: int | None = None
    may_be_certified: bool = True
    may_be_flagged: bool = True

    @property
    def view(self) -> str:
        return "point_in_time" if self.as_of else "canonical"

    @cached_property
    def moment(self) -> datetime:
        """For ages, in days, which this host's clock is good enough for."""
        return self.as_of or max(timezone.now(), self.event.recorded_at)

    @cached_property
    def certificates(self) -> list[Certificate]:
        """All that had been issued on this suite, newest first."""
        if not self.may_be_certified:
            return []
        # Given the suite as well, SQLite would search its certificates and not the agent's few.
        at = self.as_of or max(shared_now(), self.event.recorded_at)
        issued = _certificates(self.event.agent_id, at)
        return [held for held in issued if held.suite_id == self.event.suite_id]

    @property
    def certificate(self) -> Certificate | None:
        """The newest live certificate, or failing that the last one issued."""
        return certificate_to_show(self.certificates)

    @cached_property
    def attempts(self) -> int:
        event = self.event
        return self.known_attempts or count_attempts(event.agent, event.suite, at=self.as_of)

    @cached_property
    def flag(self) -> Flag | None:
        """An open integrity flag on the score's event, or on that of its live certificate."""
        if not self.may_be_flagged:
            return None
        held = self.certificate
        events = [self.event, held.event] if held and held.is_live else [self.event]
        return next(filter(None, (flag_on(event, self.as_of) for event in events)), None)

    @cached_property
    def freshness(self) -> Freshness:
        return Freshness.of(self.event, self.moment)


def find_score(
    events: EventQuerySet, agent: Agent, suite: str | None = None, as_of: datetime | None = None
) -> Score:
    """`events` are those that the reader may see."""
    if as_of:
        log.settle(as_of)
    canonical = list(events.filter(agent=agent).canonical(as_of).with_lineage())
    return Score(_choose(canonical, agent.name, suite, as_of), as_of)


def public_score(slug: str, suite: str | None = None, as_of: datetime | None = None) -> Score:
    """`find_score` for strangers. This is the oracle's hot path."""
    found: list[Any] = _canonical(slug, as_of or _END_OF_TIME)
    if as_of and not (found and as_of <= found[0].settled_until):
        log.settle(as_of)
        found = _canonical(slug, as_of)
    event: Any = _choose(found, slug, suite, as_of)
    return Score(event, as_of, event.attempts, bool(event.is_certified), bool(event.is_flagged))


def certificate_to_show(newest_first: list[Certificate]) -> Certificate | None:
    return min(newest_first, key=lambda certificate: not certificate.is_live, default=None)


def read_moment(text: str) -> datetime:
    """An ISO 8601 time, UTC unless it says otherwise. A date alone means the end of that day."""
    text = text.strip()
    try:
        if len(text) <= len("2000-01-01"):
            day, now = date.fromisoformat(text), shared_now()
            return now if day == now.date() else datetime.combine(day, time.max, UTC)
        # An unescaped "+" in a query string arrives as a space.
        moment = parse_datetime(text) or parse_datetime("+".join(text.rsplit(" ", 1)))
        if moment:
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        pass
    raise Refused(f"{text[:40]!r} is not a time. Write it as 2026-03-01T12:00:00Z or 2026-03-01.")


def borderline(event: Event, tiers: list[Tier]) -> list[Tier]:
    """The tiers whose threshold lies inside the event's interval."""
    low, high = event.interval or (0, 0)
    return [tier for tier in tiers if low < tier.threshold <= high]


@prepared
def _canonical(slug: str, at: datetime) -> EventQuerySet:
    agent = OuterRef("agent")
    # The agent must be among the first joins: PostgreSQL reorders only eight at a time.
    return (
        Event.objects.public()
        .filter(agent__slug=slug)
        .canonical(at)
        .with_lineage()
        .annotate(
            settled_until=log.settled_until(),
            attempts=attempts_made(agent, OuterRef("suite"), at=at),
            is_certified=_any(Certificate.objects.filter(agent=agent)),
            is_flagged=_any(Flag.objects.filter(event__agent=agent)),
        )
    )


def _any(rows: QuerySet[Any]) -> Subquery:
    """True or None. For EXISTS, PostgreSQL would hash the whole table on every read."""
    return Subquery(rows.order_by().values(found=Value(True))[:1])


@prepared
def _certificates(agent: int, at: datetime) -> QuerySet[Certificate]:
    return Certificate.objects.filter(agent=agent).with_state(at).with_lineage()


def _choose(canonical: list[Event], agent: str, suite: str | None, as_of: datetime | None) -> Event:
    if suite:
        suite = slug_for(suite)
        canonical = [event for event in canonical if event.suite.name == suite]
    # A practice run should not make a question about the public score ambiguous.
    canonical = [event for event in canonical if event.suite.certifying] or canonical
    if len(canonical) > 1:
        names = sorted(event.suite.name for event in canonical)
        raise Refused(f"This agent has scores on several suites. Name one: {listed(names)}.")
    if not canonical:
        where = f" on {suite}" if suite else ""
        when = f" as of {as_of:%Y-%m-%d %H:%M:%S} UTC" if as_of else ""
        raise NoScore(f"{agent} has no conclusive score{where}{when}.")
    return canonical[0]
