from urllib.parse import quote

from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone
from simple_history.models import HistoricalRecords

from evaluations.ledger.models import AppendOnly, Blob
from evaluations.programme.models import BUDGET
lazy from evaluations.events.models import Event

# Wider than Django's slug, because agents have names such as "gpt-4.1".
validate_slug: RegexValidator = RegexValidator(
    r"^[^\W_A-Z](?:[^\WA-Z]|[.-])*\Z",
    "Use lower-case letters, digits, dots, hyphens and underscores, with a letter or digit first.",
)


class Operator(models.Model):
    name = models.CharField(max_length=100, unique=True)
    approved_at = models.DateTimeField(
        null=True, blank=True, help_text="Until then it cannot spend money or be listed."
    )
    suspended_at = models.DateTimeField(
        null=True, blank=True, help_text="While set, it cannot spend money or use its tokens."
    )
    monthly_budget = models.DecimalField(
        **BUDGET, null=True, blank=True, help_text="Empty for the programme's default."
    )
    monthly_token_cap = models.PositiveBigIntegerField(
        null=True, blank=True, help_text="Empty for the programme's default."
    )

    history = HistoricalRecords()

    def __str__(self) -> str:
        return self.name

    @property
    def hindrance(self) -> str:
        """Why it may not spend money or add to the record. Empty if it may."""
        if self.suspended_at:
            return f"Staff have suspended {self}."
        return "" if self.approved_at else f"Staff have not approved {self} yet."


class Member(models.Model):
    """A person who works for an operator. Owners also manage its team."""

    operator = models.ForeignKey(Operator, models.CASCADE, related_name="members")
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="membership")
    is_owner = models.BooleanField(default=False)

    history = HistoricalRecords()

    def __str__(self) -> str:
        return f"{self.user} of {self.operator}"


class AgentQuerySet(models.QuerySet["Agent"]):
    def listed(self) -> AgentQuerySet:
        """Agents with something on the public record."""
        return self.filter(
            models.Exists(Event.objects.public().filter(agent=models.OuterRef("pk")))
        )


class Agent(models.Model):
    operator = models.ForeignKey(
        Operator,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="agents",
        help_text="Empty where staff submitted the agent themselves.",
    )
    slug = models.CharField(max_length=100, unique=True, validators=[validate_slug])
    name = models.CharField(max_length=100)
    description = models.TextField(blank=True, max_length=2000)

    objects = AgentQuerySet.as_manager()
    history = HistoricalRecords()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        # Public addresses are fixed, and `reverse` would load every view into every command.
        return f"/agents/{quote(self.slug)}/"

    def current_version(self) -> AgentVersion | None:
        return self.versions.order_by("-number").first()


class AgentVersion(AppendOnly):
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    label = models.CharField(max_length=100)
    model = models.CharField(max_length=200, blank=True)
    harness = models.ForeignKey(
        Blob, models.PROTECT, related_name="+", help_text="The system prompt and the tools."
    )
    declared_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "number"], name="agent_versions_are_numbered")
        ]

    def __str__(self) -> str:
        return self.label


class Scope(models.TextChoices):
    READ = "read", "Read: agents, runs, evidence, judges' reasons and spend"
    SUBMIT = "submit", "Submit: add agents and evidence, and ask for replays and renewals"
    TRACES = "traces", "Traces: send production traces, and read them back"
    GATE = "gate", "Gate: fetch datasets and report gate results"


class Token(models.Model):
    """A key to the API. Only its hash is kept, so a copy of the database opens nothing."""

    operator = models.ForeignKey(
        Operator,
        models.CASCADE,
        null=True,
        related_name="tokens",
        help_text="Empty for an agent that staff submitted themselves.",
    )
    agent = models.ForeignKey(
        Agent,
        models.CASCADE,
        null=True,
        related_name="tokens",
        help_text="Empty for all of the operator's agents.",
    )
    name = models.CharField(max_length=100)
    scopes = models.JSONField()
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4, help_text="Its last characters, to know it by.")
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    last_used_on = models.DateField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(operator__isnull=False) | models.Q(agent__isnull=False),
                name="a_token_acts_for_somebody",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def allows(self, scope: str) -> bool:
        return scope in self.scopes

    def agents(self) -> AgentQuerySet:
        """Those that it may act on. An agent that changes hands leaves its old tokens behind."""
        owned = Agent.objects.filter(operator=self.operator)
        return owned.filter(pk=self.agent_id) if self.agent_id else owned
