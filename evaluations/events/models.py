import re
import uuid
from compression import zstd
from datetime import datetime
from functools import cached_property
from typing import Any

import orjson
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Exists, Max, OuterRef, Q

from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.evidence.models import Evidence
from evaluations.ledger.models import AppendOnly, Blob, Logged
from evaluations.programme.models import COST
from evaluations.scoring.models import Judge, Panel, Suite, SuiteCase, prefetch_seated
from evaluations.scoring.replies import Status
from evaluations.work.models import Job

_SNAPSHOT = re.compile(r"[-@](20\d\d-?\d\d-?\d\d|[01]\d[0-3]\d|00\d|latest)$")


class Standing(models.TextChoices):
    """Only official events count towards a score or a certificate."""

    OFFICIAL = "official"
    TRIAL = "trial"
    CONTROL = "control"
    CANARY = "canary"
    IMPORTED = "imported"


class Reason(models.TextChoices):
    BUYER_REQUEST = "buyer_request", "A buyer asked"
    OPERATOR_REQUEST = "operator_request", "The operator asked"
    JUDGE_UPDATE = "judge_update", "The judges were updated"
    INTEGRITY = "integrity", "Integrity correction"
    PERIODIC_REFRESH = "periodic_refresh", "Periodic refresh"


class Run(AppendOnly):
    """What is to be judged, and why. Its job holds the progress; it ends in one event."""

    job = models.OneToOneField(Job, models.PROTECT, primary_key=True, related_name="run")
    evidence = models.ForeignKey(Evidence, models.PROTECT, related_name="runs")
    panel = models.ForeignKey(Panel, models.PROTECT, related_name="+")
    standing = models.CharField(max_length=10, choices=Standing)
    replay_of = models.ForeignKey("Event", models.PROTECT, null=True, related_name="+")
    reason = models.CharField(max_length=20, choices=Reason, blank=True)
    note = models.TextField(blank=True, help_text="Public.")
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    estimated_cost = models.DecimalField(**COST)
    estimated_unpriced_tokens = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"Run {self.pk}"


class Parameters(AppendOnly):
    """All that a request held besides its messages. Thousands of judgments share one."""

    digest = models.CharField(max_length=64, primary_key=True)
    body = models.BinaryField()

    class Meta:
        verbose_name_plural = "parameters"

    def __str__(self) -> str:
        return bytes(self.body).decode()


