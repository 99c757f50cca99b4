import uuid
from datetime import timedelta
from decimal import Decimal
from typing import Self

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from simple_history.models import HistoricalRecords

from evaluations.events.models import Event, Run
from evaluations.evidence.models import Evidence
from evaluations.programme.models import BUDGET, COST

TIME_TO_CONFIRM = timedelta(days=3)
_DAYS = [MinValueValidator(1), MaxValueValidator(365)]


class RequestSettings(models.Model):
    """How buyers' requests are handled. There is exactly one row."""

    monthly_budget = models.DecimalField(
        **BUDGET,
        default=Decimal(0),
        help_text="US dollars for replays that start by themselves. Past it, staff decide.",
    )
    monthly_token_cap = models.PositiveBigIntegerField(
        default=0, help_text="The same, for judges with no known price."
    )
    decision_days = models.PositiveSmallIntegerField(
        default=14, validators=_DAYS, help_text="Staff decide within this many days."
    )
    evidence_days = models.PositiveSmallIntegerField(
        default=30, validators=_DAYS, help_text="An operator gets this long for fresh evidence."
    )
    daily_per_email = models.PositiveSmallIntegerField("requests a day per e-mail", default=5)
    daily_per_address = models.PositiveSmallIntegerField(
        "requests a day per network address", default=20
    )

    history = HistoricalRecords()

    class Meta:
        verbose_name = verbose_name_plural = "buyer request settings"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_request_policy")]

    def __str__(self) -> str:
        return "Buyer request settings"

    @classmethod
    def current(cls) -> Self:
        return cls.objects.get()


class Kind(models.TextChoices):
    REPLAY = "replay", "A replay"
    EVIDENCE = "evidence", "Fresh evidence"


class BuyerRequest(models.Model):
    """One piece of work, for everyone who asked for it while it was open."""

    class State(models.TextChoices):
        WAITING = "waiting", "Waiting for staff"
        ACCEPTED = "accepted", "Under way"
        DONE = "done"
        REFUSED = "refused"

    OPEN = (State.WAITING, State.ACCEPTED)

    kind = models.CharField(max_length=10, choices=Kind)
    event = models.ForeignKey(
        Event, models.PROTECT, related_name="+", help_text="What was canonical when it was opened."
    )
    evidence = models.ForeignKey(Evidence, models.PROTECT, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.WAITING, db_index=True)
    opened_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(help_text="For the decision.")
    estimated_cost = models.DecimalField(**COST, default=0)
    estimated_unpriced_tokens = models.PositiveBigIntegerField(default=0)

    decided_at = models.DateTimeField(null=True)
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="Empty where the rules decided.",
    )
    reason = models.TextField(blank=True)
    evidence_due = models.DateField(null=True)
    run = models.OneToOneField(
        Run, models.PROTECT, null=True, related_name="+", help_text="If it needed one of its own."
    )
    result = models.ForeignKey(Event, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "evidence"],
                condition=models.Q(state__in=["waiting", "accepted"]),
                name="requests_for_the_same_work_merge",
            )
        ]

    def __str__(self) -> str:
        return f"Request {self.pk} for {self.get_kind_display().lower()}"

    @property
    def is_overdue(self) -> bool:
        now = timezone.now()
        if self.state == self.State.ACCEPTED:
            return self.evidence_due is not None and self.evidence_due < now.date()
        return self.state == self.State.WAITING and self.due_at < now


class Requester(models.Model):
    """One person's asking. Its id is the secret in the link that they are sent."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    email = models.EmailField(db_index=True)
    note = models.TextField(blank=True, help_text="For staff only.")
    kind = models.CharField(max_length=10, choices=Kind)
    event = models.ForeignKey(Event, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    request = models.ForeignKey(
        BuyerRequest,
        models.PROTECT,
        null=True,
        related_name="requesters",
        help_text="Empty until the address is confirmed.",
    )
    cost = models.DecimalField(**COST, default=0, help_text="Their equal share, in US dollars.")
    unpriced_tokens = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return self.email

    def get_absolute_url(self) -> str:
        return f"/requests/{self.pk}/"
