"""A sign of life that has passed through the scheduler, the broker and a worker."""

from django.core.cache import cache
from django.utils import timezone

_KEY = "pulse"


def note() -> None:
    cache.set(_KEY, timezone.now(), timeout=None)


def age_in_seconds() -> float:
    noted = cache.get(_KEY)
    return (timezone.now() - noted).total_seconds() if noted else float("inf")
