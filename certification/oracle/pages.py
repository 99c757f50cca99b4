"""The pages that anyone can read."""

import math
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from certification.certificates.models import Certificate, Decision, PolicyVersion, Tier
from certification.oracle.directory import listings, search
from certification.oracle.forms import MomentForm, SearchForm
from certification.oracle.freshness import Freshness
from certification.oracle.marks import mark_case
from certification.oracle.paging import page_of
from certification.oracle.scores import Score, borderline
from certification.oracle.timeline import MOST_POINTS, timeline
from evaluations.agents.models import Agent
from evaluations.errors import listed
from evaluations.events.models import Event, Scorecard
from evaluations.scoring.models import Suite
from replays.judges.disclosure import disclose
from replays.judges.integrity import flag_on

MOST_COMPARED = 4
MOST_SAMPLES = 3

always_current = cache_control(no_cache=True)


@require_safe
@always_current
def directory(request: HttpRequest) -> HttpResponse:
    form = SearchForm(request.GET)
    page = page_of(request, search(**form.cleaned_data) if form.is_valid() else [])
    context = {"form": form, "page": page, "listings": listings(page)}
    return render(request, "oracle/directory.html", context, status=400 if form.errors else 200)


@require_safe
@always_current
def agent(request: HttpRequest, slug: str) -> HttpResponse:
    """Every suite in brief, and the one that `?suite=` names, or the first, in full."""
    agent = get_object_or_404(Agent.objects.listed().select_related("operator"), slug=slug)
    form = MomentForm(request.GET, label_suffix="")
    as_of = form.cleaned_data["as_of"] if form.is_valid() else None
    events = Event.objects.public().filter(agent=agent).recorded(as_of).with_lineage()
    canonical = list(events.canonical(as_of).with_judges().order_by("suite__name"))
    context: dict[str, Any] = {
        "agent": agent,
        "form": form,
        "as_of": as_of,
        "canonical_ids": {event.pk for event in canonical},
        "page": page_of(request, events.order_by("-leaf_id")),
        "certificates": Certificate.objects.filter(agent=agent).with_state(as_of).with_lineage(),
    }
    if len(canonical) > 1:
        # A listing has today's certificate and flags, so the past gets only links.
        context |= {"each_suite": canonical, "listings": [] if as_of else listings(canonical)}
    if canonical:
        wanted = request.GET.get("suite")
        shown = next((event for event in canonical if event.suite.name == wanted), canonical[0])
        alike = events.filter(evidence__suite_version=shown.evidence.suite_version_id)
        recent = {shown, *alike.order_by("-leaf_id")[: MOST_POINTS - 1]}
        tiers = list(Tier.objects.all())
        context |= {
            "score": Score(shown, as_of),
            "timeline": timeline(recent, tiers),
            "borderline": borderline(shown, tiers),
        }
    return render(request, "oracle/agent.html", context, status=400 if form.errors else 200)


@require_safe
@always_current
def event(request: HttpRequest, pk: UUID) -> HttpResponse:
    event = get_object_or_404(Event.objects.public().with_lineage().with_judges(), pk=pk)
    series = Event.objects.filter(agent=event.agent, suite=event.suite)
    tiers = list(Tier.objects.all())
    context = {
        "event": event,
        "canonical": series.counting().first(),
        "disclosure": disclose(event),
        "flag": flag_on(event),
        "freshness": Freshness.of(event, timezone.now()),
        "same_evidence": series.filter(evidence=event.evidence).with_lineage().order_by("leaf_id"),
        "certificates": Certificate.objects.filter(event=event).with_state(),
        "tier": Tier.earned_by(event, tiers),
        "borderline": borderline(event, tiers),
        "rubric": event.evidence.suite_version.rubric,
    }
    return render(request, "oracle/event.html", context)


@require_safe
def cases(request: HttpRequest, pk: UUID) -> HttpResponse:
    event = get_object_or_404(Event.objects.public().with_lineage(), pk=pk)
    scorecard = Scorecard.objects.filter(event=event).first()
    wanted = request.GET.get("case", "").strip()
    lines = scorecard.lines if scorecard else []
    page = page_of(request, [line for line in lines if wanted.lower() in line["case"].lower()])
    rubric = event.evidence.suite_version.rubric.spec
    context = {
        "event": event,
        "rubric": rubric,
        "wanted": wanted,
        "page": page,
        "cases": [mark_case(line, rubric, event.panel) for line in page],
    }
    return render(request, "oracle/cases.html", context)


