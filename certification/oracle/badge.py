"""The live badge. It holds only presentation attributes, so it passes the site's CSP."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import conditional_page, require_safe

from certification.oracle.scores import NoScore, Score, public_score
from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.scoring.arithmetic import shown

GOOD, CAUTION, BAD, PLAIN = "#0d6832", "#8a5400", "#a8241a", "#525c68"
_LETTER, _PADDING = 6.4, 8


@require_safe
@cache_control(no_cache=True)
@conditional_page
def badge(request: HttpRequest, slug: str) -> HttpResponse:
    score, status = None, 200
    try:
        score = public_score(slug, request.GET.get("suite"))
        message, colour = _verdict(score)
    except Refused as refusal:
        get_object_or_404(Agent.objects.listed(), slug=slug)
        message, colour = "no score", PLAIN
        if not isinstance(refusal, NoScore):
            message, status = "add ?suite= to the address", 400
    label = score.event.suite.name if score else slug
    left, right = (round(len(text) * _LETTER) for text in (label, message))
    context = {
        "score": score,
        "label": label,
        "message": message,
        "colour": colour,
        "label_length": left,
        "message_length": right,
        "divide": left + 2 * _PADDING,
        "width": left + right + 4 * _PADDING,
    }
    return render(request, "oracle/badge.svg", context, "image/svg+xml; charset=utf-8", status)


def _verdict(score: Score) -> tuple[str, str]:
    held, event, freshness = score.certificate, score.event, score.freshness.state
    standing, colour, cautions = "not certified", PLAIN, []
    if held and held.is_live:
        standing, colour = held.tier, GOOD
        pending = {
            "lower score under review": held.lower_score_pending,
            "new version under review": held.new_version_pending,
        }
        cautions = [caution for caution, applies in pending.items() if applies]
        if held.event.evidence.suite_version_id != event.evidence.suite_version_id:
            standing += f" on v{held.event.evidence.suite_version.number}"
        if cautions or freshness == "stale":
            colour = CAUTION
    elif held:
        standing, colour = f"certificate {held.state}", BAD
    if score.flag:
        cautions, colour = [*cautions, "integrity flag"], BAD
    number = shown(event.composite or 0)
    if event.scored_cases < event.cases:
        number += f" ({event.scored_cases}/{event.cases} cases)"
    provenance = "captured" if event.evidence.provenance == "captured" else "self-reported"
    return " · ".join([standing, *cautions, number, provenance, freshness]), colour
