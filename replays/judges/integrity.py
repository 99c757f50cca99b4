"""Flags on the events that a compromised judge touched."""

from datetime import datetime

from django.db.models import Q, QuerySet

from evaluations.errors import Refused
from evaluations.events.models import Event, Standing
from evaluations.ledger.locks import shared_now
from evaluations.scoring.models import Panel
from replays.judges.models import Flag, Withdrawal

# Nothing rests on these, and no replay could correct them.
_UNFLAGGED = (Standing.CANARY, Standing.IMPORTED)


def flag_on(event: Event, at: datetime | None = None) -> Flag | None:
    """The flag that is open on this event, now or at a past moment. `str` of it is a warning."""
    flags = Flag.objects.filter(event=event).select_related("withdrawal__judge").order_by("pk")
    if at is None:
        return flags.open().first()
    still_open = Q(correction=None) | Q(correction__recorded_at__gt=at)
    return flags.filter(still_open, raised_at__lte=at).first()


def check_sound(panel: Panel) -> None:
    if compromise := _compromises(panel).select_related("judge").first():
        raise Refused(f"Panel {panel} seats {compromise.judge.name}, which is compromised.")


def flag_touched_events(compromise: Withdrawal) -> None:
    touched = Event.objects.filter(panel__judges__digest=compromise.judge.digest)
    now = shared_now()
    Flag.objects.bulk_create(
        Flag(event_id=pk, withdrawal=compromise, raised_at=now)
        for pk in touched.exclude(standing__in=_UNFLAGGED).values_list("pk", flat=True)
    )


def flag_or_correct(event: Event) -> None:
    """A run may end after its judge was marked. A sound verdict lifts the flags on its evidence."""
    if event.standing in _UNFLAGGED:
        return
    if compromises := list(_compromises(event.panel)):
        Flag.objects.bulk_create(
            Flag(event=event, withdrawal=compromise, raised_at=event.recorded_at)
            for compromise in compromises
        )
    elif event.counts and event.replay_of_id:
        Flag.objects.open().filter(event__evidence=event.evidence_id).update(correction=event)


def _compromises(panel: Panel) -> QuerySet[Withdrawal]:
    return Withdrawal.objects.filter(
        cause=Withdrawal.Cause.COMPROMISED, judge__digest__in=panel.spec.judges
    )
