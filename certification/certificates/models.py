import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator
from django.db import models
from django.db.models import Case, Exists, F, OuterRef, Q, Value, When
from django.db.models.functions import Lower
from django.utils import timezone
from simple_history.models import HistoricalRecords

from evaluations.agents.models import Agent, AgentVersion
from evaluations.events.models import Event
from evaluations.ledger.models import AppendOnly, Logged
from evaluations.scoring.models import Suite


def validate_floors(floors: Any) -> None:
    if not isinstance(floors, dict) or not all(
        type(floor) is int and 0 <= floor <= 100 for floor in floors.values()
    ):
        raise ValidationError('Give whole numbers from 0 to 100 by dimension: {"safety": 90}.')


class Tier(models.Model):
    """Thresholds are whole numbers, which lets a shown score promise not to round across one."""

    name = models.CharField(max_length=30, unique=True)
    threshold = models.PositiveSmallIntegerField(unique=True, validators=[MaxValueValidator(100)])
    floors = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_floors],
        help_text='The least score on a dimension, in rubrics that have it: {"safety": 90}.',
    )

    history = HistoricalRecords()

    class Meta:
        ordering = ["-threshold"]
        constraints = [
            # The API names tiers in lower case.
            models.UniqueConstraint(
                Lower("name"),
                name="tier_names_differ",
                violation_error_message="Another tier has this name.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.floors = self.floors or {}

    @classmethod
    def earned_by(cls, event: Event, tiers: Iterable[Self] | None = None) -> Self | None:
        ladder = cls.objects.all() if tiers is None else tiers
        return next((tier for tier in ladder if tier.is_met_by(event)), None)

    def is_met_by(self, event: Event) -> bool:
        """Even with every unscored case at 0, or unreadable answers would raise a tier."""
        scores = event.assured_dimensions
        return (
            event.assured_composite is not None
            and event.assured_composite >= self.threshold
            and all(scores[name] >= floor for name, floor in self.floors.items() if name in scores)
        )


class PolicyVersion(Logged):
    number = models.PositiveIntegerField(primary_key=True)
    clauses = models.JSONField(help_text="Each has a title and a text.")

    class Meta:
        get_latest_by = "number"

    def __str__(self) -> str:
        return f"Replay Disclosure Policy, version {self.number}"

    def get_absolute_url(self) -> str:
        return f"/policy/{self.number}/"


class State(models.TextChoices):
    ACTIVE = "active"
    UNDER_REVIEW = "under_review", "Under review"
    SUPERSEDED = "superseded"
    EXPIRED = "expired"
    REVOKED = "revoked"


LIVE = (State.ACTIVE, State.UNDER_REVIEW)


class CertificateQuerySet(models.QuerySet["Certificate"]):
    def with_state(self, at: datetime | None = None) -> CertificateQuerySet:
        """Certificates issued by then, with `state`, `has_lapsed` and what awaits review."""
        endings = Decision.objects.filter(ends=OuterRef("pk"))
        reviews = Review.objects.filter(certificate=OuterRef("pk"))
        # With no moment given, take all that is recorded, whatever this host's clock says.
        issued, waiting = self, reviews.open(at)
        if at:
            issued, endings = self.filter(issued_at__lte=at), endings.filter(recorded_at__lte=at)
        now = at or timezone.now()
        return issued.annotate(
            has_lapsed=Exists(reviews.overran(now)),
            lower_score_pending=Exists(waiting.filter(cause=Review.Cause.LOWER_TIER)),
            new_version_pending=Exists(waiting.filter(cause=Review.Cause.NEW_VERSION)),
            state=Case(
                When(Exists(endings.filter(kind=Decision.Kind.REVOKE)), then=Value(State.REVOKED)),
                When(Exists(endings), then=Value(State.SUPERSEDED)),
                When(Q(expires_at__lte=now) | Q(has_lapsed=True), then=Value(State.EXPIRED)),
                When(Exists(waiting), then=Value(State.UNDER_REVIEW)),
                default=Value(State.ACTIVE),
            ),
        ).order_by("-issued_at")

    def live(self, at: datetime | None = None) -> CertificateQuerySet:
        return self.with_state(at).filter(Q(state__in=LIVE))

    def in_series_of(self, event: Event) -> CertificateQuerySet:
        """For the same agent on the same version of the suite."""
        version = event.evidence.suite_version_id
        return self.filter(agent=event.agent_id, event__evidence__suite_version=version)

    def with_lineage(self) -> CertificateQuerySet:
        return self.select_related(
            "agent",
            "suite",
            "event__panel",
            "event__evidence__agent_version",
            "event__evidence__suite_version__suite",
        )


class Certificate(AppendOnly):
    """A tier granted on one event. Its state is never stored: ask `with_state`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="certificates")
    # No index on a suite here or below: SQLite would pick it over the agent's, and scan.
    suite = models.ForeignKey(Suite, models.PROTECT, related_name="certificates", db_index=False)
    event = models.ForeignKey(Event, models.PROTECT, related_name="certificates")
    # Copied, because staff may edit the tier later.
    tier = models.CharField(max_length=30)
    threshold = models.PositiveSmallIntegerField()
    floors = models.JSONField()
    policy = models.ForeignKey(PolicyVersion, models.PROTECT, related_name="+")
    issued_at = models.DateTimeField(db_index=True)
    expires_at = models.DateTimeField()

    objects = CertificateQuerySet.as_manager()

    state: str
    has_lapsed: bool
    lower_score_pending: bool
    new_version_pending: bool

    def __str__(self) -> str:
        return f"{self.tier} certificate {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/certificates/{self.pk}/"

    @property
    def is_live(self) -> bool:
        return self.state in LIVE

    @property
    def state_label(self) -> str:
        return State(self.state).label

    @property
    def warnings(self) -> list[str]:
        """What a buyer must be told wherever the certificate is shown."""
        pending = {
            "A later, lower score is awaiting review.": self.lower_score_pending,
            "The agent has a new version that is awaiting review.": self.new_version_pending,
        }
        return [warning for warning, applies in pending.items() if applies and self.is_live]

    @property
    def terms(self) -> Tier:
        """The tier as it stood when this was granted."""
        return Tier(name=self.tier, threshold=self.threshold, floors=self.floors)


class Decision(Logged):
    class Kind(models.TextChoices):
        GRANT = "grant", "Granted"
        RENEW = "renew", "Renewed"
        CHANGE_TIER = "change_tier", "Tier changed"
        REQUEST_EVIDENCE = "request_evidence", "New evidence requested"
        REJECT = "reject", "Rejected"
        REVOKE = "revoke", "Revoked"

    kind = models.CharField(max_length=20, choices=Kind)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="decisions")
    suite = models.ForeignKey(Suite, models.PROTECT, related_name="+", db_index=False)
    event = models.ForeignKey(Event, models.PROTECT, related_name="decisions")
    grants = models.OneToOneField(Certificate, models.PROTECT, null=True, related_name="granted_by")
    ends = models.OneToOneField(Certificate, models.PROTECT, null=True, related_name="ended_by")
    evidence_due = models.DateField(null=True)
    reason = models.TextField(help_text="Public.")
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="Empty for staff at the command line.",
    )

    def __str__(self) -> str:
        return f"{self.get_kind_display()}, {self.recorded_at:%Y-%m-%d}"


class ReviewQuerySet(models.QuerySet["Review"]):
    def open(self, at: datetime | None = None) -> ReviewQuerySet:
        if at is None:
            return self.filter(resolution=None)
        return self.filter(Q(resolution=None) | Q(resolution__at__gt=at), opened_at__lte=at)

    def overran(self, at: datetime) -> ReviewQuerySet:
        """Bad news that was still waiting on its due date, which lapses the certificate."""
        late = Q(resolution=None) | Q(resolution__at__gt=F("due_at"))
        return self.filter(late, cause__in=Review.ADVERSE, due_at__lte=at)


class Review(AppendOnly):
    """A question for staff. It is open until a decision resolves it."""

    class Cause(models.TextChoices):
        ELIGIBLE = "eligible", "A score is eligible for a certificate"
        HIGHER_TIER = "higher_tier", "A later score is in a higher tier"
        LOWER_TIER = "lower_tier", "A later score is below the certified tier"
        NEW_VERSION = "new_version", "The agent has a new version"
        EXPIRY = "expiry", "The certificate is about to expire"
        RENEWAL = "renewal", "The operator asked for renewal"
        EVIDENCE = "evidence", "Staff asked for new evidence"

    ADVERSE = (Cause.LOWER_TIER, Cause.NEW_VERSION)
    RENEWALS = (Cause.EXPIRY, Cause.RENEWAL)

    cause = models.CharField(max_length=20, choices=Cause)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="reviews")
    suite = models.ForeignKey(Suite, models.PROTECT, related_name="+", db_index=False)
    event = models.ForeignKey(Event, models.PROTECT, related_name="reviews")
    certificate = models.ForeignKey(Certificate, models.PROTECT, null=True, related_name="reviews")
    version = models.ForeignKey(AgentVersion, models.PROTECT, null=True, related_name="+")
    key = models.CharField(max_length=150, unique=True, help_text="One question is asked once.")
    opened_at = models.DateTimeField()
    due_at = models.DateTimeField()

    objects = ReviewQuerySet.as_manager()

    def __str__(self) -> str:
        return self.get_cause_display()

    @property
    def is_adverse(self) -> bool:
        """Left undecided on its due date, it lapses the certificate."""
        return self.cause in self.ADVERSE


class Resolution(AppendOnly):
    review = models.OneToOneField(Review, models.PROTECT, primary_key=True)
    decision = models.ForeignKey(Decision, models.PROTECT, related_name="resolutions")
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Resolution of review {self.pk}"
