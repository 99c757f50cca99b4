"""The dataset's pages."""

import json
from typing import Any

from django.contrib import messages
from django.db.models import F, QuerySet
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from certification.console.access import MemberRequest, member_page, own_agent
from certification.datasets.forms import SettingsForm, TermsForm, describe
from certification.datasets.pages.steps import STEPS_A_PAGE, Cell
from certification.oracle.paging import page_of
from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.scoring.layers import OUTCOME
from evaluations.traces.configuring import rules_of
from evaluations.traces.intake import checked_trace_id
from replays.agents.playback.scoring import score_case
from replays.datasets import coverage, editing, promotion
from replays.datasets.diff import Side
from replays.datasets.models import Dataset, DatasetCase, DatasetVersion
from replays.datasets.strata import Facet

ROWS_A_PAGE = 50
_FACETS = {Facet.TOOL: "Tools", Facet.ERROR: "Errors", Facet.EDGE_CASE: "Edge cases of arguments"}


@member_page
def dataset(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    version = latest = DatasetVersion.current(agent)
    if (number := request.GET.get("version", "")[:9]).isdecimal():
        version = get_object_or_404(agent.dataset_versions, number=int(number))
    context: dict[str, Any] = {"agent": agent, "version": version, "latest": latest}
    if version:
        # Those that wait for somebody's word come first.
        cases = version.cases.defer("strata").order_by("has_terms", "-transcript")
        page = page_of(request, cases, ROWS_A_PAGE)
        context |= {
            "page": page,
            "rows": [(case, [describe(*fault) for fault in case.faults]) for case in page],
            "unsaid": version.cases.filter(has_terms=False).count(),
        }
    return render(request, "datasets/dataset.html", context)


@member_page
def gaps(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    survey = coverage.Survey(coverage.newest(agent.traces.all()))
    tallies = survey.against_dataset(agent)
    context = {
        "agent": agent,
        "survey": survey,
        "live": sum(bool(tally.traces) for tally in tallies),
        "gaps": sum(tally.is_gap for tally in tallies),
        "facets": {
            title: [tally for tally in tallies if tally.stratum.facet == facet]
            for facet, title in _FACETS.items()
        },
    }
    return render(request, "datasets/gaps.html", context)


@member_page
def versions(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    page = page_of(request, agent.dataset_versions.order_by("-number"), ROWS_A_PAGE)
    return render(request, "datasets/versions.html", {"agent": agent, "page": page})


@member_page
def settings(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    form = SettingsForm(request.POST or None, instance=Dataset.of(agent), label_suffix="")
    if form.is_valid():
        form.save()
        messages.success(request, "Saved.")
        return redirect("console-dataset-settings", slug)
    return render(request, "datasets/settings.html", {"agent": agent, "form": form})


@require_POST
@member_page
def promote(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    trace = get_object_or_404(agent.traces.holding(_trace_id(request)))
    if not trace.is_complete:
        messages.error(request, "An incomplete trace cannot be played back, so it is no test.")
        return redirect(trace)
    try:
        version = promotion.promote(
            agent, [trace], by=_who(request), even_if_alike="even_if_alike" in request.POST
        )
    except Refused as refusal:
        messages.error(request, str(refusal))
        return redirect(trace)
    if not (held := agent.dataset_cases.filter(key=trace.otel_id, retired_in=None).first()):
        return render(request, "datasets/alike.html", {"agent": agent, "trace": trace})
    said = f"Promoted, as {version}." if version else "This trace is already in the dataset."
    messages.success(request, said)
    return redirect(held)


@member_page
def export(request: MemberRequest, slug: str, number: int) -> StreamingHttpResponse:
    return dataset_file(own_agent(request, slug), number)


@member_page
def case(request: MemberRequest, slug: str, key: str) -> HttpResponse:
    agent = own_agent(request, slug)
    found = get_object_or_404(_ever_held(agent).filter(key=key).order_by("-added_in")[:1])
    rules = rules_of(agent)
    form = TermsForm(request.POST or None, found, rules)
    if form.is_valid():
        with form.showing_refusals():
            version = editing.edit_case(agent, key, form.changes, by=_who(request))
            messages.success(request, f"Saved, as {version}." if version else "Nothing changed.")
            return redirect(found)
    scored = score_case(found.recording, rules)
    side = Side(found.recording, list(dict.fromkeys(scored.findings)))
    steps = list(enumerate(found.recording.trajectory.steps))
    page = page_of(request, steps, STEPS_A_PAGE)
    context = {
        "agent": agent,
        "case": found,
        "form": form,
        "status": scored.dimensions[OUTCOME].status,
        "page": page,
        "cells": [Cell.of(side, placed) for placed in page],
        "trace": agent.traces.filter(otel_id=key).first(),
    }
    return render(request, "datasets/case.html", context)


@require_POST
@member_page
def remove(request: MemberRequest, slug: str, key: str) -> HttpResponse:
    agent = own_agent(request, slug)
    get_object_or_404(_ever_held(agent).filter(key=key)[:1])
    change = editing.erase_case if "erase" in request.POST else editing.remove_case
    try:
        messages.success(request, f"{change(agent, key, by=_who(request)).change}.")
    except Refused as refusal:
        messages.error(request, str(refusal))
    return redirect("console-dataset", slug)


def dataset_file(agent: Agent, number: int) -> StreamingHttpResponse:
    version = get_object_or_404(agent.dataset_versions, number=number)
    lines = (json.dumps(case.document()) + "\n" for case in version.recordings())
    name = content_disposition_header(True, f"{agent.slug}-v{number}.jsonl") or ""
    return StreamingHttpResponse(lines, "application/jsonl", headers={"Content-Disposition": name})


def _ever_held(agent: Agent) -> QuerySet[DatasetCase]:
    """All but those that were erased."""
    return agent.dataset_cases.exclude(retired_in=F("added_in"))


def _trace_id(request: MemberRequest) -> str:
    try:
        return checked_trace_id(request.POST.get("trace", ""))
    except Refused as refusal:
        raise Http404 from refusal


def _who(request: MemberRequest) -> str:
    return request.user.email or request.user.username
