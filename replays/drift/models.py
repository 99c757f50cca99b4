"""Summaries that are kept up to date as events are recorded, so that pages only look them up."""

from decimal import Decimal
from typing import Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from evaluations.agents.models import Agent
from evaluations.events.models import Event
from evaluations.programme.models import BUDGET
from evaluations.scoring.models import SuiteVersion
from replays.drift.curve import MIN_AGENTS, Population


class DriftSettings(models.Model):
    """The settings that staff change. There is exactly one row."""

    threshold = models.FloatField(
        default=2,
        validators=[MinValueValidator(0), MaxValueValidator(100)],
        help_text="Points. Drift that is confidently smaller, either way, needs no campaign.",
    )
    sample_size = models.PositiveSmallIntegerField(
        default=12,
        validators=[MinValueValidator(MIN_AGENTS)],
        help_text="Agents replayed to preview a panel, or to measure one that is adopted.",
    )
    campaign_budget = models.DecimalField(
        **BUDGET, default=Decimal(100), help_text="US dollars for each new campaign."
    )
    campaign_token_cap = models.PositiveBigIntegerField(
        default=200_000_000, help_text="For each new campaign's judges with no known price."
    )
    replays_at_once = models.PositiveSmallIntegerField(
        default=4, validators=[MinValueValidator(1)], help_text="For each campaign."
    )
    refresh_months = models.PositiveSmallIntegerField(
        default=12,
        validators=[MaxValueValidator(1200)],
        help_text="Current scores older than this are judged again. 0 turns it off.",
    )
    retirement_warning_days = models.PositiveSmallIntegerField(default=60)
    canary_days = models.PositiveSmallIntegerField(
        default=7, help_text="Days between two rounds of a canary. 0 turns them off."
    )

    history = HistoricalRecords()

    class Meta:
        verbose_name = verbose_name_plural = "drift settings"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_drift_settings")]

    def __str__(self) -> str:
        return "Drift settings"

    @classmethod
    def current(cls) -> Self:
        return cls.objects.get()


class Drift(models.Model):
    """How scores on one version of a suite move from one panel to another."""

    suite_version = models.ForeignKey(SuiteVersion, models.PROTECT, related_name="+")
    from_hash = models.CharField(max_length=64)
    to_hash = models.CharField(max_length=64)
    sums = models.JSONField(help_text="Over its pairs. They are all that a prediction needs.")

    class Meta:
        verbose_name_plural = "drift"
        constraints = [
            models.UniqueConstraint(
                fields=["suite_version", "from_hash", "to_hash"], name="one_drift_a_pair_of_panels"
            )
        ]

    def __str__(self) -> str:
        return f"Drift from {self.from_hash[:12]} to {self.to_hash[:12]}"

    @property
    def population(self) -> Population:
        return Population(tuple(self.sums))


class Pair(models.Model):
    """One agent's newest evidence that both panels have scored. Each agent counts once."""

    drift = models.ForeignKey(Drift, models.CASCADE, related_name="pairs", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+")
    before_event = models.ForeignKey(Event, models.PROTECT, related_name="+", db_index=False)
    after_event = models.ForeignKey(Event, models.PROTECT, related_name="+", db_index=False)
    before = models.FloatField()
    after = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["drift", "agent"], name="one_pair_an_agent")]

    def __str__(self) -> str:
        return f"Pair {self.pk}"


class Comparison(models.Model):
    """The first verdict on new evidence, against the score that it took over from."""

    event = models.OneToOneField(Event, models.PROTECT, primary_key=True, related_name="+")
    before = models.ForeignKey(Event, models.PROTECT, related_name="+")
    control = models.ForeignKey(
        Event,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The old evidence under the new evidence's panel.",
    )
    case_margin = models.FloatField(help_text="Half the 95% interval of the change, case by case.")

    def __str__(self) -> str:
        return f"Comparison of event {self.pk}"
