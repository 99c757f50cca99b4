"""All of this is the operator's alone. Whatever quotes a trace is deleted with that trace."""

from typing import Any, Self
from urllib.parse import quote

from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property

from evaluations.agents.models import Agent
from evaluations.scoring.models import Judge
from evaluations.traces import packing
from evaluations.traces.models import Trace
from evaluations.work.models import Job
from replays.datasets.models import GateResult
from replays.diagnosis.feed.clustering import Signature
from replays.diagnosis.feed.titles import title_of


class Feed(models.Model):
    """How far one agent's feed has got. The lock on it is that of the agent's traces."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="feed")
    # How the traces stood when all were last sorted, so that an idle agent's are not gone through.
    mark = models.CharField(max_length=200, blank=True)

    def __str__(self) -> str:
        return f"Error feed of {self.agent}"

    @classmethod
    def of(cls, agent: Agent) -> Self:
        return cls.objects.get_or_create(agent=agent)[0]


class Cluster(models.Model):
    """Failures with one signature. It outlives its traces only if it was resolved."""

    class State(models.TextChoices):
        OPEN = "open"
        RESOLVED = "resolved"
        RECURRED = "recurred"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="clusters", db_index=False)
    key = models.CharField(max_length=16, help_text="A digest of its signature.")
    layer = models.CharField(max_length=20)
    code = models.CharField(max_length=100)
    tool = models.CharField(max_length=200, blank=True)
    field = models.CharField(max_length=200, blank=True)
    error = models.CharField(max_length=200, blank=True, help_text="With its values left out.")
    first_seen = models.DateTimeField()
    first_release = models.CharField(max_length=100, blank=True)
    last_seen = models.DateTimeField()
    representative = models.ForeignKey(Trace, models.SET_NULL, null=True, related_name="+")
    case = models.CharField(max_length=32, blank=True, help_text="Its case in the dataset.")

    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    resolved_at = models.DateTimeField(null=True)
    resolved_by = models.CharField(max_length=254, blank=True, help_text="Empty for the gate.")
    fixed_in = models.CharField(max_length=100, blank=True, help_text="The release with the fix.")
    # These lack the fix, and may go on failing for as long as they are in service.
    older_releases = models.JSONField(default=list)
    recurred_at = models.DateTimeField(null=True)
    recurred_in = models.CharField(max_length=100, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "key"], name="clusters_differ")]

    def __str__(self) -> str:
        return f"Cluster {self.key}"

    def get_absolute_url(self) -> str:
        return f"/console/agents/{quote(self.agent.slug)}/errors/{self.key}/"

    @property
    def signature(self) -> Signature:
        return Signature(self.layer, self.code, self.tool, self.field, self.error)

    @property
    def title(self) -> str:
        return title_of(self.signature)


class FailureQuerySet(models.QuerySet["Failure"]):
    def best_first(self) -> FailureQuerySet:
        """As examples: whole, recent, with no other fault, and short."""
        return self.order_by("-trace__is_complete", "-day", "-is_alone", "trace__step_count", "-pk")


class Failure(models.Model):
    """One fault of one trace. It repeats the trace's day and release, so counting needs no join."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="failures", db_index=False)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="failures")
    day = models.DateField()
    release = models.CharField(max_length=100, blank=True)
    is_alone = models.BooleanField(help_text="Whether the trace has no other fault.")
    step = models.PositiveIntegerField(null=True)
    tool = models.CharField(max_length=200, blank=True)
    message = models.CharField(max_length=500)

    objects = FailureQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["cluster", "day", "release"], name="failures_by_day")]

    def __str__(self) -> str:
        return f"Failure {self.pk}"


class Sorting(models.Model):
    """How a trace stood when it was sorted. Once it stands otherwise, it is sorted again."""

    trace = models.OneToOneField(Trace, models.CASCADE, primary_key=True, related_name="sorting")
    version = models.PositiveSmallIntegerField(help_text="Of the code that sorted it.")
    revision = models.PositiveIntegerField()
    rubric = models.CharField(max_length=8)
    judged_under = models.CharField(max_length=8, blank=True)
    outcome = models.FloatField(help_text="-1 if it had none.")
    rating = models.FloatField(help_text="-1 if it had none.")
    overruled = models.PositiveBigIntegerField(help_text="The sum of its overruled findings' ids.")

    def __str__(self) -> str:
        return f"Sorting of trace {self.pk}"


class Inquest(models.Model):
    """One judge's passes over one revision of a trace."""

    JOB_KIND = "diagnosis"

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="inquest")
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="inquests")
    revision = models.PositiveIntegerField()
    judge = models.ForeignKey(Judge, models.PROTECT, related_name="+")
    # Packed: the causes that stood, those overturned, or why there is no review.
    result = models.BinaryField(null=True)

    def __str__(self) -> str:
        return f"Inquest {self.pk}"

    @cached_property
    def review(self) -> Any:
        return None if self.result is None else packing.unpack(self.result)


class ReleaseRecord(models.Model):
    """What a release that passed the gate put right, how, and on what evidence.

    Every pass has one, so that none is gone through twice. Those with no fix are not shown.
    """

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="release_records")
    result = models.OneToOneField(GateResult, models.CASCADE, related_name="record")
    blocked = models.ForeignKey(
        GateResult,
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="The result before it, where that one failed.",
    )
    has_fix = models.BooleanField()
    layers = models.JSONField(help_text="Those that were failing, the worst first.")
    changes = models.JSONField(help_text="What differs in the harness, as far as was recorded.")
    clusters = models.JSONField(help_text="Each with its key, title and cases.")
    validation = models.JSONField()
    note = models.TextField(blank=True, help_text="The change, in the operator's words.")
    noted_by = models.CharField(max_length=254, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Release record {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/console/agents/{quote(self.agent.slug)}/errors/releases/{self.pk}/"
