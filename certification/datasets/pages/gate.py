"""The gate's history, one result, and one case of it."""

from django.db.models import Case, Count, Q, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from certification.console.access import MemberRequest, member_page, own_agent
from certification.datasets.pages.cases import ROWS_A_PAGE
from certification.datasets.pages.steps import side_by_side
from certification.oracle.paging import page_of
from evaluations.errors import Place
from evaluations.evidence.trajectory import Recording, Trajectory
from evaluations.scoring.layers import rubric_hash
from evaluations.traces.configuring import rules_of
from replays.agents.gate.reports import headline
from replays.datasets import results
from replays.datasets.diff import Side
from replays.datasets.models import GateCase, GateResult

BLAMES_SHOWN = 10


@member_page
def history(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    page = page_of(request, results.history(agent), ROWS_A_PAGE)
    return render(request, "datasets/gate.html", {"agent": agent, "page": page})


@member_page
def result(request: MemberRequest, slug: str, pk: int) -> HttpResponse:
    agent = own_agent(request, slug)
    found = get_object_or_404(agent.gate_results.select_related("version"), pk=pk)
    decision = results.decision_of(found)
    worst_first = Case(When(passed=False, then=0), When(passed=None, then=1), default=2)
    cases = found.cases.defer("runs").order_by(worst_first, "pk")
    page = page_of(request, cases, ROWS_A_PAGE)
    blamed = {blame.case for d in decision.dimensions for blame in d.cases[:BLAMES_SHOWN]}
    context = {
        "agent": agent,
        "result": found,
        "decision": decision,
        "headline": headline(decision),
        "blames_shown": f":{BLAMES_SHOWN}",
        "blamed": {case.case: case for case in cases.filter(case__in=blamed)},
        "names": _names(found, blamed | {case.case for case in page}),
        "page": page,
        "counts": found.cases.aggregate(
            passing=Count("pk", filter=Q(passed=True)), failing=Count("pk", filter=Q(passed=False))
        ),
        "is_live_rubric": found.rubric == rubric_hash(rules_of(agent)),
    }
    return render(request, "datasets/result.html", context)


@member_page
def case(request: MemberRequest, slug: str, pk: int, case: int) -> HttpResponse:
    agent = own_agent(request, slug)
    found = get_object_or_404(GateCase, result__agent=agent, result=pk, pk=case)
    held = agent.dataset_cases.filter(key=found.case, retired_in=None)
    context = {
        "agent": agent,
        "case": found,
        "result": found.result,
        "name": _names(found.result, {found.case})[found.case],
        "held": held.first(),
    }
    if runs := results.runs_of(found):
        baseline, candidate = runs
        before = Side(baseline or Recording(found.case, Trajectory(()), Place(found.case)))
        context |= side_by_side(request, before, candidate) | {"has_baseline": bool(baseline)}
    return render(request, "datasets/gate_case.html", context)


def _names(result: GateResult, cases: set[str]) -> dict[str, str]:
    """A dataset's case is better known by its user's first words than by its id."""
    held = (
        result.version.cases.filter(key__in=cases).exclude(opening="") if result.version else None
    )
    return {case: case for case in cases} | dict(held.values_list("key", "opening") if held else ())
