"""What an operator has chosen for one agent's traces."""

from datetime import timedelta

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property
from simple_history.models import HistoricalRecords

from evaluations.agents.models import Agent
from evaluations.ledger import canonical
from evaluations.ledger.models import AppendOnly
from evaluations.scoring.layers import Rules
from evaluations.scoring.models import Panel
lazy from evaluations.traces.scrubbing import Scrubber


class RulesVersion(AppendOnly):
    """An operator's rules for one agent, as typed and as understood."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="rules_versions")
    number = models.PositiveIntegerField()
    text = models.TextField(blank=True)
    body = models.BinaryField()
    author = models.CharField(max_length=254, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "number"], name="rules_are_numbered")
        ]

    def __str__(self) -> str:
        return f"Rules v{self.number}"

    @cached_property
    def rules(self) -> Rules:
        return Rules.from_document(canonical.decode(bytes(self.body)))


class Tracing(models.Model):
    """How one agent's traces are handled. Its row is also the lock on them."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="tracing")
    retention_days = models.PositiveSmallIntegerField(
        "Days to keep a trace",
        default=30,
        validators=[MinValueValidator(1), MaxValueValidator(3650)],
        help_text="Counted from its last span. Datasets and evidence keep their own copies.",
    )
    patterns = models.TextField(
        "Your own patterns to scrub",
        blank=True,
        help_text="Regular expressions, one a line. They apply to spans that arrive from now on.",
    )
    judged_percent = models.PositiveSmallIntegerField(
        "Percent of new traces to show to judges",
        default=0,
        validators=[MaxValueValidator(100)],
        help_text="Their text goes to the judges' providers, and your budget pays for it.",
    )
    panel = models.ForeignKey(Panel, models.PROTECT, null=True, blank=True, related_name="+")
    rules_version = models.ForeignKey(
        RulesVersion, models.PROTECT, null=True, editable=False, related_name="+"
    )
    # The rubric that every stored trace was last brought up to.
    scored_under = models.CharField(max_length=64, blank=True, editable=False)
    # Raised by each change to the traces, so that work begun before it is done again.
    generation = models.PositiveBigIntegerField(default=0, editable=False)

    history = HistoricalRecords(excluded_fields=["scored_under", "generation", "patterns"])

    class Meta:
        verbose_name = verbose_name_plural = "trace settings"

    def __str__(self) -> str:
        return f"Traces of {self.agent}"

    @classmethod
    def of(cls, agent: Agent | int) -> Tracing:
        rows = cls.objects.select_related("rules_version", "agent")
        return rows.get_or_create(agent_id=agent.pk if isinstance(agent, Agent) else agent)[0]

    @classmethod
    def lock(cls, agent_id: int) -> Tracing:
        """Until the transaction ends. Whoever also needs `Lock.WORK` takes that first."""
        return cls.objects.select_for_update().get_or_create(agent_id=agent_id)[0]

    def advance(self) -> bool:
        """Take the lock, unless the traces have changed since this row was read."""
        unchanged = Tracing.objects.filter(pk=self.pk, generation=self.generation)
        self.generation += 1
        return bool(unchanged.update(generation=self.generation))

    @property
    def rules(self) -> Rules:
        return self.rules_version.rules if self.rules_version else Rules()

    @property
    def retention(self) -> timedelta:
        return timedelta(days=self.retention_days)

    def scrubber(self) -> Scrubber:
        key = f"scrubbing:{self.agent_id}:{settings.SECRET_KEY}"
        return Scrubber(key.encode(), self.patterns.splitlines())
