from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from certification.proofs import signing
from certification.proofs.bundles import make_bundle
from certification.proofs.models import Erasure, Rotation
from certification.site.limits import Limit, TooOften, client_address
from evaluations.events.models import Event
from evaluations.ledger.tree import BrokenLog

BUNDLES = Limit("bundle downloads", 120, timedelta(minutes=1))


@require_safe
@never_cache
def log(request: HttpRequest) -> HttpResponse:
    context = {
        "rotations": Rotation.objects.reverse(),
        "erasures": Erasure.objects.count(),
        "site_url": settings.SITE_URL,
    }
    try:
        context["key"] = signing.signing_key().public
        context["checkpoint"] = signing.sign_checkpoint()
    except BrokenLog as problem:
        context["problem"] = problem
    return render(request, "proofs/log.html", context)


@require_safe
@never_cache
def bundle(request: HttpRequest, pk: UUID) -> HttpResponse:
    event = get_object_or_404(Event.objects.public().with_lineage(), pk=pk)
    try:
        BUNDLES.spend(client_address(request))
        return download(make_bundle(event), "application/json", f"bundle-{event.pk}.json")
    except (BrokenLog, TooOften) as problem:
        status = 429 if isinstance(problem, TooOften) else 409
        return render(request, "proofs/no_bundle.html", {"problem": problem}, status=status)


def download(body: bytes, content_type: str, name: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(body, content_type, headers=headers)
