"""The pages that show traces."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from certification.console.access import MemberRequest, member_page, own_agent
from certification.oracle.paging import page_of
from certification.site.charts import Axis
from certification.traces import reading
from certification.traces.forms import FilterForm, title_of
from evaluations.agents.models import Agent
from evaluations.scoring.layers import LAYERS, rubric_hash
from evaluations.traces import judging, packing
from evaluations.traces.models import PASS_MARK, Feedback, Trace, Tracing
from evaluations.traces.trends import DIMENSIONS, Rate, Release, releases

TRACES_A_PAGE = 50


@dataclass(frozen=True, slots=True)
class Trend:
    """One dimension across the releases, with the geometry of its small chart."""

    name: str
    releases: list[Release]

    @property
    def title(self) -> str:
        return title_of(self.name)

    @property
    def latest(self) -> Rate:
        return self.releases[-1].rates[self.name]

    @property
    def before(self) -> Rate | None:
        return self.releases[-2].rates[self.name] if len(self.releases) > 1 else None

    @property
    def has_fallen(self) -> bool:
        return bool(self.before and self.latest.is_below(self.before))

    @property
    def has_risen(self) -> bool:
        return bool(self.before and self.before.is_below(self.latest))

    @property
    def points(self) -> list[dict[str, Any]]:
        across, up = Axis(0, len(self.releases) - 1, 60, 260), Axis(0, 100, 88, 8)
        return [
            {"x": across.at(place), "y": up.at(rate.percent), "ends": [*map(up.at, rate.interval)]}
            for place, rate in enumerate(release.rates[self.name] for release in self.releases)
            if rate.percent is not None
        ]


@member_page
def traces(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    waiting = agent.parcels.waiting().values("otel_id").distinct().count()
    if not waiting and not agent.traces.exists():
        return redirect("console-traces-send", slug)
    recent = agent.traces.order_by("-started_at", "-pk")
    named = recent.values_list("release", flat=True)[:5000]
    form = FilterForm(request.GET, list(dict.fromkeys(named)))
    page = page_of(request, form.narrow(recent), TRACES_A_PAGE)
    rows = [(trace, _failures(trace)) for trace in page]
    context = {"agent": agent, "form": form, "page": page, "rows": rows, "waiting": waiting}
    return render(request, "traces/list.html", context)


@member_page
def trends(request: MemberRequest, slug: str) -> HttpResponse:
    agent = own_agent(request, slug)
    tracing = Tracing.of(agent)
    found = releases(tracing)
    context: dict[str, Any] = {
        "agent": agent,
        "tracing": tracing,
        "releases": found[::-1],
        "stale": agent.traces.exclude(rubric=rubric_hash(tracing.rules)).count(),
        "paused": judging.open_jobs(agent).exclude(pause_message="").first(),
    }
    if found:
        every = [Trend(name, found) for name in DIMENSIONS]
        worst = max(every[: len(LAYERS)], key=lambda trend: trend.latest.failed)
        faults = agent.trace_findings.standing().filter(release=found[-1].name)
        counted = faults.values("layer", "code", "tool", "field").annotate(
            traces=Count("trace", distinct=True)
        )
        context |= {
            "trends": every,
            "titles": {layer: title_of(layer) for layer in LAYERS},
            "worst": worst if worst.latest.failed else None,
            "fallen": [trend for trend in every if trend.has_fallen],
            "faults": counted.order_by("-traces", "layer", "code")[:10],
            "judged": [release for release in found[::-1] if release.judged_traces],
        }
    return render(request, "traces/trends.html", context)


@member_page
def trace(request: MemberRequest, slug: str, otel_id: str) -> HttpResponse:
    agent = own_agent(request, slug)
    found = own_trace(agent, otel_id)
    findings = list(found.findings.order_by("pk"))
    steps = found.recording.trajectory.steps
    page = page_of(request, steps, reading.STEPS_A_PAGE)
    layers = [
        {
            "title": title_of(layer),
            "passed": passed,
            "reason": found.scored.dimensions[layer].reason,
            "judged": (found.judged or {}).get(layer),
            "findings": [(f, reading.address_of(f.step)) for f in findings if f.layer == layer],
        }
        for layer, passed in found.layers.items()
    ]
    given = Feedback.objects.filter(agent=agent, otel_id__in=found.parcels.values("otel_id"))
    context = {
        "agent": agent,
        "trace": found,
        "failures": _failures(found),
        "layers": layers,
        "page": page,
        "turns": reading.turns_on(page, findings),
        "undone": [finding for finding in findings if finding.step is None],
        "comments": given.exclude(comment="").order_by("pk")[:100],
        "opinions": found.opinions.select_related("judge").order_by("judge__name"),
    }
    return render(request, "traces/trace.html", context)


@member_page
def download(request: MemberRequest, slug: str, otel_id: str) -> HttpResponse:
    found = own_trace(own_agent(request, slug), otel_id)
    headers = {"Content-Disposition": f'attachment; filename="{found.otel_id}.json"'}
    body = packing.encode(found.recording.document())
    return HttpResponse(body, "application/json", headers=headers)


def own_trace(agent: Agent, otel_id: str) -> Trace:
    return get_object_or_404(agent.traces.with_recordings().holding(otel_id))


def _failures(trace: Trace) -> list[str]:
    failed = [title_of(layer) for layer, passed in trace.layers.items() if passed is False]
    given = {"Outcome": trace.outcome, "User's rating": trace.rating}
    return failed + [title for title, at in given.items() if at is not None and at < PASS_MARK]
