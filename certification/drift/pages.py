"""Campaigns and judge stability, for anyone to read."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from certification.drift.plot import before_and_after
from certification.oracle.paging import page_of
from evaluations.names import slug_for
from evaluations.scoring.models import Suite
from replays.campaigns.models import Campaign
from replays.drift.curve import Population
from replays.judges.models import Withdrawal
from replays.stability.canary import latest_rounds
from replays.stability.measures import AGREEMENT_POINTS
from replays.stability.tallies import public_records


@require_safe
def campaigns(request: HttpRequest) -> HttpResponse:
    announced = Campaign.objects.public().with_lineage()
    page = page_of(request, announced, 5)
    rows = [(campaign, before_and_after(campaign.items.scores())) for campaign in page]
    return render(request, "drift/campaigns.html", {"page": page, "rows": rows})


@require_safe
def campaign(request: HttpRequest, pk: int) -> HttpResponse:
    # Previews and refreshes are not announced, but their events are public, so their pages are.
    campaign = get_object_or_404(Campaign.objects.with_lineage(), pk=pk, suite__certifying=True)
    scores = campaign.items.scores()
    items = campaign.items.with_lineage().order_by("-event__composite", "pk")
    context = {
        "campaign": campaign,
        "plot": before_and_after(scores),
        "mean": Population.of(scores).mean_change,
        "page": page_of(request, items, 50),
    }
    return render(request, "drift/campaign.html", context)


@require_safe
def stability(request: HttpRequest) -> HttpResponse:
    suites, name = Suite.objects.filter(certifying=True).order_by("name"), request.GET.get("suite")
    suite = next((suite for suite in suites if name and suite.name == slug_for(name)), None)
    withdrawn = Withdrawal.objects.filter(judge__seats__panel__events__suite__certifying=True)
    context = {
        "suites": suites,
        "suite": suite,
        "records": public_records(suite),
        "agreement_points": AGREEMENT_POINTS,
        "rounds": latest_rounds(),
        "withdrawals": withdrawn.distinct().select_related("judge", "substitute").order_by("-pk"),
    }
    return render(request, "drift/stability.html", context)
