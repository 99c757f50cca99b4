from typing import Any

from django.apps import apps
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from evaluations.events.models import Event, Standing
from evaluations.events.recording import event_recorded
from replays.drift import comparisons, pairs
from replays.drift.models import DriftSettings


@receiver(event_recorded)
def summarise(event: Event, **signal: Any) -> None:
    # An import notes its own replays, many at a time.
    if event.status != "conclusive" or event.standing in (Standing.CANARY, Standing.IMPORTED):
        return
    if event.replay_of_id:
        pairs.note_replays([event])
        comparisons.note_control(event)
    # It may be a replay, where the original was inconclusive.
    if event.counts and event.evidence.events.counting().last() == event:
        comparisons.note_new_evidence(event)


@receiver(post_migrate, sender=apps.get_app_config("replays"))
def create_settings(**signal: Any) -> None:
    DriftSettings.objects.get_or_create(id=1)
