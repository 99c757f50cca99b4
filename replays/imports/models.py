from django.db import models

from evaluations.events.models import Event
from evaluations.ledger.models import AppendOnly


class Import(AppendOnly):
    """What a file claimed of an imported event."""

    event = models.OneToOneField(Event, models.PROTECT, primary_key=True, related_name="imported")
    judged_at = models.DateTimeField("claimed date", null=True)
    answers = models.JSONField(help_text="By case: the digest of what was judged, if given.")
    fingerprint = models.CharField(
        max_length=64, unique=True, help_text="The same scores are imported once."
    )

    class Meta:
        verbose_name = "imported score"

    def __str__(self) -> str:
        return f"Import of event {self.pk}"