@require_safe
@always_current
def certificate(request: HttpRequest, pk: UUID) -> HttpResponse:
    certificates = Certificate.objects.with_state().with_lineage()
    certificate = get_object_or_404(certificates, pk=pk)
    event = certificate.event
    series = Event.objects.filter(agent=event.agent_id, suite=event.suite_id).with_lineage()
    about_it = Q(grants=certificate) | Q(ends=certificate)
    about_it |= Q(pk__in=certificate.reviews.values("resolution__decision"))
    context = {
        "certificate": certificate,
        "flag": flag_on(event),
        "event": event,
        "canonical": series.counting().first(),
        "same_evidence": series.filter(evidence=event.evidence).order_by("leaf_id"),
        "borderline": borderline(event, [certificate.terms]),
        "decisions": Decision.objects.filter(about_it).order_by("leaf_id"),
        "reviews": certificate.reviews.open().order_by("opened_at"),
        "certificates": certificates.filter(event__in=series),
    }
    return render(request, "oracle/certificate.html", context)


@require_safe
def suites(request: HttpRequest) -> HttpResponse:
    page = page_of(request, Suite.objects.filter(certifying=True).order_by("name"))
    return render(request, "oracle/suites.html", {"page": page})


@require_safe
def suite(request: HttpRequest, name: str) -> HttpResponse:
    return suite_page(request, get_object_or_404(Suite, certifying=True, name=name))


def suite_page(request: HttpRequest, suite: Suite) -> HttpResponse:
    adoption = suite.adoption()
    # At most a tenth, so that the samples do not give a small suite away.
    samples = min(MOST_SAMPLES, math.ceil(adoption.version.case_count / 10))
    first = adoption.version.cases.select_related("content").order_by("pk")[:samples]
    context = {
        "suite": suite,
        "adoption": adoption,
        "rubric": adoption.version.rubric,
        "samples": {row.key: row.case.input for row in first if row.content.body is not None},
        "adoptions": suite.adoptions.select_related("version", "panel").order_by("-pk"),
        "tiers": Tier.objects.all(),
    }
    return render(request, "oracle/suite.html", context)


@require_safe
@always_current
def compare(request: HttpRequest, name: str) -> HttpResponse:
    suite = get_object_or_404(Suite, certifying=True, name=name)
    slugs = [slug for slug in dict.fromkeys(request.GET.getlist("agent")) if slug.isprintable()]
    chosen = Event.objects.filter(suite=suite, agent__slug__in=slugs[: MOST_COMPARED + 1])
    compared = listings(chosen.canonical().only("pk").order_by("-composite"))
    events = [listing.event for listing in compared]
    context: dict[str, Any] = {"suite": suite, "problem": _why_not_comparable(slugs, events)}
    if not context["problem"]:
        best, second = (event.interval or (0, 100) for event in events[:2])
        context |= {
            "listings": compared,
            "version": events[0].evidence.suite_version,
            "panels_differ": len({event.panel.digest for event in events}) > 1,
            "too_close": best[0] <= second[1],
        }
    return render(request, "oracle/compare.html", context)


@require_safe
def policy(request: HttpRequest, number: int | None = None) -> HttpResponse:
    versions = PolicyVersion.objects.order_by("-number")
    shown = versions[0] if number is None else get_object_or_404(versions, number=number)
    return render(request, "oracle/policy.html", {"policy": shown, "versions": versions})


def _why_not_comparable(slugs: list[str], events: list[Event]) -> str:
    if not 2 <= len(slugs) <= MOST_COMPARED:
        return f"Choose from 2 to {MOST_COMPARED} agents in the directory."
    if missing := set(slugs) - {event.agent.slug for event in events}:
        return f"There is no current score on this suite for {listed(sorted(missing))}."
    if len({event.evidence.suite_version_id for event in events}) > 1:
        versions = listed(f"{e.agent} on {e.evidence.suite_version}" for e in events)
        return f"Scores on different versions of a suite cannot be compared: {versions}."
    return ""
