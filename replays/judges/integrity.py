"""Flags on the events that a compromised judge touched."""

from datetime import datetime

from django.db.models import Q

from evaluations.events.models import Event
from replays.judges.models import Flag


def flag_on(event: Event, at: datetime | None = None) -> Flag | None:
    """The flag that is open on this event, now or at a past moment. `str` of it is a warning."""
    flags = Flag.objects.filter(event=event).select_related("withdrawal__judge").order_by("pk")
    if at is None:
        return flags.open().first()
    still_open = Q(correction=None) | Q(correction__recorded_at__gt=at)
    return flags.filter(still_open, raised_at__lte=at).first()