class Judgment(AppendOnly):
    """What one judge said of one case. An empty count or cost is unknown, not zero."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="judgments", db_index=False)
    case = models.ForeignKey(SuiteCase, models.PROTECT, related_name="+", db_index=False)
    judge = models.ForeignKey(Judge, models.PROTECT, related_name="+", db_index=False)
    status = models.CharField(max_length=12, choices=[(s.value, s.value) for s in Status])
    detail = models.CharField(max_length=300, blank=True)
    scores = models.JSONField()
    reply = models.ForeignKey(Blob, models.PROTECT, related_name="+", db_index=False)
    parameters = models.ForeignKey(Parameters, models.PROTECT, related_name="+", db_index=False)
    served_model = models.CharField(max_length=200, blank=True)
    fingerprint = models.CharField(max_length=200, blank=True)
    input_tokens = models.PositiveIntegerField(null=True)
    output_tokens = models.PositiveIntegerField(null=True)
    cost = models.DecimalField(**COST, null=True)
    latency_ms = models.PositiveIntegerField()
    attempts = models.PositiveSmallIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "case", "judge"], name="a_judge_speaks_once")
        ]

    def __str__(self) -> str:
        return f"Judgment {self.pk}"


class EventQuerySet(models.QuerySet["Event"]):
    def public(self) -> EventQuerySet:
        return self.filter(suite__certifying=True)

    def recorded(self, at: datetime | None) -> EventQuerySet:
        return self.filter(recorded_at__lte=at) if at else self

    def counting(self, at: datetime | None = None) -> EventQuerySet:
        """Events that could be canonical, the one that is first."""
        counting = self.recorded(at).filter(standing=Standing.OFFICIAL, status="conclusive")
        return counting.order_by("-evidence_id", "-leaf_id")

    def canonical(self, at: datetime | None = None) -> EventQuerySet:
        """For each agent and suite: the most recent event on the evidence submitted last."""
        rivals = Event.objects.counting(at).filter(agent=OuterRef("agent"), suite=OuterRef("suite"))
        newer = Q(evidence__gt=OuterRef("evidence")) | Q(
            evidence=OuterRef("evidence"), leaf__gt=OuterRef("leaf")
        )
        return self.counting(at).filter(~Exists(rivals.filter(newer)))

    def canonical_of_all(self, at: datetime | None = None) -> EventQuerySet:
        """The same as `canonical`, in one pass over an index: quicker for lists of agents."""
        counting = Event.objects.counting(at).order_by()
        evidence = counting.values("agent", "suite").annotate(last=Max("evidence")).values("last")
        on_it = counting.filter(evidence__in=evidence)
        return self.filter(
            leaf__in=on_it.values("evidence").annotate(last=Max("leaf")).values("last")
        )

    def with_lineage(self) -> EventQuerySet:
        return self.select_related(
            "agent",
            "suite",
            "panel",
            "evidence__agent_version",
            "evidence__suite_version__suite",
            "evidence__suite_version__rubric",
            "replay_of__panel",
        )

    def with_judges(self) -> EventQuerySet:
        """For disclosures, which compare a replay's panel with its original's."""
        return self.prefetch_related(
            *(prefetch_seated(panel) for panel in ("panel", "replay_of__panel"))
        )

    def find(self, event_id: str) -> Event:
        try:
            return self.with_lineage().get(pk=event_id.strip())
        except Event.DoesNotExist, ValidationError:
            raise Refused(f"There is no event {event_id!r}.") from None


class Event(Logged):
    """Evidence, a panel, a verdict and a time. These columns summarise its leaf."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.OneToOneField(Run, models.PROTECT, null=True, related_name="event")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="events", db_index=False)
    suite = models.ForeignKey(Suite, models.PROTECT, related_name="events")
    evidence = models.ForeignKey(Evidence, models.PROTECT, related_name="events")
    panel = models.ForeignKey(Panel, models.PROTECT, related_name="events")
    standing = models.CharField(max_length=10, choices=Standing)
    replay_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="replays")
    reason = models.CharField(max_length=20, choices=Reason, blank=True)
    note = models.TextField(blank=True)

    status = models.CharField(max_length=12)
    cases = models.PositiveIntegerField()
    scored_cases = models.PositiveIntegerField()
    composite = models.FloatField(null=True)
    interval = models.JSONField(null=True)
    # Pairs of name and score, because PostgreSQL would not keep an object's order.
    dimension_scores = models.JSONField()
    assured_composite = models.FloatField(null=True, help_text="With unscored cases as 0.")
    assured_dimensions = models.JSONField()
    served = models.JSONField(help_text="By judge: the model ids and fingerprints that answered.")
    cost = models.DecimalField(**COST, null=True, help_text="Empty if any call's cost is unknown.")

    objects = EventQuerySet.as_manager()

    class Meta:
        indexes = [
            # It holds all that `counting` asks about, so choosing an event reads no row.
            models.Index(
                fields=["agent", "suite", "-evidence", "-leaf", "standing", "status"],
                name="canonical_first",
            )
        ]

    def __str__(self) -> str:
        return f"Event {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/events/{self.pk}/"

    @property
    def kind(self) -> str:
        return "replay" if self.replay_of_id else "original"

    @property
    def original(self) -> Event:
        return self.replay_of or self

    @property
    def counts(self) -> bool:
        return self.standing == Standing.OFFICIAL and self.status == "conclusive"

    @property
    def dimensions(self) -> dict[str, float]:
        return dict(self.dimension_scores)

    @property
    def delta(self) -> float | None:
        # A canary judges only a few of the original's cases.
        is_comparable = self.standing != Standing.CANARY
        before = self.replay_of.composite if self.replay_of and is_comparable else None
        return None if before is None or self.composite is None else self.composite - before

    @property
    def judges_on_agents_model(self) -> list[Judge]:
        """Models tend to favour their own writing, so these judges are disclosed."""
        own = _model_family(self.evidence.agent_version.model)

        def names(judge: Judge) -> list[str]:
            return [judge.spec.model, *self.served.get(judge.digest, {}).get("models", [])]

        return [j for j in self.panel.seated if own and own in map(_model_family, names(j))]

    @property
    def notice(self) -> str:
        """What a buyer should know before relying on this score."""
        origin = {
            "captured": "captured by the programme",
            "uploaded": "uploaded (self-reported)",
            "imported": "imported as past scores",
        }[self.evidence.provenance]
        submitted, scored = (
            f"{day.day} {day:%B %Y}" for day in (self.evidence.submitted_at, self.recorded_at)
        )
        is_judged = self.evidence.suite_version.rubric.spec.judged
        seats = len(self.panel.spec.judges) if is_judged else 0
        panel = f"panel {self.panel.name} ({seats} judge{'s' * (seats > 1)})"
        return (
            f"This score is for behaviour {origin} on {submitted}, and scored on {scored} by "
            f"{panel if seats else 'deterministic checks'}. An update to the judges can move a "
            "score while the agent stays the same. The agent's page has the full history."
        )


def _model_family(name: str) -> str:
    """A model's name without its provider or its snapshot's date."""
    return _SNAPSHOT.sub("", name.strip().lower().rpartition("/")[2])


class Scorecard(AppendOnly):
    """Each judge's numbers for an event, as the canonical bytes that its leaf commits to."""

    event = models.OneToOneField(Event, models.PROTECT, primary_key=True, related_name="scorecard")
    body = models.BinaryField()
    findings = models.ForeignKey(
        Blob, models.PROTECT, null=True, related_name="+", help_text="What the checks found."
    )

    def __str__(self) -> str:
        return f"Scorecard of event {self.pk}"

    @cached_property
    def lines(self) -> Any:
        return orjson.loads(zstd.decompress(self.body))
