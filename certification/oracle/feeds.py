"""An Atom feed of an agent's verdicts and of the decisions about it."""

from datetime import datetime
from operator import attrgetter
from typing import Any
from uuid import uuid5

from django.contrib.syndication.views import Feed
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.feedgenerator import Atom1Feed
from django.utils.html import escape

from certification.certificates.models import Decision
from certification.site.filters import score, signed, xml_text
from evaluations.agents.models import Agent
from evaluations.events.models import Event
from evaluations.programme.models import Programme
from replays.judges.disclosure import GOVERNING_NOTICE

ENTRIES = 50


class AgentFeed(Feed):
    feed_type = Atom1Feed

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Agent:
        return get_object_or_404(Agent.objects.listed(), slug=kwargs["slug"])

    def title(self, agent: Agent) -> str:
        return xml_text(f"{agent.name}: verdicts and certificates")

    def link(self, agent: Agent) -> str:
        return agent.get_absolute_url()

    def author_name(self) -> str:
        return xml_text(Programme.current().name)

    def items(self, agent: Agent) -> list[Event | Decision]:
        events = Event.objects.public().filter(agent=agent).with_lineage()
        decisions = agent.decisions.select_related("suite", "grants", "ends")
        newest: list[Event | Decision] = [
            *events.order_by("-leaf_id")[:ENTRIES],
            *decisions.order_by("-leaf_id")[:ENTRIES],
        ]
        return sorted(newest, key=attrgetter("leaf_id"), reverse=True)[:ENTRIES]

    def item_title(self, item: Any) -> Any:
        if isinstance(item, Decision):
            certificate = item.grants or item.ends
            tier = f": {certificate.tier}" if certificate else ""
            return xml_text(f"{item.get_kind_display()} on {item.suite}{tier}")
        change = f" ({signed(item.delta)})" if item.replay_of_id else ""
        aside = "" if item.counts else f", which does not count ({item.standing}, {item.status})"
        suite = item.evidence.suite_version
        return f"{item.kind.capitalize()} on {suite}: {score(item.composite)}{change}{aside}"

    def item_description(self, item: Any) -> str:
        # Atom's summary is HTML, so text is escaped here and once more as XML.
        if isinstance(item, Decision):
            return escape(xml_text(item.reason))
        parts = [
            f"{item.scored_cases} of {item.cases} cases scored.",
            f"Event {item.pk}, panel {item.panel.digest}.",
            item.notice,
        ]
        if item.replay_of_id:
            parts += [f"{item.get_reason_display()}.", item.note, GOVERNING_NOTICE]
        return escape(xml_text(" ".join(filter(None, parts))))

    def item_link(self, item: Any) -> str:
        if isinstance(item, Decision):
            certificate = item.grants or item.ends
            return certificate.get_absolute_url() if certificate else f"/events/{item.event_id}/"
        return str(item.get_absolute_url())

    def item_guid(self, item: Event | Decision) -> str:
        if isinstance(item, Decision):
            return f"urn:uuid:{uuid5(item.event_id, str(item.leaf_id))}"
        return item.pk.urn

    def item_updateddate(self, item: Event | Decision) -> datetime:
        return item.recorded_at
