"""An operator's agents, and each one's dashboard."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from certification.certificates.models import Certificate, Decision, Review, Tier
from certification.certificates.reviews import request_renewal
from certification.console import evidence, forms
from certification.console.access import MemberRequest, member_page, own_agent
from certification.console.pages.shared import posted, reporting
from certification.console.progress import Progress, jobs_of
from certification.console.spending import spending
from certification.oracle.paging import page_of
from certification.oracle.scores import Score, certificate_to_show
from certification.oracle.timeline import MOST_POINTS, timeline
from evaluations.agents.models import Agent
from evaluations.agents.versions import add_agent
from evaluations.events.models import Event
from evaluations.events.runs import attempts_left
from evaluations.scoring.models import Suite
from evaluations.traces.models import Trace
from evaluations.work.models import Job

WEAKEST_SHOWN = 3


@member_page
@require_safe
def home(request: MemberRequest) -> HttpResponse:
    is_traced = Exists(Trace.objects.filter(agent=OuterRef("pk")))
    agents = request.operator.agents.annotate(is_traced=is_traced).order_by("name")
    page = page_of(request, agents)
    issued, scores = defaultdict(list), defaultdict(list)
    for held in Certificate.objects.filter(agent__in=list(page)).with_state():
        issued[held.agent_id, held.suite_id].append(held)
    canonical = Event.objects.public().canonical().filter(agent__in=list(page))
    for event in canonical.select_related("suite").order_by("suite__name"):
        certificate = certificate_to_show(issued[event.agent_id, event.suite_id])
        scores[event.agent_id].append((event, certificate))
    context = {"page": page, "scores": scores, "spending": spending(request.operator)}
    return render(request, "console/home.html", context)


@member_page
def new(request: MemberRequest) -> HttpResponse:
    form = forms.AgentForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            return redirect("console-agent", add_agent(request.operator, **form.cleaned_data).slug)
    return render(request, "console/new_agent.html", {"form": form})


@member_page
@require_safe
def dashboard(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    used = Suite.objects.filter(pk__in=evidence.events_of(agent).values("suite"))
    suites = {suite.name: suite for suite in used.order_by("-certifying", "name")}
    suite = suites.get(request.GET.get("suite", "")) or next(iter(suites.values()), None)
    under_way = jobs_of(agent).filter(state__in=[Job.State.RUNNING, Job.State.PAUSED])
    context = {
        "agent": agent,
        "suites": suites.values(),
        "under_way": [Progress(job) for job in under_way],
        "spending": spending(request.operator),
        "site_url": settings.SITE_URL,
        **(_series(request, agent, suite) if suite else {}),
    }
    return render(request, "console/dashboard.html", context)


@member_page
@require_POST
def renew(request: MemberRequest, slug: str, pk: UUID) -> HttpResponse:
    certificate = get_object_or_404(own_agent(request, slug).certificates, pk=pk)
    with reporting(request, "Staff have been asked to renew the certificate."):
        request_renewal(certificate)
    return redirect(reverse("console-agent", args=[slug], query={"suite": certificate.suite.name}))


def _series(request: MemberRequest, agent: Agent, suite: Suite) -> dict[str, Any]:
    events = evidence.events_of(agent).filter(suite=suite)
    canonical = events.counting().first()
    issued = Certificate.objects.filter(agent=agent, suite=suite).with_state().with_lineage()
    reviews = list(agent.reviews.open().filter(suite=suite).order_by("due_at"))
    ranked = evidence.weakest_first(canonical) if canonical else []
    weakest = [(case, score) for case, score in ranked if score != 100][:WEAKEST_SHOWN]
    return {
        "suite": suite,
        "canonical": canonical,
        "certificate": certificate_to_show(list(issued)),
        "flag": canonical and Score(canonical).flag,
        "evidence_request": canonical and _unmet_request(canonical),
        "reviews": reviews,
        "is_renewing": any(review.cause in Review.RENEWALS for review in reviews),
        "last_replay": events.filter(replay_of__isnull=False).first(),
        "timeline": timeline(events[:MOST_POINTS], Tier.objects.all() if suite.certifying else []),
        "weakest": evidence.report_cases(canonical, weakest) if canonical else [],
        "page": page_of(request, events),
        "attempts_left": attempts_left(agent, suite),
    }


def _unmet_request(canonical: Event) -> Decision | None:
    """Staff's last word on this suite, if it asks for evidence that has not come."""
    last = canonical.agent.decisions.filter(suite=canonical.suite).order_by("leaf_id").last()
    is_unmet = last and last.evidence_due and last.recorded_at > canonical.evidence.submitted_at
    return last if is_unmet else None
