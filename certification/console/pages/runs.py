"""Submitting: the form, then the cost, then progress."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from certification.console import forms, submissions
from certification.console.access import MemberRequest, member_page, own_agent
from certification.console.inputs import inputs_file
from certification.console.pages.shared import posted
from certification.console.progress import Progress, jobs_of, listed_jobs
from certification.console.spending import spending
from certification.oracle.pages import suite_page
from certification.oracle.paging import page_of
from evaluations.errors import Refused
from evaluations.scoring.models import Suite


@member_page
def submit(request: MemberRequest, slug: str, *, certifying: bool) -> HttpResponse:
    agent = own_agent(request, slug)
    suites = Suite.objects.filter(certifying=certifying).order_by("name")
    shape = forms.SubmissionForm if certifying else forms.PracticeForm
    form = shape(posted(request), request.FILES or None, agent, suites)
    form.initial["suite"] = request.GET.get("suite") or suites.first()
    if form.is_valid():
        with form.showing_refusals():
            suite = form.cleaned_data["suite"]
            proposal = submissions.propose(agent, suite, form.declaration(), form.evidence())
            submissions.quote(proposal)
            proposal.save()
            return redirect("console-confirm", slug, proposal.pk)
    context = {"agent": agent, "form": form, "suites": suites, "certifying": certifying}
    return render(request, "console/submit.html", context)


@member_page
def confirm(request: MemberRequest, slug: str, pk: UUID) -> HttpResponse:
    agent = own_agent(request, slug)
    proposal = get_object_or_404(agent.proposals, pk=pk)
    try:
        if request.method == "POST" or proposal.job_id:
            return redirect("console-run", slug, submissions.confirm(proposal, request.user).pk)
        quote = submissions.quote(proposal)
    except Refused as refusal:
        messages.error(request, str(refusal))
        certifying = proposal.adoption.suite.certifying
        return redirect("console-submit" if certifying else "console-practise", slug)
    context = {
        "agent": agent,
        "proposal": proposal,
        "suite": proposal.adoption.suite,
        "quote": quote,
        "spending": spending(request.operator),
    }
    return render(request, "console/confirm.html", context)


@member_page
@require_safe
def runs(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    page = page_of(request, listed_jobs(agent))
    context = {"agent": agent, "page": page, "runs": [Progress(job) for job in page]}
    return render(request, "console/runs.html", context)


@member_page
def run(request: MemberRequest, slug: str, pk: int) -> HttpResponse:
    agent = own_agent(request, slug)
    run = Progress(get_object_or_404(jobs_of(agent), pk=pk))
    form = forms.Form(posted(request))
    if capture := run.capture:
        initial = {"endpoint_url": capture.url, "endpoint_model": capture.model}
        form = forms.EndpointForm(posted(request), initial=initial)
    if form.is_valid():
        with form.showing_refusals():
            run.resume(form.target() if isinstance(form, forms.EndpointForm) else None)
            return redirect("console-run", slug, pk)
    return render(request, "console/run.html", {"agent": agent, "run": run, "form": form})


@member_page
@require_safe
def suite(request: MemberRequest, name: str) -> HttpResponse:
    """A practice suite has no public page, so its rubric and samples are shown here."""
    return suite_page(request, get_object_or_404(Suite, name=name))


@member_page
@require_safe
def inputs(request: MemberRequest, name: str, kind: str) -> HttpResponse:
    suite = get_object_or_404(Suite, name=name)
    try:
        return inputs_file(suite, request.operator, kind)
    except Refused as refusal:
        messages.error(request, str(refusal))
        return redirect("console")
