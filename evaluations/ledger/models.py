import secrets
from compression import zstd
from typing import Any, ClassVar, Self

from django.db import models

from evaluations.errors import Refused
from evaluations.ledger import canonical


class AppendOnly(models.Model):
    """A table whose rows the database refuses to update or delete (see `triggers`)."""

    # The one column, if any, that may later be set to NULL.
    erasable_column: ClassVar[str | None] = None

    class Meta:
        abstract = True


class Leaf(AppendOnly):
    """One entry of the log, with the exact bytes that were recorded."""

    index = models.PositiveBigIntegerField(primary_key=True)
    kind = models.CharField(max_length=20)
    format = models.PositiveSmallIntegerField()
    recorded_at = models.DateTimeField()
    body = models.BinaryField()
    crown = models.BinaryField(help_text="Its hash, then that of each subtree that it completes.")

    class Meta:
        verbose_name_plural = "leaves"

    def __str__(self) -> str:
        return f"Leaf {self.index} ({self.kind})"

    @property
    def document(self) -> Any:
        return canonical.decode(bytes(self.body))


class Logged(AppendOnly):
    """A queryable summary of a leaf, written in the same transaction."""

    leaf = models.OneToOneField(Leaf, models.PROTECT, related_name="%(class)s")
    recorded_at = models.DateTimeField()

    class Meta:
        abstract = True


class Erased(Refused):
    pass


class Blob(AppendOnly):
    """Private text. Other tables point here, so that it can be erased and they stay whole."""

    erasable_column = "body"

    owner = models.ForeignKey(
        "evaluations.Operator",
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="Empty for the programme's own text.",
    )
    digest = models.CharField(max_length=64)
    body = models.BinaryField(null=True)

    def __str__(self) -> str:
        return self.digest

    @classmethod
    def holding(cls, value: Any, *, owner_id: int | None) -> Self:
        """An unsaved blob, so that callers can save many at once."""
        data = canonical.encode(value)
        return cls(owner_id=owner_id, digest=canonical.sha256(data), body=zstd.compress(data))

    @classmethod
    def salted(cls, value: dict[str, Any], *, owner_id: int | None) -> Self:
        """For text whose digest is published: without salt, a short one could be guessed."""
        return cls.holding({**value, "salt": secrets.token_hex(16)}, owner_id=owner_id)

    @property
    def value(self) -> Any:
        if self.body is None:
            raise Erased("This text was erased by staff. Only its digest remains.")
        return canonical.decode(zstd.decompress(self.body))
