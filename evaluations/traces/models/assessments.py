"""What checks, users and judges said of a trace."""

from typing import Any

from django.db import models
from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.scoring.models import Judge
from evaluations.traces.models.traces import Trace


class FindingQuerySet(models.QuerySet["TraceFinding"]):
    def standing(self) -> FindingQuerySet:
        return self.filter(overruled_at=None)


class TraceFinding(models.Model):
    """It repeats its trace's agent, release and time, so that grouping findings needs no join."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="findings")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="trace_findings", db_index=False)
    release = models.CharField(max_length=100, blank=True)
    started_at = models.DateTimeField()
    layer = models.CharField(max_length=20)
    code = models.CharField(max_length=100)
    tool = models.CharField(max_length=200, blank=True)
    field = models.CharField(max_length=200, blank=True)
    step = models.PositiveIntegerField(
        null=True, help_text="From 0. Empty for a thing left undone."
    )
    message = models.CharField(max_length=500)
    overruled_at = models.DateTimeField(null=True)
    overruled_by = models.CharField(max_length=254, blank=True)
    overruled_because = models.CharField(max_length=500, blank=True)

    objects = FindingQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["agent", "layer", "code", "tool", "field", "release"],
                name="findings_by_fault",
            )
        ]

    def __str__(self) -> str:
        return f"{self.layer}: {self.code}"

    @property
    def identity(self) -> tuple[Any, ...]:
        """What stays the same when a late span moves the finding to another step."""
        return self.trace_id, self.layer, self.code, self.tool, self.field, self.message


class Feedback(models.Model):
    """It names a trace by id alone, because it often arrives before the spans do."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    otel_id = models.CharField(max_length=32, db_index=True)
    outcome = models.FloatField(null=True)
    rating = models.FloatField(null=True)
    comment = models.TextField(blank=True)
    received_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Feedback on trace {self.otel_id}"


class Opinion(models.Model):
    """What one judge made of a trace's present revision."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="opinions")
    judge = models.ForeignKey(Judge, models.PROTECT, related_name="+")
    status = models.CharField(max_length=12)
    scores = models.JSONField()
    reasoning = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Opinion {self.pk}"
