import secrets
import uuid

from django.db import models

from certification.certificates.models import Certificate
from evaluations.events.models import Event


def new_token() -> str:
    return secrets.token_urlsafe(24)


class Commitment(models.Model):
    """The receipt's signature is what fixes it, so this row can forget its holder's address."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    token = models.CharField(
        max_length=32, unique=True, default=new_token, help_text="Whoever has it can see the page."
    )
    event = models.ForeignKey(Event, models.PROTECT, related_name="+")
    certificate = models.ForeignKey(
        Certificate, models.PROTECT, null=True, related_name="+", help_text="Live at the time."
    )
    was_canonical = models.BooleanField()
    reference = models.CharField(max_length=200, blank=True)
    committed_at = models.DateTimeField()
    receipt = models.TextField()

    email = models.EmailField(blank=True)
    confirmed_at = models.DateTimeField(null=True)
    told = models.JSONField(default=list, help_text="The keys of the news already mailed.")

    def __str__(self) -> str:
        return f"Commitment {self.pk}"

    # Not `get_absolute_url`, to which admin would redirect any member of staff.
    @property
    def private_url(self) -> str:
        return f"/commitments/{self.token}/"
