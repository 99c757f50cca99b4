"""The pages that anyone can read."""

from collections import defaultdict
from uuid import UUID

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from certification.certificates.models import Certificate, Decision, PolicyVersion, Tier
from certification.oracle.scores import Score, borderline, certificate_to_show
from evaluations.agents.models import Agent
from evaluations.events.models import Event
from replays.judges.disclosure import disclose

PAGE_SIZE = 50


@require_safe
def directory(request: HttpRequest) -> HttpResponse:
    events = Event.objects.public().canonical().with_lineage()
    ranked = events.order_by("suite__name", "-composite", "agent__slug")
    page = Paginator(ranked, PAGE_SIZE).get_page(request.GET.get("page"))
    issued = defaultdict(list)
    for held in Certificate.objects.filter(agent__in={e.agent_id for e in page}).with_state():
        issued[held.agent_id, held.suite_id].append(held)
    rows = [(event, certificate_to_show(issued[event.agent_id, event.suite_id])) for event in page]
    return render(request, "oracle/directory.html", {"page": page, "rows": rows})


@require_safe
def agent(request: HttpRequest, slug: str) -> HttpResponse:
    agent = get_object_or_404(Agent.objects.listed().select_related("operator"), slug=slug)
    events = Event.objects.public().filter(agent=agent).with_lineage()
    scores = [Score(event) for event in events.canonical().order_by("suite__name")]
    context = {
        "agent": agent,
        "scores": scores,
        "canonical_ids": {score.event.pk for score in scores},
        "page": Paginator(events.order_by("-leaf_id"), PAGE_SIZE).get_page(request.GET.get("page")),
        "certificates": Certificate.objects.filter(agent=agent).with_state().with_lineage(),
    }
    return render(request, "oracle/agent.html", context)


@require_safe
def event(request: HttpRequest, pk: UUID) -> HttpResponse:
    event = get_object_or_404(Event.objects.public().with_lineage().with_judges(), pk=pk)
    series = Event.objects.filter(agent=event.agent, suite=event.suite)
    tiers = list(Tier.objects.all())
    context = {
        "event": event,
        "canonical": series.counting().first(),
        "disclosure": disclose(event),
        "same_evidence": series.filter(evidence=event.evidence).with_lineage().order_by("leaf_id"),
        "certificates": Certificate.objects.filter(event=event).with_state(),
        "tier": Tier.earned_by(event, tiers),
        "borderline": borderline(event, tiers),
        "rubric": event.evidence.suite_version.rubric,
    }
    return render(request, "oracle/event.html", context)


@require_safe
def certificate(request: HttpRequest, pk: UUID) -> HttpResponse:
    certificate = get_object_or_404(Certificate.objects.with_state().with_lineage(), pk=pk)
    event = certificate.event
    series = Event.objects.filter(agent=event.agent_id, suite=event.suite_id).with_lineage()
    about_it = Q(grants=certificate) | Q(ends=certificate)
    about_it |= Q(pk__in=certificate.reviews.values("resolution__decision"))
    context = {
        "certificate": certificate,
        "event": event,
        "canonical": series.counting().first(),
        "same_evidence": series.filter(evidence=event.evidence).order_by("leaf_id"),
        "borderline": borderline(event, [certificate.terms]),
        "decisions": Decision.objects.filter(about_it).order_by("leaf_id"),
        "reviews": certificate.reviews.open().order_by("opened_at"),
    }
    return render(request, "oracle/certificate.html", context)


@require_safe
def policy(request: HttpRequest, number: int | None = None) -> HttpResponse:
    versions = PolicyVersion.objects.order_by("-number")
    shown = versions[0] if number is None else get_object_or_404(versions, number=number)
    return render(request, "oracle/policy.html", {"policy": shown, "versions": versions})
