from typing import Self

from django.conf import settings
from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models
from django.utils import timezone
from simple_history.models import HistoricalRecords

from evaluations.agents.models import Agent, AgentVersion, Operator
from evaluations.capture.addresses import Address
from evaluations.events.models import Run
from evaluations.evidence.models import Evidence
from evaluations.scoring.models import SuiteCase, SuiteVersion
from evaluations.work.models import Job


class AllowedHostQuerySet(models.QuerySet["AllowedHost"]):
    def covering(self, address: Address, operator: Operator | None) -> Self:
        return self.filter(
            models.Q(port=None) | models.Q(port=address.port),
            models.Q(operator=None) | models.Q(operator=operator),
            host=address.host,
        )


class AllowedHost(models.Model):
    """A host that operators' endpoints may be on though it is private, or speaks plain http."""

    host = models.CharField(
        max_length=253,
        validators=[RegexValidator(r"^[a-z0-9_.:-]+\Z", "Give a bare host, in lower case.")],
        help_text="As in the endpoint's address: agents.internal, or 10.0.0.7.",
    )
    port = models.PositiveIntegerField(
        null=True, blank=True, validators=[MaxValueValidator(65535)], help_text="Empty for any."
    )
    operator = models.ForeignKey(
        Operator,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="Empty for all.",
    )

    objects = AllowedHostQuerySet.as_manager()
    history = HistoricalRecords()

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


class Capture(models.Model):
    """An agent's endpoint being asked a suite's cases. It ends in a run, or in a `failure`."""

    job = models.OneToOneField(Job, models.PROTECT, primary_key=True, related_name="capture")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="captures")
    agent_version = models.ForeignKey(AgentVersion, models.PROTECT, related_name="+")
    suite_version = models.ForeignKey(SuiteVersion, models.PROTECT, related_name="+")
    url = models.TextField()
    model = models.CharField(max_length=200)
    sealed_key = models.TextField(blank=True, help_text="Emptied when the capture ends.")
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    submitted_at = models.DateTimeField(default=timezone.now)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    evidence = models.OneToOneField(
        Evidence,
        models.PROTECT,
        null=True,
        related_name="capture",
        help_text="Empty unless it gave evidence that was new.",
    )
    failure = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Capture {self.pk}"


class CapturedCase(models.Model):
    capture = models.ForeignKey(Capture, models.CASCADE, related_name="cases", db_index=False)
    case = models.ForeignKey(SuiteCase, models.PROTECT, related_name="+", db_index=False)
    trace_id = models.CharField(max_length=32, db_index=True, help_text="Sent in `traceparent`.")
    latency_ms = models.PositiveIntegerField()
    answered_at = models.DateTimeField(default=timezone.now)
    # Both are emptied when the capture ends. From then on the text is evidence, and erasable.
    trajectory = models.BinaryField(null=True)
    failure = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["capture", "case"], name="a_case_is_captured_once")
        ]

    def __str__(self) -> str:
        return f"Trace {self.trace_id}"
