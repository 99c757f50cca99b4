"""All of this is the operator's alone, and none of it is on the public record."""

from collections.abc import Iterator
from typing import Self
from urllib.parse import quote

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.functional import cached_property

from evaluations.agents.models import Agent
from evaluations.evidence.trajectory import Recording
from evaluations.ledger.models import AppendOnly
from evaluations.traces import packing
from evaluations.traces.models import Trace

MAX_CASES = 5000


class Dataset(models.Model):
    """How one agent's dataset grows. Its row is also the lock on its versions."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="dataset")
    is_scheduled = models.BooleanField(
        "Promote failing traces and frequent conversations on a schedule", default=True
    )
    pins_scheduled = models.BooleanField(
        "Pin the cases that the schedule adds at once",
        default=False,
        help_text="A pinned failure blocks every release until it is fixed. With this off, a case "
        "is pinned once a release passes both it and the gate.",
    )
    scheduled_limit = models.PositiveSmallIntegerField(
        "Stop the schedule at this many cases",
        default=500,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_CASES)],
        help_text="The gate plays every case, so each one costs time and tokens in CI.",
    )
    # The schedule has looked at every trace that was received before this.
    swept_until = models.DateTimeField(null=True, editable=False)

    def __str__(self) -> str:
        return f"Dataset of {self.agent}"

    @classmethod
    def of(cls, agent: Agent) -> Self:
        return cls.objects.get_or_create(agent=agent)[0]

    @classmethod
    def lock(cls, agent: Agent) -> Self:
        """Until the transaction ends."""
        return cls.objects.select_for_update().get_or_create(agent=agent)[0]


class DatasetVersion(AppendOnly):
    agent = models.ForeignKey(
        Agent, models.PROTECT, related_name="dataset_versions", db_index=False
    )
    number = models.PositiveIntegerField()
    change = models.CharField(max_length=200)
    case_count = models.PositiveIntegerField()
    author = models.CharField(max_length=254, blank=True, help_text="Empty for the schedule.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "number"], name="datasets_are_numbered")
        ]

    def __str__(self) -> str:
        return f"Dataset v{self.number}"

    def get_absolute_url(self) -> str:
        return f"/console/agents/{quote(self.agent.slug)}/dataset/?version={self.number}"

    @classmethod
    def current(cls, agent: Agent) -> Self | None:
        return cls.objects.filter(agent=agent).order_by("-number").first()

    @property
    def cases(self) -> models.QuerySet[DatasetCase]:
        is_held = Q(retired_in=None) | Q(retired_in__gt=self.number)
        return DatasetCase.objects.filter(is_held, agent=self.agent_id, added_in__lte=self.number)

    def recordings(self) -> Iterator[Recording]:
        """Its cases, oldest first, as playback and the gate take them."""
        rows = self.cases.select_related("transcript").order_by("transcript")
        return (case.recording for case in rows.iterator(50))


class Transcript(models.Model):
    """A trace's recording as it was when promoted. Every edit of its case shares this copy."""

    shape = models.CharField(max_length=64)
    words = models.TextField()
    body = models.BinaryField()

    def __str__(self) -> str:
        return f"Transcript {self.pk}"


class DatasetCase(models.Model):
    """A case as it stood from one version up to another. An edit retires it and adds the next."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="dataset_cases", db_index=False)
    key = models.CharField(max_length=32, help_text="The id of the trace that it was made from.")
    added_in = models.PositiveIntegerField()
    retired_in = models.PositiveIntegerField(null=True)
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="cases")
    opening = models.CharField(max_length=200, blank=True)
    release = models.CharField(max_length=100, blank=True)
    strata = models.JSONField()
    # What should have happened, packed: the expected calls, and playback's notes.
    terms = models.BinaryField()
    is_pinned = models.BooleanField()
    awaits_pass = models.BooleanField(default=False, help_text="It is pinned once it has passed.")
    has_terms = models.BooleanField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "key", "added_in"], name="cases_are_dated"),
            models.UniqueConstraint(
                fields=["agent", "key"], condition=Q(retired_in=None), name="current_cases_differ"
            ),
        ]

    def __str__(self) -> str:
        return f"Case {self.key}"

    def get_absolute_url(self) -> str:
        return f"/console/agents/{quote(self.agent.slug)}/dataset/cases/{self.key}/"

    @cached_property
    def recording(self) -> Recording:
        return Recording.from_document(
            packing.unpack(self.transcript.body) | packing.unpack(self.terms)
        )

    @property
    def faults(self) -> list[tuple[str, ...]]:
        """Those that must not recur, each as its layer, code, tool and field."""
        notes = packing.unpack(self.terms)["annex"]["playback"]
        return [tuple(fault) for fault in notes.get("must_not_recur", ())]

    def state_terms(self, case: Recording) -> None:
        notes = case.annex["playback"]
        self.terms = packing.pack({"expected_calls": case.expected_calls, "annex": case.annex})
        self.is_pinned = notes.get("pinned", False)
        said = notes.get("must_not_recur") or case.expected_outputs
        self.has_terms = bool(said) or case.expected_calls is not None


class GateResult(models.Model):
    """What `rejudge gate` decided on the operator's machine, on the operator's own word."""

    class Verdict(models.TextChoices):
        PASS = "pass", "Passed"
        REGRESSION = "regression", "Blocked"
        INCONCLUSIVE = "inconclusive", "Inconclusive"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="gate_results")
    release = models.CharField(max_length=100)
    version = models.ForeignKey(
        DatasetVersion,
        models.PROTECT,
        null=True,
        related_name="gate_results",
        help_text="Empty where its cases came from files.",
    )
    rubric = models.CharField(max_length=64)
    verdict = models.CharField(max_length=12, choices=Verdict)
    decision = models.JSONField(help_text="As `rejudge gate --json` prints it.")
    author = models.CharField(max_length=254, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Gate result {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/console/agents/{quote(self.agent.slug)}/gate/{self.pk}/"


class GateCase(models.Model):
    """How the candidate did on one case. For a dataset's case, `case` is `DatasetCase.key`."""

    result = models.ForeignKey(GateResult, models.CASCADE, related_name="cases")
    case = models.TextField()
    passed = models.BooleanField(
        null=True, help_text="Whether every trial met its terms. Empty if that is not known."
    )
    # Packed: its worst trial, that trial's scores, and any baseline other than the dataset's.
    # Emptied by retention.
    runs = models.BinaryField(null=True)

    def __str__(self) -> str:
        return f"Case {self.pk} of gate result {self.result_id}"


class ShadowRun(models.Model):
    """A candidate's play of one live trace. It is deleted with the trace."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="shadow_runs", db_index=False)
    release = models.CharField(max_length=100, help_text="The candidate's.")
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="shadow_runs")
    rubric = models.CharField(max_length=64)
    # The layers in which only the candidate has a fault, and in which only the live run has.
    worse = models.JSONField()
    better = models.JSONField()
    diverged = models.BooleanField(help_text="Whether its calls differ from the live run's.")
    is_playable = models.BooleanField()
    created_at = models.DateTimeField(default=timezone.now)
    # Packed: the two `ScoredRun`s, and the two recordings.
    scores = models.BinaryField()
    runs = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "release", "trace"], name="shadowed_once")
        ]

    def __str__(self) -> str:
        return f"Shadow run {self.pk}"
