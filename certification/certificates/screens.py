"""The admin pages that are more than a table or a form."""

from uuid import UUID

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from certification.certificates.comparison import Comparison
from certification.certificates.docket import Docket
from certification.certificates.forms import DecisionForm, ReplayForm
from certification.certificates.models import Tier
from certification.console.evidence import CASES_A_PAGE, report_cases, weakest_first
from certification.oracle.paging import page_of
from certification.oracle.scores import borderline
from evaluations.errors import Refused
from evaluations.events.models import Event, Run
from evaluations.events.runs import count_attempts
from evaluations.ledger.admin import form_page, require, staff_page
from evaluations.work.models import Job
from replays.judges.integrity import flag_on
from replays.judges.requests import estimate_replay


def decision(request: HttpRequest, agent_id: int, suite_id: int) -> HttpResponse:
    require(request, "certification.view_review")
    may_decide = request.user.has_perm("certification.add_decision")
    series = Event.objects.filter(agent=agent_id, suite=suite_id, suite__certifying=True)
    beside = ("agent__operator", "evidence__agent", "evidence__suite_version__rubric")
    event = series.counting().with_lineage().select_related(*beside).first()
    if event is None:
        raise Http404("This agent has no score on this suite.")
    agent, docket = event.agent, Docket(event)
    form = DecisionForm(docket)
    if request.method == "POST":
        if not may_decide:
            raise PermissionDenied
        form = DecisionForm(docket, request.POST.copy())
        if decided := form.submit(request):
            messages.success(request, f"{decided.get_kind_display()}: {agent} on {docket.suite}.")
            return redirect("admin:certification_review_changelist")
        # The page now shows how things stand, so the next try is a decision on that.
        if form.is_refused and form.data["seen"] != docket.seen:
            form.data = {**request.POST.dict(), "seen": docket.seen, "choice": ""}
    runs = Run.objects.filter(evidence__agent=agent, evidence__suite_version__suite=docket.suite)
    context = {
        "title": f"{agent} on {docket.suite}",
        "docket": docket,
        "event": event,
        "programme": docket.programme,
        "flag": flag_on(event),
        "earned": Tier.earned_by(event, docket.tiers),
        "borderline": borderline(event, docket.tiers),
        "comparison": Comparison(docket),
        "attempts": count_attempts(agent, docket.suite),
        "under_way": runs.filter(job__state__in=[Job.State.RUNNING, Job.State.PAUSED]),
        "form": form if may_decide else None,
    }
    return staff_page(request, "staff/decision.html", context)


def cases(request: HttpRequest, pk: UUID) -> HttpResponse:
    """Each answer beside its reference and the judges' reasons. `?case=` picks one."""
    require(request, "evaluations.view_judgment")
    event = get_object_or_404(Event.objects.public().with_lineage(), pk=pk)
    wanted = request.GET.get("case")
    ranked = [row for row in weakest_first(event) if wanted in (None, row[0])]
    page = page_of(request, ranked, CASES_A_PAGE)
    context = {
        "title": f"{event.agent} on {event.evidence.suite_version}",
        "event": event,
        "wanted": wanted,
        "page": page,
        "cases": report_cases(event, list(page), for_staff=True),
    }
    return staff_page(request, "staff/cases.html", context)


def replay(request: HttpRequest, pk: UUID) -> HttpResponse:
    require(request, "evaluations.add_run")
    event = get_object_or_404(Event.objects.public().with_lineage(), pk=pk)
    form = ReplayForm(event, request.POST or None)
    cost = None
    # The button that starts it names the panel whose cost was shown.
    if request.POST.get("start") != request.POST.get("panel"):
        if form.is_valid():
            try:
                cost = estimate_replay(event.evidence, form.cleaned_data["panel"])
            except Refused as refusal:
                form.add_error(None, str(refusal))
    elif run := form.submit(request):
        messages.success(request, "The replay is under way. Its score is shown when it ends.")
        return redirect("admin:evaluations_job_change", run.pk)
    title = f"Replay {event.agent} on {event.suite}"
    return form_page(request, form, title, "staff/replay.html", event=event, cost=cost)
