"""None of these tables is on the record: retention empties them, and promotion copies from them."""

from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.functional import cached_property
from simple_history.models import HistoricalRecords

from evaluations.agents.models import Agent
from evaluations.errors import Place
from evaluations.evidence.trajectory import Recording
from evaluations.ledger import canonical
from evaluations.ledger.models import AppendOnly
from evaluations.scoring.layers import LAYERS, OUTCOME, Rules, ScoredRun
from evaluations.scoring.models import Judge, Panel
from evaluations.traces import packing
from evaluations.work.models import Job

if TYPE_CHECKING:
    from evaluations.traces.scrubbing import Scrubber

# An outcome or a rating under this is a failure.
PASS_MARK = 0.5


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
    def of(cls, agent: Agent | int) -> "Tracing":
        rows = cls.objects.select_related("rules_version", "agent")
        return rows.get_or_create(agent_id=agent.pk if isinstance(agent, Agent) else agent)[0]

    @classmethod
    def lock(cls, agent_id: int) -> "Tracing":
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

    def scrubber(self) -> "Scrubber":
        from evaluations.traces.scrubbing import Scrubber

        key = f"scrubbing:{self.agent_id}:{settings.SECRET_KEY}"
        return Scrubber(key.encode(), self.patterns.splitlines())


class Sample(models.Model):
    """Traces that one job shows to a panel."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="trace_sample")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    panel = models.ForeignKey(Panel, models.PROTECT, related_name="+")
    rules_version = models.ForeignKey(RulesVersion, models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Sample {self.pk}"

    @property
    def rules(self) -> Rules:
        return self.rules_version.rules if self.rules_version else Rules()


def fails(dimension: str) -> Q:
    """Traces that fail a layer, their outcome or their user's rating."""
    return Q(**{dimension: False} if dimension in LAYERS else {f"{dimension}__lt": PASS_MARK})


class TraceQuerySet(models.QuerySet["Trace"]):
    def failing(self) -> "TraceQuerySet":
        return self.filter(Q(*map(fails, (*LAYERS, OUTCOME, "rating")), _connector=Q.OR))

    def with_recordings(self) -> "TraceQuerySet":
        return self.select_related("assembly")

    def holding(self, otel_id: str) -> "TraceQuerySet":
        """By the id of any one of its turns."""
        turns = Parcel.objects.filter(otel_id=otel_id, trace__isnull=False)
        return self.filter(pk__in=turns.values("trace"))


class Trace(models.Model):
    """The latest revision of one run: one OpenTelemetry trace, or the turns of a conversation."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="traces", db_index=False)
    otel_id = models.CharField("trace id", max_length=32)
    conversation = models.CharField(max_length=200, blank=True)
    case = models.CharField(max_length=200, blank=True, help_text="Its rejudge.case_id.")
    release = models.CharField(max_length=100, blank=True)
    opening = models.CharField(max_length=200, blank=True, help_text="The user's first words.")
    revision = models.PositiveIntegerField(default=1)
    digest = models.CharField(max_length=64)
    turn_count = models.PositiveIntegerField()
    span_count = models.PositiveIntegerField()
    step_count = models.PositiveIntegerField()
    size = models.PositiveBigIntegerField(help_text="Bytes of spans, before compression.")
    is_complete = models.BooleanField()
    started_at = models.DateTimeField()
    received_at = models.DateTimeField(help_text="When its last span arrived.")
    outcome = models.FloatField(null=True)
    rating = models.FloatField(null=True, help_text="The user's, from 0 to 1.")

    rubric = models.CharField(max_length=64, help_text="The hash of its checks and rules.")
    # Whether each layer passed, leaving out overruled findings. Null where it does not apply.
    planning = models.BooleanField(null=True)
    tool_selection = models.BooleanField(null=True)
    tool_arguments = models.BooleanField(null=True)
    retrieval = models.BooleanField(null=True)
    reasoning = models.BooleanField(null=True)
    safety = models.BooleanField(null=True)

    awaits_judges = models.BooleanField(default=False)
    sample = models.ForeignKey(Sample, models.SET_NULL, null=True, related_name="traces")
    judged = models.JSONField(null=True, help_text="The panel's score for each layer, 0 to 100.")
    judged_under = models.CharField(max_length=64, blank=True)

    objects = TraceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "otel_id"], name="trace_ids_differ")
        ]
        indexes = [
            models.Index(fields=["agent", "-started_at", "-id"], name="traces_newest_first"),
            models.Index(fields=["agent", "received_at"], name="traces_by_age"),
            models.Index(
                fields=["agent", "conversation"],
                condition=~Q(conversation=""),
                name="traces_by_conversation",
            ),
            models.Index(fields=["agent"], condition=Q(awaits_judges=True), name="traces_to_judge"),
        ]

    def __str__(self) -> str:
        return f"Trace {self.otel_id}"

    def get_absolute_url(self) -> str:
        return f"/console/agents/{quote(self.agent.slug)}/traces/{self.otel_id}/"

    @cached_property
    def recording(self) -> Recording:
        """With any outcome that was attached later."""
        document = packing.unpack(self.assembly.recording)
        return replace(Recording.from_document(document, Place(str(self))), outcome=self.outcome)

    @cached_property
    def scored(self) -> ScoredRun:
        """As the checks left it, before any overruling or feedback."""
        return ScoredRun.from_document(packing.unpack(self.assembly.scored))

    @property
    def layers(self) -> dict[str, bool | None]:
        return {layer: getattr(self, layer) for layer in LAYERS}


class Assembly(models.Model):
    """A trace's bulk, kept apart so that counting and listing traces reads none of it."""

    trace = models.OneToOneField(Trace, models.CASCADE, primary_key=True, related_name="assembly")
    scored = models.BinaryField()
    recording = models.BinaryField()

    def __str__(self) -> str:
        return f"Assembly of trace {self.pk}"


