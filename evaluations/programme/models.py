from decimal import Decimal
from typing import Any, Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from simple_history.models import HistoricalRecords

# Options of a DecimalField in US dollars. A cost is fine enough for one call to a cheap model.
COST: dict[str, Any] = {"max_digits": 18, "decimal_places": 10}
BUDGET: dict[str, Any] = {
    "max_digits": 10,
    "decimal_places": 2,
    "validators": [MinValueValidator(0)],
}


def _between(least: int, most: int) -> list[Any]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class Programme(models.Model):
    """The settings that staff change. There is exactly one row."""

    name = models.CharField(max_length=100, default="Rejudge")

    monthly_budget = models.DecimalField(
        **BUDGET, default=Decimal(500), help_text="US dollars, for all work together."
    )
    monthly_token_cap = models.PositiveBigIntegerField(
        default=2_000_000_000, help_text="For judges with no known price, for all work together."
    )
    operator_monthly_budget = models.DecimalField(
        **BUDGET, default=Decimal(100), help_text="Unless it has its own."
    )
    operator_monthly_token_cap = models.PositiveBigIntegerField(default=200_000_000)

    min_coverage_percent = models.PositiveSmallIntegerField(
        default=90,
        validators=_between(1, 100),
        help_text="With fewer cases scored, an event is inconclusive.",
    )
    attempt_window_days = models.PositiveSmallIntegerField(default=30, validators=_between(1, 3650))
    submissions_per_window = models.PositiveSmallIntegerField(
        default=3, help_text="Certifying submissions per agent and suite."
    )
    replays_per_window = models.PositiveSmallIntegerField(
        default=1, help_text="Requested replays of the same evidence under the same panel."
    )

    certificate_months = models.PositiveSmallIntegerField(default=12, validators=_between(1, 120))
    renewal_notice_days = models.PositiveSmallIntegerField(
        default=30,
        validators=_between(1, 365),
        help_text="A review opens this long before a certificate expires.",
    )
    review_days = models.PositiveSmallIntegerField(
        default=60,
        validators=_between(1, 3650),
        help_text="A certificate lapses when a lower score or a new version has waited this long.",
    )
    max_judging_age_days = models.PositiveSmallIntegerField(
        default=90, validators=_between(1, 3650), help_text="For a grant."
    )
    max_evidence_age_months = models.PositiveSmallIntegerField(
        default=24, validators=_between(1, 1200), help_text="For a grant."
    )

    history = HistoricalRecords()

    class Meta:
        verbose_name = verbose_name_plural = "programme settings"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_programme")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def current(cls) -> Self:
        return cls.objects.get()


class Spend(models.Model):
    """What was spent on one operator's behalf in one calendar month (UTC)."""

    operator = models.ForeignKey(
        "evaluations.Operator",
        models.PROTECT,
        null=True,
        related_name="spend",
        help_text="Empty for work that the programme pays for.",
    )
    month = models.DateField()
    cost = models.DecimalField(**COST, default=0)
    unpriced_tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        verbose_name_plural = "spend"
        constraints = [
            models.UniqueConstraint(fields=["month", "operator"], name="one_spend_row_a_month")
        ]

    def __str__(self) -> str:
        return f"{self.month:%B %Y}"


class Mail(models.Model):
    """A message waiting to be sent. It is queued in the transaction that gives rise to it."""

    key = models.CharField(max_length=200)
    to = models.EmailField()
    subject = models.CharField(max_length=200)
    body = models.TextField(blank=True, help_text="Emptied once sent: it may hold a private link.")
    queued_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(
        null=True, default=timezone.now, db_index=True, help_text="Empty once sent or given up."
    )
    attempts = models.PositiveSmallIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "mail"
        constraints = [models.UniqueConstraint(fields=["key", "to"], name="mail_is_sent_once")]

    def __str__(self) -> str:
        return self.subject
