"""The pages that change something about traces."""

from django.conf import settings as site
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from certification.console import submissions
from certification.console.access import MemberRequest, member_page, own_agent
from certification.console.pages.shared import posted
from certification.traces import reading, sizes, tagged
from certification.traces.forms import (
    RulesForm,
    SettingsForm,
    TaggedForm,
    UploadForm,
)
from certification.traces.pages import own_trace
from evaluations.agents.models import Scope
from evaluations.agents.tokens import issue_token
from evaluations.errors import Refused
from evaluations.traces import checking, configuring, retention
from evaluations.traces.models import Tracing


@member_page
def send(request: MemberRequest, slug: str) -> HttpResponse:
    agent, secret = own_agent(request, slug), ""
    is_upload = request.method == "POST" and "token" not in request.POST
    form = UploadForm(request.POST, request.FILES) if is_upload else UploadForm()
    if "token" in request.POST:
        _, secret = issue_token(agent, "Traces", [Scope.TRACES], by=request.user)
    elif form.is_valid():
        with form.showing_refusals():
            count = len(sizes.take_upload(agent, form.cleaned_data["file"]))
            messages.success(request, f"The file holds {count:,} trace{pluralize(count)}.")
            return redirect("console-traces", slug)
    context = {
        "agent": agent,
        "form": form,
        "secret": secret,
        "site_url": site.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/"),
        "last": agent.traces.order_by("-received_at").first(),
    }
    return render(request, "traces/send.html", context)


@member_page
def rules(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    present = Tracing.of(agent).rules_version
    form = RulesForm(posted(request), initial={"text": present.text if present else ""})
    if form.is_valid():
        with form.showing_refusals():
            saved = configuring.save_rules(agent, form.cleaned_data["text"], author=_who(request))
            messages.success(request, f"{saved} now apply, to stored traces as well as new ones.")
            return redirect("console-rules", slug)
    by_check = agent.trace_findings.values("layer", "code").annotate(
        found=Count("pk"), overruled=Count("overruled_at")
    )
    context = {
        "agent": agent,
        "form": form,
        "present": present,
        "versions": agent.rules_versions.defer("body").order_by("-number")[:20],
        "disputed": by_check.filter(overruled__gt=0).order_by("-overruled"),
    }
    return render(request, "traces/rules.html", context)


@member_page
def settings(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    form = SettingsForm(posted(request), Tracing.of(agent))
    if form.is_valid():
        with form.showing_refusals():
            configuring.configure(agent, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("console-traces-settings", slug)
    return render(request, "traces/settings.html", {"agent": agent, "form": form})


@member_page
def submit_tagged(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    form = TaggedForm(posted(request), agent)
    if form.is_valid():
        with form.showing_refusals():
            proposal = tagged.propose_tagged(agent, **form.cleaned_data)
            submissions.quote(proposal)
            proposal.save()
            return redirect("console-confirm", slug, proposal.pk)
    return render(request, "traces/submit.html", {"agent": agent, "form": form})


@member_page
@require_POST
def overrule(request: MemberRequest, slug: str, pk: int) -> HttpResponse:
    findings = own_agent(request, slug).trace_findings.select_related("trace__agent")
    finding = get_object_or_404(findings, pk=pk)
    try:
        if "reinstate" in request.POST:
            checking.reinstate(finding)
        else:
            checking.overrule(finding, by=_who(request), because=request.POST.get("because", ""))
    except Refused as refusal:
        messages.error(request, str(refusal))
    return redirect(finding.trace.get_absolute_url() + reading.address_of(finding.step))


@member_page
@require_POST
def delete(request: MemberRequest, slug: str, otel_id: str) -> HttpResponse:
    retention.delete_trace(own_trace(own_agent(request, slug), otel_id))
    messages.success(request, "The trace is deleted.")
    return redirect("console-traces", slug)


def _who(request: MemberRequest) -> str:
    return request.user.email or request.user.get_username()
