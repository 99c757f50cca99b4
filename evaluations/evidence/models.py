from functools import cached_property

from django.db import models
from django.utils import timezone

from evaluations.agents.models import Agent, AgentVersion
from evaluations.evidence.trajectory import Trajectory
from evaluations.ledger.models import AppendOnly, Blob
from evaluations.scoring.models import SuiteCase, SuiteVersion


class Evidence(AppendOnly):
    """One trajectory for each case of a suite. Ids grow in the order of submission."""

    class Provenance(models.TextChoices):
        CAPTURED = "captured", "Captured by the programme"
        UPLOADED = "uploaded", "Uploaded (self-reported)"
        IMPORTED = "imported", "Imported from past scores"

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="evidence", db_index=False)
    agent_version = models.ForeignKey(AgentVersion, models.PROTECT, related_name="evidence")
    suite_version = models.ForeignKey(SuiteVersion, models.PROTECT, related_name="evidence")
    digest = models.CharField(max_length=64)
    provenance = models.CharField(max_length=10, choices=Provenance)
    submitted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "evidence"
        constraints = [
            models.UniqueConstraint(
                fields=["agent", "suite_version", "digest", "provenance"],
                name="evidence_is_submitted_once",
            )
        ]

    def __str__(self) -> str:
        return f"Evidence {self.digest[:12]}"

    @property
    def is_outdated(self) -> bool:
        """The agent has declared another version since."""
        return self.agent.current_version() != self.agent_version


class TranscriptQuerySet(models.QuerySet["Transcript"]):
    def with_text(self) -> TranscriptQuerySet:
        return self.select_related("case__content", "content")


class Transcript(AppendOnly):
    """A stored trajectory, tied to the case that it answers."""

    evidence = models.ForeignKey(
        Evidence, models.PROTECT, related_name="transcripts", db_index=False
    )
    case = models.ForeignKey(SuiteCase, models.PROTECT, related_name="+")
    content = models.ForeignKey(Blob, models.PROTECT, related_name="+")
    annex = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="+")
    is_silent = models.BooleanField()

    objects = TranscriptQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["evidence", "case"], name="one_transcript_a_case")
        ]

    def __str__(self) -> str:
        return f"Transcript {self.pk}"

    @cached_property
    def trajectory(self) -> Trajectory:
        return Trajectory.from_document(self.content.value)