class ParcelQuerySet(models.QuerySet["Parcel"]):
    def waiting(self) -> "ParcelQuerySet":
        return self.filter(trace=None)


class Parcel(models.Model):
    """The spans that one batch held of one trace, or one uploaded recording: scrubbed, compressed.

    Taking spans in only ever inserts these, so senders never wait for one another.
    """

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="parcels", db_index=False)
    otel_id = models.CharField(max_length=32)
    trace = models.ForeignKey(Trace, models.CASCADE, null=True, related_name="parcels")
    digest = models.CharField(max_length=32)
    conversation = models.CharField(max_length=200, blank=True)
    case = models.CharField(max_length=200, blank=True, help_text="Only within a conversation.")
    has_root = models.BooleanField()
    span_count = models.PositiveIntegerField(help_text="0 for an uploaded recording.")
    size = models.PositiveIntegerField()
    received_at = models.DateTimeField(default=timezone.now)
    body = models.BinaryField()

    objects = ParcelQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["otel_id", "agent", "digest"], name="parcels_differ")
        ]
        indexes = [
            models.Index(
                fields=["agent", "otel_id"], condition=Q(trace=None), name="parcels_waiting"
            )
        ]

    def __str__(self) -> str:
        return f"Parcel of trace {self.otel_id}"


class FindingQuerySet(models.QuerySet["TraceFinding"]):
    def standing(self) -> "FindingQuerySet":
        return self.filter(overruled_at=None)


class TraceFinding(models.Model):
    """It repeats its trace's agent, release and time, so that grouping findings needs no join."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="findings")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="trace_findings", db_index=False)
    release = models.CharField(max_length=100, blank=True)
    started_at = models.DateTimeField()
    layer = models.CharField(max_length=20)
    code = models.CharField(max_length=100)
    tool = models.CharField(max_length=200, blank=True)
    field = models.CharField(max_length=200, blank=True)
    step = models.PositiveIntegerField(
        null=True, help_text="From 0. Empty for a thing left undone."
    )
    message = models.CharField(max_length=500)
    overruled_at = models.DateTimeField(null=True)
    overruled_by = models.CharField(max_length=254, blank=True)
    overruled_because = models.CharField(max_length=500, blank=True)

    objects = FindingQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["agent", "layer", "code", "tool", "field", "release"],
                name="findings_by_fault",
            )
        ]

    def __str__(self) -> str:
        return f"{self.layer}: {self.code}"

    @property
    def identity(self) -> tuple[Any, ...]:
        """What stays the same when a late span moves the finding to another step."""
        return self.trace_id, self.layer, self.code, self.tool, self.field, self.message


class Feedback(models.Model):
    """It names a trace by id alone, because it often arrives before the spans do."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    otel_id = models.CharField(max_length=32, db_index=True)
    outcome = models.FloatField(null=True)
    rating = models.FloatField(null=True)
    comment = models.TextField(blank=True)
    received_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Feedback on trace {self.otel_id}"


class Opinion(models.Model):
    """What one judge made of a trace's present revision."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="opinions")
    judge = models.ForeignKey(Judge, models.PROTECT, related_name="+")
    status = models.CharField(max_length=12)
    scores = models.JSONField()
    reasoning = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Opinion {self.pk}"
