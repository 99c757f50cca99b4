from dataclasses import dataclass
from functools import cached_property

from django.conf import settings
from django.db import models
from django.db.models import Count, Q, Sum

from evaluations.events.models import Event, Reason, Run, Standing
from evaluations.ledger.models import AppendOnly
from evaluations.programme.models import BUDGET, COST
from evaluations.scoring.models import Panel, Suite
from evaluations.work.calls import Usage
from evaluations.work.models import Job
from replays.drift.intervals import Interval
from replays.drift.sampling import SampleResult

UNDER_WAY = [Job.State.RUNNING, Job.State.PAUSED]


@dataclass(frozen=True, slots=True)
class Progress:
    total: int
    done: int
    skipped: int
    spent: Usage


class CampaignQuerySet(models.QuerySet["Campaign"]):
    def open(self) -> CampaignQuerySet:
        return self.filter(state__in=[Campaign.State.SAMPLING, Campaign.State.RUNNING])

    def public(self) -> CampaignQuerySet:
        announced = [Campaign.Kind.ADOPTION, Campaign.Kind.INTEGRITY]
        return self.filter(suite__certifying=True, kind__in=announced)

    def with_lineage(self) -> CampaignQuerySet:
        return self.select_related("suite", "panel", "finding").order_by("-pk")


class Campaign(models.Model):
    """Replays of one suite's evaluations under one panel. It changes under the LOG lock."""

    class Kind(models.TextChoices):
        PREVIEW = "preview", "Preview of a panel"
        ADOPTION = "adoption", "New panel"
        INTEGRITY = "integrity", "Integrity correction"
        REFRESH = "refresh", "Periodic refresh"

    class State(models.TextChoices):
        SAMPLING = "sampling"
        DEFERRED = "deferred"
        RUNNING = "running"
        FINISHED = "finished"
        SUPERSEDED = "superseded"

    kind = models.CharField(max_length=10, choices=Kind)
    suite = models.ForeignKey(Suite, models.PROTECT, related_name="campaigns")
    panel = models.ForeignKey(Panel, models.PROTECT, related_name="+")
    note = models.TextField(blank=True, help_text="Public, and on each replay.")
    state = models.CharField(max_length=10, choices=State, db_index=True)
    paused_because = models.TextField(blank=True)
    budget = models.DecimalField(**BUDGET, help_text="US dollars. Raise it, then resume.")
    token_cap = models.PositiveBigIntegerField(help_text="For judges with no known price.")
    estimated_cost = models.DecimalField(**COST)
    estimated_unpriced_tokens = models.PositiveBigIntegerField()
    started_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    objects = CampaignQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Campaign {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/campaigns/{self.pk}/"

    @property
    def is_open(self) -> bool:
        return self.state in (self.State.SAMPLING, self.State.RUNNING)

    @property
    def status(self) -> str:
        return "paused" if self.is_open and self.paused_because else self.state

    @property
    def obstacle(self) -> str:
        """What holds it up, if anything: its own pause, or that of a replay."""
        if not self.is_open:
            return ""
        stuck = self.items.filter(run__job__state=Job.State.PAUSED)
        messages = stuck.values_list("run__job__pause_message", flat=True)
        return self.paused_because or messages.first() or ""

    @property
    def standing(self) -> str:
        return Standing.TRIAL if self.kind == self.Kind.PREVIEW else Standing.OFFICIAL

    @property
    def reason(self) -> str:
        reasons: dict[str, str] = {
            self.Kind.INTEGRITY: Reason.INTEGRITY,
            self.Kind.REFRESH: Reason.PERIODIC_REFRESH,
        }
        return reasons.get(self.kind, Reason.JUDGE_UPDATE)

    @property
    def estimate(self) -> Usage:
        return Usage(self.estimated_cost, self.estimated_unpriced_tokens)

    @cached_property
    def progress(self) -> Progress:
        return self.items.progress()

    def affords(self, usage: Usage) -> bool:
        return usage.cost <= self.budget and usage.unpriced_tokens <= self.token_cap


class ItemQuerySet(models.QuerySet["Item"]):
    def waiting(self) -> ItemQuerySet:
        return self.filter(run=None, skipped_because="").order_by("-urgency", "pk")

    def under_way(self) -> ItemQuerySet:
        return self.filter(run__job__state__in=UNDER_WAY)

    def scored(self) -> ItemQuerySet:
        return self.filter(event__composite__isnull=False, run__event__status="conclusive")

    def scores(self) -> list[tuple[float, float]]:
        """Before and after."""
        rows = self.scored().values_list("event__composite", "run__event__composite")
        return [(before or 0, after or 0) for before, after in rows]

    def with_lineage(self) -> ItemQuerySet:
        return self.select_related("event__agent", "event__panel", "run__event__panel")

    def progress(self) -> Progress:
        own = Q(is_own_run=True)
        counts = self.aggregate(
            total=Count("pk"),
            done=Count("run__event"),
            skipped=Count("pk", filter=~Q(skipped_because="")),
            cost=Sum("run__job__cost", filter=own, default=0),
            tokens=Sum("run__job__unpriced_tokens", filter=own, default=0),
        )
        return Progress(spent=Usage(counts.pop("cost"), counts.pop("tokens")), **counts)


class Item(models.Model):
    """One evaluation to replay."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="items", db_index=False)
    event = models.ForeignKey(Event, models.PROTECT, related_name="campaign_items")
    in_sample = models.BooleanField(default=False)
    urgency = models.FloatField(default=0, help_text="The chance that its tier changes.")
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="campaign_items")
    is_own_run = models.BooleanField(default=False, help_text="Nobody else had asked for it.")
    most_cost = models.DecimalField(**COST, default=0)
    most_unpriced_tokens = models.PositiveBigIntegerField(default=0)
    skipped_because = models.TextField(blank=True)

    objects = ItemQuerySet.as_manager()

    class Meta:
        verbose_name = "campaign replay"
        constraints = [
            models.UniqueConstraint(fields=["campaign", "event"], name="a_campaign_replays_once")
        ]

    def __str__(self) -> str:
        return f"Replay of event {self.event_id}"

    @property
    def result(self) -> Event | None:
        return getattr(self.run, "event", None)

    @property
    def delta(self) -> float | None:
        before, after = self.event.composite, self.result.composite if self.result else None
        return None if before is None or after is None else after - before


class Finding(AppendOnly):
    """What a campaign's sample showed, and what followed from it."""

    campaign = models.OneToOneField(Campaign, models.PROTECT, primary_key=True)
    measured = models.JSONField()
    objections = models.JSONField(help_text="With none, the other replays were deferred.")
    found_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Finding of campaign {self.pk}"

    @property
    def sample(self) -> SampleResult:
        fields = {**self.measured, "drift": Interval(**self.measured["drift"])}
        return SampleResult(**fields)
