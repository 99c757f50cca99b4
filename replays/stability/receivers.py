from typing import Any

from django.dispatch import receiver

from evaluations.events.models import Event, Standing
from evaluations.events.recording import event_recorded
from replays.stability import canary, tallies


@receiver(event_recorded)
def watch_judges(event: Event, **signal: Any) -> None:
    if event.run_id and event.evidence.suite_version.rubric.spec.judged:
        tallies.tally(event)
    if event.standing == Standing.CANARY:
        canary.end_round(event)
