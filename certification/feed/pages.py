"""The error feed, and one of its clusters."""

from collections import Counter
from typing import Any

from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from certification.console.access import MemberRequest, member_page, own_agent
from certification.console.pages.shared import reporting
from certification.feed.forms import SOURCES, FilterForm, narrowed
from certification.oracle.paging import page_of
from certification.site.charts import Axis
from replays.diagnosis.feed import promoting, reading, resolving
from replays.diagnosis.models import Cluster

CLUSTERS_A_PAGE, TRACES_A_PAGE = 25, 20


@member_page
def feed(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    form = FilterForm(request.GET)
    form.is_valid()
    clusters = narrowed(reading.ranked(agent), form.cleaned_data)
    page = page_of(request, clusters, CLUSTERS_A_PAGE)
    states = Counter(dict(agent.clusters.values_list("state").annotate(Count("pk")).order_by()))
    context = {
        "agent": agent,
        "form": form,
        "page": page,
        "rows": [(entry, _bars(entry)) for entry in reading.entries(agent, page)],
        "states": dict(states),
        "unresolved": states.total() - states[Cluster.State.RESOLVED],
        "traces": agent.traces.aggregate(
            all=Count("pk"), unsorted=Count("pk", filter=Q(sorting=None))
        ),
        "layers": dict(SOURCES),
    }
    return render(request, "feed/feed.html", context)


@member_page
def cluster(request: MemberRequest, slug: str, key: str) -> HttpResponse:
    agent = own_agent(request, slug)
    found = get_object_or_404(agent.clusters.select_related("representative"), key=key)
    if request.method == "POST":
        _act(request, found)
        return redirect(found)
    [entry] = reading.entries(agent, [found])
    members = found.failures.select_related("trace").order_by("-day", "-pk")
    context = {
        "agent": agent,
        "cluster": found,
        "entry": entry,
        "bars": _bars(entry),
        "example": members.filter(trace=found.representative_id).first(),
        "page": page_of(request, members, TRACES_A_PAGE),
        "releases": reading.by_release(found),
        "case": agent.dataset_cases.filter(key=found.case, retired_in=None).first(),
        "layers": dict(SOURCES),
    }
    return render(request, "feed/cluster.html", context)


def who(request: MemberRequest) -> str:
    return request.user.email or request.user.get_username()


def _act(request: MemberRequest, found: Cluster) -> None:
    if "promote" in request.POST:
        with reporting(request, "Its representative is in the dataset."):
            promoting.promote_cluster(found, by=who(request))
    elif "reopen" in request.POST:
        with reporting(request, "It is open again."):
            resolving.reopen(found)
    else:
        with reporting(request, "It is resolved. The feed will show it again if it recurs."):
            resolving.resolve(found, fixed_in=request.POST.get("fixed_in", ""), by=who(request))


def _bars(entry: reading.Entry) -> list[dict[str, Any]]:
    up = Axis(0, max(*entry.daily, 1), 0, 28)
    heights = (max(up.at(count), 2) if count else 0 for count in entry.daily)
    return [
        {"x": 8 * place, "y": round(28 - height, 1), "height": height}
        for place, height in enumerate(heights)
        if height
    ]
