from django.conf import settings
from django.db import models
from django.utils import timezone

from evaluations.events.models import Event
from evaluations.ledger.models import AppendOnly
from evaluations.scoring.models import Judge


class Withdrawal(AppendOnly):
    """A judge leaves every adopted panel, and another takes its seat."""

    class Cause(models.TextChoices):
        RETIRED = "retired", "Retired"
        COMPROMISED = "compromised", "Compromised"

    judge = models.ForeignKey(Judge, models.PROTECT, related_name="withdrawals")
    cause = models.CharField(max_length=12, choices=Cause)
    substitute = models.ForeignKey(Judge, models.PROTECT, null=True, related_name="+")
    reason = models.TextField(help_text="Public.")
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    decided_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = "withdrawn judge"

    def __str__(self) -> str:
        return f"{self.judge}: {self.cause}"


class FlagQuerySet(models.QuerySet["Flag"]):
    def open(self) -> FlagQuerySet:
        return self.filter(correction=None)


class Flag(models.Model):
    """A compromised judge took part in this event. Sound judges' verdict lifts the flag."""

    event = models.ForeignKey(Event, models.PROTECT, related_name="flags", db_index=False)
    withdrawal = models.ForeignKey(Withdrawal, models.PROTECT, related_name="flags")
    raised_at = models.DateTimeField(default=timezone.now)
    correction = models.ForeignKey(Event, models.PROTECT, null=True, related_name="+")

    objects = FlagQuerySet.as_manager()

    class Meta:
        verbose_name = "integrity flag"
        constraints = [
            models.UniqueConstraint(fields=["event", "withdrawal"], name="a_flag_is_raised_once")
        ]

    def __str__(self) -> str:
        return (
            f"Judge {self.withdrawal.judge.name} took part in this verdict, and was later found "
            "to be compromised. The evidence is waiting to be judged again."
        )

    @property
    def reason(self) -> str:
        return self.withdrawal.reason
