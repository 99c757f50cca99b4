from django.conf import settings
from django.db import models
from django.utils import timezone

from evaluations.events.models import Event, Run
from evaluations.evidence.models import Transcript
from evaluations.ledger.models import AppendOnly
from evaluations.scoring.models import Judge, Panel


class Tally(AppendOnly):
    """One judge's part in one event. The columns are those of `measures.Counts`."""

    event = models.ForeignKey(Event, models.PROTECT, related_name="tallies", db_index=False)
    judge = models.ForeignKey(Judge, models.PROTECT, related_name="+")
    is_public = models.BooleanField()
    asked = models.PositiveIntegerField()
    failed = models.PositiveIntegerField()
    compared = models.PositiveIntegerField()
    agreed = models.PositiveIntegerField()
    above_panel = models.FloatField()
    trimmed = models.FloatField()
    repeated = models.PositiveIntegerField()
    moved = models.FloatField()
    delta_share = models.FloatField(null=True, help_text="Points of a replay's delta.")

    class Meta:
        verbose_name_plural = "tallies"
        constraints = [models.UniqueConstraint(fields=["event", "judge"], name="one_tally_a_judge")]

    def __str__(self) -> str:
        return f"Tally {self.pk}"


class Canary(AppendOnly):
    """A few answers that a panel judges again on schedule, to see if it is still the same."""

    panel = models.ForeignKey(Panel, models.PROTECT, related_name="+")
    baseline = models.ForeignKey(Event, models.PROTECT, related_name="+")
    cases = models.JSONField()

    class Meta:
        verbose_name_plural = "canaries"

    def __str__(self) -> str:
        return f"Canary {self.pk}"


class CanaryRound(models.Model):
    run = models.OneToOneField(Run, models.PROTECT, primary_key=True, related_name="+")
    canary = models.ForeignKey(Canary, models.PROTECT, related_name="rounds")
    started_at = models.DateTimeField(default=timezone.now)
    alarms = models.JSONField(null=True, help_text="Empty until the run has ended.")

    def __str__(self) -> str:
        return f"Canary round {self.pk}"


class StaffScore(AppendOnly):
    """What a member of staff gave an answer, before seeing what the judges did."""

    transcript = models.ForeignKey(Transcript, models.PROTECT, related_name="staff_scores")
    scored_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    scores = models.JSONField()
    scored_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["transcript", "scored_by"], name="staff_score_once")
        ]

    def __str__(self) -> str:
        return f"Staff score {self.pk}"
