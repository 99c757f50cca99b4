from typing import Any

from django.dispatch import receiver

from evaluations.events.models import Event
from evaluations.events.recording import event_recorded
from evaluations.work import jobs
from replays.campaigns.models import Item
from replays.campaigns.planning import ADVANCE_TASK


@receiver(event_recorded)
def start_next_replay(event: Event, **signal: Any) -> None:
    if event.run_id and Item.objects.filter(run=event.run_id).exists():
        jobs.send_task(ADVANCE_TASK)
