from datetime import timedelta

from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone
from simple_history.models import HistoricalRecords

from evaluations.agents.models import Operator
from evaluations.programme.models import COST
from evaluations.work.calls import Cause, Usage


class Lane(models.Model):
    """Limits on calls to one judge or one provider, which hold across all workers."""

    name = models.CharField(max_length=300, unique=True)
    parent = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="A judge's provider, whose limits apply as well.",
    )
    concurrency = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1)], help_text="Calls at once."
    )
    per_minute = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1)], help_text="New calls a minute."
    )
    # When the calls claimed so far will all have started, at the rate allowed.
    booked_until = models.DateTimeField(default=timezone.now, editable=False)
    # For each payer with calls waiting here, when it was last served, in microseconds.
    turns = models.JSONField(default=dict, editable=False)

    history = HistoricalRecords(excluded_fields=["booked_until", "turns"])

    def __str__(self) -> str:
        return self.name

    @property
    def chain(self) -> list[Lane]:
        return [self, self.parent] if self.parent else [self]

    def width(self, wanted: int) -> int:
        """How many of `wanted` calls may be in flight together."""
        return min(wanted, *(lane.concurrency or wanted for lane in self.chain))

    @property
    def spacing(self) -> timedelta:
        return timedelta(minutes=1 / self.per_minute if self.per_minute else 0)


class Job(models.Model):
    """Work in progress. Its `kind` names the handler that knows what the calls are."""

    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        FINISHED = "finished"
        REPLACED = "replaced"

    class Priority(models.IntegerChoices):
        WAITED_FOR = 0
        BACKGROUND = 1

    kind = models.CharField(max_length=20)
    payer = models.ForeignKey(
        Operator,
        models.PROTECT,
        null=True,
        related_name="jobs",
        help_text="Empty where the programme pays.",
    )
    priority = models.PositiveSmallIntegerField(choices=Priority, default=Priority.WAITED_FOR)
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING, db_index=True)
    pause_cause = models.CharField(
        max_length=10, blank=True, choices=[(cause.value, cause.value) for cause in Cause]
    )
    pause_message = models.TextField(blank=True)
    paused_at = models.DateTimeField(null=True)
    attended_until = models.DateTimeField(
        null=True, help_text="A command is making its calls, with keys that workers may lack."
    )
    calls = models.PositiveIntegerField(default=0)
    calls_done = models.PositiveIntegerField(default=0)
    cost = models.DecimalField(**COST, default=0)
    unpriced_tokens = models.PositiveBigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.kind.capitalize()} job {self.pk}"

    @property
    def is_open(self) -> bool:
        return self.state in (self.State.RUNNING, self.State.PAUSED)


class ChunkQuerySet(models.QuerySet["Chunk"]):
    def waiting(self) -> ChunkQuerySet:
        return self.filter(lease=None, job__state=Job.State.RUNNING)

    def leased(self) -> ChunkQuerySet:
        return self.filter(lease__isnull=False)

    def release(self) -> int:
        self.filter(job__state=Job.State.REPLACED).delete()
        return self.update(lease=None, leased_until=None)


class Chunk(models.Model):
    """A few calls of one job, in one lane. It is deleted when the last is answered."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="chunks")
    lane = models.ForeignKey(Lane, models.PROTECT, related_name="chunks")
    priority = models.PositiveSmallIntegerField()
    # Its place within the job. Claiming in this order makes one payer's jobs take turns.
    position = models.PositiveIntegerField()
    items = models.JSONField(help_text="What is still to be called, in the handler's terms.")
    size = models.PositiveSmallIntegerField(help_text="How many items there are.")
    most_cost = models.DecimalField(**COST, help_text="The most that one of its calls can cost.")
    most_unpriced_tokens = models.PositiveBigIntegerField()
    # The fencing token: a worker whose lease was taken away can save nothing.
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)

    objects = ChunkQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["lane", "priority", "position", "id"],
                condition=models.Q(lease=None),
                name="chunks_in_claiming_order",
            ),
            models.Index(
                fields=["leased_until"],
                condition=models.Q(lease__isnull=False),
                name="chunks_on_lease",
            ),
        ]

    def __str__(self) -> str:
        return f"Chunk {self.position} of job {self.job_id}"

    @property
    def most(self) -> Usage:
        return Usage(self.most_cost, self.most_unpriced_tokens)

    @property
    def reservation(self) -> Usage:
        return self.most * self.size


class Lapse(models.Model):
    """What was charged for a chunk whose worker fell silent, until that worker says otherwise."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="lapses")
    chunk_pk = models.PositiveBigIntegerField()
    lease = models.UUIDField(db_index=True)
    month = models.DateField()
    calls = models.PositiveSmallIntegerField()
    cost = models.DecimalField(**COST)
    unpriced_tokens = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"Lapsed lease of job {self.job_id}"

    @property
    def usage(self) -> Usage:
        return Usage(self.cost, self.unpriced_tokens)
