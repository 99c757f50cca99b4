"""The records of releases that put something right."""

from itertools import chain

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from certification.console.access import MemberRequest, member_page, own_agent
from certification.console.pages.shared import posted, reporting
from certification.feed.forms import SOURCES, NoteForm
from certification.feed.pages import who
from certification.oracle.paging import page_of
from evaluations.agents.models import Agent
from replays.diagnosis.models import ReleaseRecord
from replays.diagnosis.releases.recording import add_note

RECORDS_A_PAGE, CASES_SHOWN = 25, 50
_GROUPS = {
    "newly_broken": "Newly broken",
    "still_failing": "Still failing",
    "fixed": "Fixed",
    "unknown": "Not known",
}


def records_of(agent: Agent) -> QuerySet[ReleaseRecord]:
    shown = agent.release_records.filter(has_fix=True).select_related("result__version", "blocked")
    return shown.defer("result__decision", "blocked__decision").order_by("-result")


@member_page
def records(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    page = page_of(request, records_of(agent), RECORDS_A_PAGE)
    context = {"agent": agent, "page": page, "layers": dict(SOURCES)}
    return render(request, "feed/releases.html", context)


@member_page
def record(request: MemberRequest, slug: str, pk: int) -> HttpResponse:
    agent = own_agent(request, slug)
    found = get_object_or_404(records_of(agent), pk=pk)
    form = NoteForm(posted(request), initial={"note": found.note})
    if form.is_valid():
        with reporting(request, "The note is saved."):
            add_note(found, form.cleaned_data["note"], by=who(request))
        return redirect(found)
    shown = {name: found.validation[name][:CASES_SHOWN] for name in _GROUPS}
    held = agent.dataset_cases.filter(key__in=[*chain(*shown.values())], retired_in=None)
    cases = {case.key: case for case in held.only("agent", "key", "opening")}
    keys = [cluster["key"] for cluster in found.clusters]
    context = {
        "agent": agent,
        "record": found,
        "form": form,
        "groups": [
            (title, len(found.validation[name]), [(key, cases.get(key)) for key in shown[name]])
            for name, title in _GROUPS.items()
        ],
        "states": dict(agent.clusters.filter(key__in=keys).values_list("key", "state")),
        "layers": dict(SOURCES),
    }
    return render(request, "feed/release.html", context)
