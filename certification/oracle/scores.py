"""An agent's score on a suite, now or at a past moment, with all that must be said beside it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property

from django.utils.dateparse import parse_datetime

from certification.certificates.models import Certificate, Tier
from evaluations.agents.models import Agent
from evaluations.errors import Refused, listed
from evaluations.events.models import Event, EventQuerySet
from evaluations.evidence.models import Evidence
from evaluations.ledger import log
from evaluations.ledger.locks import shared_now
from evaluations.names import slug_for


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
    def certificate(self) -> Certificate | None:
        """The newest live certificate, or failing that the last one issued."""
        issued = Certificate.objects.filter(agent=self.event.agent_id, suite=self.event.suite_id)
        return certificate_to_show(list(issued.with_state(self.as_of).with_lineage()))

    @cached_property
    def attempts(self) -> int:
        submitted = Evidence.objects.filter(
            agent=self.event.agent_id, suite_version__suite=self.event.suite_id
        ).exclude(provenance=Evidence.Provenance.IMPORTED)
        return (submitted.filter(submitted_at__lte=self.as_of) if self.as_of else submitted).count()


def find_score(
    events: EventQuerySet, agent: Agent, suite: str | None = None, as_of: datetime | None = None
) -> Score:
    """`events` are those that the reader may see."""
    if as_of:
        log.settle(as_of)
    counting = events.filter(agent=agent).counting(as_of)
    suite = slug_for(suite) if suite else _only_suite(counting)
    event = counting.filter(suite__name=suite).with_lineage().first()
    if event is None:
        where = f" on {suite}" if suite else ""
        when = f" as of {as_of:%Y-%m-%d %H:%M:%S} UTC" if as_of else ""
        raise NoScore(f"{agent} has no conclusive score{where}{when}.")
    return Score(event, as_of)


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


def _only_suite(events: EventQuerySet) -> str | None:
    suites = events.order_by().values_list("suite__certifying", "suite__name").distinct()
    # A practice run should not make a question about the public score ambiguous.
    names = sorted(name for certifying, name in suites if certifying)
    names = names or sorted(name for _, name in suites)
    if len(names) > 1:
        raise Refused(f"This agent has scores on several suites. Name one: {listed(names)}.")
    return names[0] if names else None
