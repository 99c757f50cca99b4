"""One event's evidence: reading it, sharing it and having it replayed."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from certification.console import evidence, forms
from certification.console.access import MemberRequest, member_page, own_agent
from certification.console.pages.shared import posted, reporting
from certification.console.spending import spending
from certification.console.submissions import ask_for_replay
from certification.oracle.paging import page_of
from evaluations.agents.versions import harness_of
from evaluations.errors import Refused
from evaluations.events.models import Event
from evaluations.events.runs import adopted_panel
from replays.judges.requests import estimate_replay


@member_page
@require_safe
def event(request: MemberRequest, slug: str, pk: UUID) -> HttpResponse:
    return render(request, "console/event.html", _cases(request, _own_event(request, slug, pk)))


@member_page
def replay(request: MemberRequest, slug: str, pk: UUID) -> HttpResponse:
    event = _own_event(request, slug, pk)
    form = forms.ReplayForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            job = ask_for_replay(event, form.cleaned_data["note"], request.user)
            return redirect("console-run", slug, job.pk)
    context = {"agent": event.agent, "event": event, "form": form}
    try:
        panel = adopted_panel(event.suite)
        offer = {"panel": panel, "estimate": estimate_replay(event.evidence, panel)}
    except Refused as refusal:
        return render(request, "console/replay.html", context | {"refusal": refusal})
    context |= {"spending": spending(request.operator), **offer}
    return render(request, "console/replay.html", context)


@member_page
def links(request: MemberRequest, slug: str, pk: UUID) -> HttpResponse:
    event = _own_event(request, slug, pk)
    form, address = forms.LinkForm(posted(request)), None
    if form.is_valid():
        with form.showing_refusals():
            _, address = evidence.share(event, **form.cleaned_data)
            form = forms.LinkForm()
    context = {"agent": event.agent, "event": event, "form": form, "address": address}
    live = event.evidence_links.live().order_by("expires_at")
    return render(request, "console/links.html", context | {"links": live})


@member_page
@require_POST
def end_link(request: MemberRequest, slug: str, pk: UUID, link: int) -> HttpResponse:
    with reporting(request, "The link no longer works."):
        evidence.end_link(get_object_or_404(_own_event(request, slug, pk).evidence_links, pk=link))
    return redirect("console-links", slug, pk)


@never_cache
@require_safe
def shared(request: HttpRequest, secret: str) -> HttpResponse:
    link = evidence.find_link(secret)
    if link is None:
        return render(request, "console/link_ended.html", status=404)
    event = Event.objects.with_lineage().get(pk=link.event_id)
    response = render(request, "console/shared.html", _cases(request, event) | {"link": link})
    response["X-Robots-Tag"] = "noindex"
    return response


def _own_event(request: MemberRequest, slug: str, pk: UUID) -> Event:
    return get_object_or_404(evidence.events_of(own_agent(request, slug)), pk=pk)


def _cases(request: HttpRequest, event: Event) -> dict[str, Any]:
    ranked = evidence.weakest_first(event)
    page = page_of(request, ranked, evidence.CASES_A_PAGE)
    return {
        "agent": event.agent,
        "event": event,
        "harness": harness_of(event.evidence.agent_version),
        "page": page,
        "cases": evidence.report_cases(event, list(page)),
    }
