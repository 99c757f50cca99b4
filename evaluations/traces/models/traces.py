"""Spans as they arrived, and the traces that they were assembled into."""

from dataclasses import replace
from urllib.parse import quote

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.functional import cached_property

from evaluations.agents.models import Agent
from evaluations.errors import Place
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import LAYERS, OUTCOME, Rules, ScoredRun
from evaluations.scoring.models import Panel
from evaluations.traces import packing
from evaluations.traces.models.settings import RulesVersion
from evaluations.work.models import Job

# An outcome or a rating under this is a failure.
PASS_MARK = 0.5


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
    def failing(self) -> TraceQuerySet:
        return self.filter(Q(*map(fails, (*LAYERS, OUTCOME, "rating")), _connector=Q.OR))

    def with_recordings(self) -> TraceQuerySet:
        return self.select_related("assembly")

    def holding(self, otel_id: str) -> TraceQuerySet:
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
    def waiting(self) -> ParcelQuerySet:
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
