from typing import Any

from django.dispatch import receiver

from evaluations.events.models import Event
from evaluations.events.recording import event_recorded
from replays.judges.integrity import flag_or_correct


@receiver(event_recorded)
def check_integrity(event: Event, **signal: Any) -> None:
    flag_or_correct(event)
