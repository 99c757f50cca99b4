from typing import Any

from django.conf import settings
from django.db import models

from evaluations.ledger.models import AppendOnly, Blob, Logged


class Rotation(Logged):
    """A change of signing key. Where the old one was lost, only `successor` is filled in."""

    retired = models.CharField(max_length=300)
    successor = models.CharField(max_length=300)
    handover = models.TextField(help_text="A note in which the retired key names its successor.")

    class Meta:
        verbose_name = "key rotation"
        ordering = ["leaf_id"]

    def __str__(self) -> str:
        return f"Key rotation {self.pk}"

    def leaf_content(self) -> dict[str, Any]:
        return {"retired": self.retired, "successor": self.successor, "handover": self.handover}


class Erasure(Logged):
    reason = models.TextField(help_text="Permanent, so it must not repeat the text.")
    erased_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return f"Erasure {self.pk}"

    def leaf_content(self, digests: list[str] | None = None) -> dict[str, Any]:
        if digests is None:
            digests = list(self.texts.values_list("blob__digest", flat=True))
        by = f"staff {self.erased_by_id}"
        return {"reason": self.reason, "by": by, "digests": sorted(digests)}


class ErasedText(AppendOnly):
    blob = models.OneToOneField(Blob, models.PROTECT, primary_key=True, related_name="erased")
    erasure = models.ForeignKey(Erasure, models.PROTECT, related_name="texts")

    def __str__(self) -> str:
        return f"Erased text {self.pk}"
