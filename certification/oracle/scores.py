"""An agent's score on a suite, now or at a past moment, with all that must be said beside it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet
from django.utils.dateparse import parse_datetime

from certification.certificates.models import Certificate, Tier
from certification.oracle.freshness import Freshness
from evaluations.agents.models import Agent
from evaluations.errors import Refused, listed
from evaluations.events.models import Event, EventQuerySet
from evaluations.events.runs import count_attempts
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

    @property
    def view(self) -> str:
        return "point_in_time" if self.as_of else "canonical"

    @cached_property
    def moment(self) -> datetime:
        return self.as_of or max(shared_now(), self.event.recorded_at)

    @cached_property
    def certificates(self) -> list[Certificate]:
        """All that had been issued on this suite, newest first."""
        # Given the suite as well, SQLite would search its certificates and not the agent's few.
        issued = _certificates(self.event.agent_id, self.moment)
        return [held for held in issued if held.suite_id == self.event.suite_id]

    @property
    def certificate(self) -> Certificate | None:
        """The newest live certificate, or failing that the last one issued."""
        return certificate_to_show(self.certificates)

    @cached_property
    def attempts(self) -> int:
        return count_attempts(self.event.agent, self.event.suite, at=self.as_of)

    @cached_property
    def flag(self) -> Flag | None:
        """An open integrity flag on the score's event, or on that of its live certificate."""
        held = self.certificate
        events = [self.event, held.event] if held and held.is_live else [self.event]
        if not _any_flag([event.pk for event in events]):
            return None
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
    return _choose(canonical, agent.name, suite, as_of)


def public_score(slug: str, suite: str | None = None, as_of: datetime | None = None) -> Score:
    """`find_score` for strangers. This is the oracle's hot path."""
    if as_of:
        log.settle(as_of)
    return _choose(_canonical(slug, as_of or _END_OF_TIME), slug, suite, as_of)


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
    except (ValueError, OverflowError):
        pass
    raise Refused(f"{text[:40]!r} is not a time. Write it as 2026-03-01T12:00:00Z or 2026-03-01.")


def borderline(event: Event, tiers: list[Tier]) -> list[Tier]:
    """The tiers whose threshold lies inside the event's interval."""
    low, high = event.interval or (0, 0)
    return [tier for tier in tiers if low < tier.threshold <= high]


@prepared
def _canonical(slug: str, at: datetime) -> EventQuerySet:
    return Event.objects.public().filter(agent__slug=slug).canonical(at).with_lineage()


@prepared
def _certificates(agent: int, at: datetime) -> QuerySet[Certificate]:
    return Certificate.objects.filter(agent=agent).with_state(at).with_lineage()


@prepared
def _any_flag(events: list[UUID]) -> QuerySet[Flag]:
    return Flag.objects.filter(event__id__in=events)[:1]


def _choose(canonical: list[Event], agent: str, suite: str | None, as_of: datetime | None) -> Score:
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
    return Score(canonical[0], as_of)
