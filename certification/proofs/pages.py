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
from evaluations.events.models import Event
from evaluations.ledger.tree import BrokenLog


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
        return download(make_bundle(event), "application/json", f"bundle-{event.pk}.json")
    except BrokenLog as problem:
        return render(request, "proofs/broken.html", {"problem": problem}, status=409)


def download(body: bytes, content_type: str, name: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(body, content_type, headers=headers)
