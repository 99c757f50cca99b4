"""The directory: every public canonical score, for the page and for the API."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from certification.certificates.models import Certificate
from certification.oracle.freshness import Freshness, freshest_first
from certification.oracle.scores import certificate_to_show
from evaluations.agents.models import Agent
from evaluations.events.models import Event, EventQuerySet
from evaluations.names import slug_for
from replays.judges.models import Flag

_SEARCHED = ("name", "slug", "description", "operator__name")


@dataclass(frozen=True, slots=True)
class Listing:
    event: Event
    certificate: Certificate | None
    freshness: Freshness
    flag: Flag | None


def search(q: str = "", suite: str = "", certified: bool = False) -> EventQuerySet:
    """Within each version of a suite, the freshest first, and then the highest."""
    events = Event.objects.public().canonical_of_all()
    agents = Agent.objects.all()
    for word in q.split():
        agents = agents.filter(Q(*((f"{f}__icontains", word) for f in _SEARCHED), _connector=Q.OR))
    if q:
        events = events.filter(agent__in=agents)
    if suite:
        events = events.filter(suite__name=slug_for(suite))
    if certified:
        live = Certificate.objects.live().filter(
            event__agent=OuterRef("agent"), event__suite=OuterRef("suite")
        )
        events = events.filter(Exists(live))
    return events.only("pk").order_by(
        "suite__name",
        "-evidence__suite_version__number",
        freshest_first(timezone.now()),
        "-composite",
        "agent_id",
    )


def listings(events: Iterable[Event]) -> list[Listing]:
    """For a page of events, in three queries however many there are."""
    order = [event.pk for event in events]
    # Sorting is done on ids alone, and only the page is read whole.
    whole = Event.objects.with_lineage().in_bulk(order)
    issued = defaultdict(list)
    agents = {event.agent_id for event in whole.values()}
    for certificate in Certificate.objects.filter(agent__in=agents).with_state().with_lineage():
        issued[certificate.agent_id, certificate.suite_id].append(certificate)
    flags = Flag.objects.open().filter(event__agent__in=agents).select_related("withdrawal__judge")
    flagged = {flag.event_id: flag for flag in flags}
    now = timezone.now()

    def listing(event: Event) -> Listing:
        shown = certificate_to_show(issued[event.agent_id, event.suite_id])
        flag = flagged.get(event.pk)
        if shown and shown.is_live:
            flag = flag or flagged.get(shown.event_id)
        return Listing(event, shown, Freshness.of(event, now), flag)

    return [listing(whole[pk]) for pk in order]
