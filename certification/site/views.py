from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from rest_framework.exceptions import Throttled
from rest_framework.response import Response
from rest_framework.views import exception_handler

from certification.oracle.scores import NoScore
from certification.site.limits import TooOften
from evaluations.errors import Refused
from evaluations.programme.models import Programme


def site_context(request: HttpRequest) -> dict[str, Any]:
    return {
        "programme": SimpleLazyObject(Programme.current),
        "demo_notice": settings.DEMO_NOTICE,
        "has_mail_server": settings.HAS_MAIL_SERVER,
    }


def api_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, TooOften):
        error = Throttled((error.resets_at - timezone.now()).total_seconds(), str(error))
    elif isinstance(error, Refused):
        return Response({"detail": str(error)}, status=404 if isinstance(error, NoScore) else 400)
    return exception_handler(error, context)
