import uuid
from datetime import timedelta

from django.db import models
from django.utils import timezone

from evaluations.agents.models import Agent, Operator
from evaluations.events.models import Event
from evaluations.scoring.models import Adoption
from evaluations.work.models import Job

INVITATION_LIFE = timedelta(days=14)


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def open(self) -> InvitationQuerySet:
        return self.filter(sent_at__gt=timezone.now() - INVITATION_LIFE)


class Invitation(models.Model):
    """Whoever proves that they hold this address may join the operator."""

    operator = models.ForeignKey(Operator, models.CASCADE, related_name="invitations")
    email = models.EmailField()
    sent_at = models.DateTimeField(default=timezone.now)

    objects = InvitationQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["email", "operator"], name="one_invitation_an_address")
        ]

    def __str__(self) -> str:
        return self.email


class Proposal(models.Model):
    """A submission between its form and its confirmation: either a file, or an endpoint."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="proposals")
    # The cases and judges that it was priced for.
    adoption = models.ForeignKey(Adoption, models.CASCADE, related_name="+")
    declaration = models.BinaryField()
    file_name = models.CharField(max_length=255, blank=True)
    file = models.BinaryField(default=b"")
    endpoint_url = models.TextField(blank=True)
    endpoint_model = models.CharField(max_length=200, blank=True)
    sealed_key = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    job = models.ForeignKey(
        Job, models.CASCADE, null=True, related_name="+", help_text="Empty until it is confirmed."
    )

    def __str__(self) -> str:
        return f"Proposal {self.pk}"


class EvidenceLinkQuerySet(models.QuerySet["EvidenceLink"]):
    def live(self) -> EvidenceLinkQuerySet:
        return self.filter(expires_at__gt=timezone.now())


class EvidenceLink(models.Model):
    """Lets whoever holds it read one event's evidence, for a time. Only its hash is kept."""

    event = models.ForeignKey(Event, models.PROTECT, related_name="evidence_links")
    recipient = models.CharField(max_length=100, help_text="The operator's own note of who has it.")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    objects = EvidenceLinkQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Link for {self.recipient}"
