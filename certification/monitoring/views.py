from django.conf import settings
from django.db import DatabaseError
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from certification.monitoring import pulse
from certification.monitoring.metrics import Gauges
from evaluations.programme.models import Programme

LONGEST_SILENCE_SECONDS = 60


@never_cache
def health(request: HttpRequest) -> HttpResponse:
    """Whether this web process can serve."""
    try:
        Programme.current()
    except DatabaseError:
        return _text("The database is not answering.", 503)
    return _text("ok")


@never_cache
def readiness(request: HttpRequest) -> HttpResponse:
    """Whether work is being done too."""
    response: HttpResponse = health(request)
    if response.status_code == 200 and pulse.age_in_seconds() > LONGEST_SILENCE_SECONDS:
        return _text(
            "No scheduled task has run lately. Check the scheduler, broker and workers.", 503
        )
    return response


@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    token = settings.METRICS_TOKEN
    given = request.headers.get("Authorization", "")
    if not token or not constant_time_compare(given, f"Bearer {token}"):
        raise Http404
    return HttpResponse(generate_latest(Gauges()), CONTENT_TYPE_LATEST)


def _text(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(f"{text}\n", "text/plain", status=status)
