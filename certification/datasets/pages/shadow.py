"""What candidates made of live traces."""

from django.db.models import Case, Max, Q, When
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from certification.console.access import MemberRequest, member_page, own_agent
from certification.datasets.pages.cases import ROWS_A_PAGE
from certification.datasets.pages.steps import side_by_side
from certification.oracle.paging import page_of
from evaluations.agents.models import Agent
from evaluations.scoring.layers.findings import one_line
from replays.datasets import shadowing


@member_page
def releases(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    rows = agent.shadow_runs.values("release").annotate(
        latest=Max("created_at"), **shadowing.COUNTS
    )
    page = page_of(request, rows.order_by("-latest"), ROWS_A_PAGE)
    return render(request, "datasets/shadow.html", {"agent": agent, "page": page})


@member_page
def release(request: MemberRequest, slug: str) -> HttpResponse:
    agent, name = own_agent(request, slug), one_line(request.GET.get("name", ""), 100)
    if not (summary := shadowing.summarise(agent, name)):
        raise Http404
    worst_first = Case(
        When(~Q(worse=[]), then=0),
        When(is_playable=False, then=1),
        When(diverged=True, then=2),
        default=3,
    )
    runs = summary.runs.select_related("trace").defer("runs", "scores").order_by(worst_first, "-pk")
    context = {
        "agent": agent,
        "release": name,
        "counts": summary.counts,
        "decision": summary.decision,
        "page": page_of(request, runs, ROWS_A_PAGE),
    }
    return render(request, "datasets/shadow_release.html", context)


@member_page
def run(request: MemberRequest, slug: str, pk: int) -> HttpResponse:
    agent = own_agent(request, slug)
    found = get_object_or_404(agent.shadow_runs.select_related("trace"), pk=pk)
    context = {"agent": agent, "run": found, "release_url": address_of(agent, found.release)}
    context |= side_by_side(request, *shadowing.sides_of(found))
    return render(request, "datasets/shadow_run.html", context)


def address_of(agent: Agent, release: str) -> str:
    """In the query, because a release is often named like a branch, with slashes."""
    return reverse("console-shadow-release", args=[agent.slug], query={"name": release})
