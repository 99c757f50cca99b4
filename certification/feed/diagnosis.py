"""Why one trace failed."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from certification.console.access import MemberRequest, member_page, own_agent
from certification.console.pages.shared import posted
from certification.feed.forms import SOURCES, JudgeForm
from certification.traces.pages import own_trace
from certification.traces.reading import Passage, address_of
from evaluations.errors import Refused
from evaluations.traces.models import Trace
from replays.diagnosis import inquests
from replays.diagnosis.causes import Cause, Component, FixKind
from replays.diagnosis.context import diagnose_trace, has_failed

_BLAMED = {
    Component.MODEL: "The model",
    Component.HARNESS: "The harness: its prompt, tool descriptions or settings",
    Component.ENVIRONMENT: "The environment: a tool, its data or the user",
    Component.GRADER: "The grader: the run may have been right",
}
_FIXES = {
    FixKind.PROMPT: "For the prompt",
    FixKind.TOOL_DESCRIPTION: "For the tool's description",
    FixKind.TOOL: "For the tool",
    FixKind.DATA: "For the data",
    FixKind.GRADER: "For the grader",
    FixKind.SETTINGS: "For the settings",
}


@member_page
def diagnosis(request: MemberRequest, slug: str, otel_id: str) -> HttpResponse:
    agent = own_agent(request, slug)
    trace, form = own_trace(agent, otel_id), JudgeForm(posted(request))
    if form.is_valid():
        try:
            inquests.ask_judge(trace, form.cleaned_data["judge"])
            return redirect(request.path)
        except Refused as refusal:
            form.add_error(None, str(refusal))
    context: dict[str, Any] = {
        "agent": agent,
        "trace": trace,
        "form": form,
        "failures": list(trace.failures.select_related("cluster").order_by("pk")),
        "layers": dict(SOURCES),
    }
    if has_failed(trace):
        context |= _explanation(trace)
    return render(request, "feed/diagnosis.html", context)


def _explanation(trace: Trace) -> dict[str, Any]:
    diagnosed, inquest = diagnose_trace(trace), inquests.latest_inquest(trace)
    review = (inquest and inquest.review) or {}
    judged = [Cause.from_document(cause) for cause in review.get("causes", ())]
    return {
        "diagnosed": diagnosed,
        "inquest": inquest,
        "causes": [_shown(cause) for cause in judged or diagnosed.causes],
        "overturned": [
            _shown(Cause.from_document(each["cause"]))
            | {"reason": each["reason"], "against": _quoted(**each["quote"])}
            for each in review.get("overturned", ())
        ],
    }


def _shown(cause: Cause) -> dict[str, Any]:
    return {
        "cause": cause,
        "blamed": _BLAMED[cause.component],
        "fix_for": _FIXES[cause.fix.kind],
        "address": address_of(cause.step),
        "evidence": [_quoted(**quote.document()) for quote in cause.evidence],
    }


def _quoted(step: int, text: str, message: int) -> dict[str, Any]:
    return {"number": step + 1, "address": address_of(step), "text": Passage("", text).start}
