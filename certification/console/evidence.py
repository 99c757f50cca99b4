"""An event's cases as an operator, a buyer with its link, or staff may read them."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from certification.console.models import EvidenceLink
from certification.oracle.marks import case_scores
from evaluations.agents.models import Agent
from evaluations.errors import Refused, plain_text
from evaluations.events.models import Event, EventQuerySet, Judgment
from evaluations.evidence.models import Evidence, Transcript
from evaluations.evidence.trajectory import Kind, Step
from evaluations.ledger.models import Blob
from evaluations.scoring.replies import Status
from evaluations.scoring.specs import RubricSpec
from evaluations.scoring.verdicts import Unreadable, read_verdict

CASES_A_PAGE = 20
MAX_LINK_DAYS = 90

# A case's id and its score, which is None where it went unscored.
type Ranked = tuple[str, float | None]


@dataclass(frozen=True, slots=True)
class Opinion:
    judge: str
    status: str
    scores: dict[str, float]
    reasoning: str

    @property
    def numbers(self) -> list[tuple[str, float]]:
        return sorted(self.scores.items())


@dataclass(frozen=True, slots=True)
class CaseReport:
    case: str
    score: float | None
    steps: tuple[Step, ...]
    is_erased: bool
    # What the endpoint gave in place of an answer.
    failure: str
    opinions: list[Opinion]
    findings: list[str]
    # Reasons that could give away the suite's answer key have been left out.
    is_withheld: bool
    # For staff alone.
    reference: str

    @property
    def opening(self) -> str:
        return next((step.text[:200] for step in self.steps if step.kind is Kind.USER), "")


def events_of(agent: Agent) -> EventQuerySet:
    """Those on the public record, and its practice."""
    visible = Event.objects.public() | Event.objects.filter(suite__certifying=False)
    return visible.filter(agent=agent).with_lineage().order_by("-leaf_id")


def weakest_first(event: Event) -> list[Ranked]:
    if event.run_id is None:  # imported scores have no text
        return []
    rubric = event.evidence.suite_version.rubric.spec
    ranked = case_scores(event.scorecard.lines, rubric, event.panel).items()
    return sorted(ranked, key=lambda row: (row[1] is None, row[1] or 0, row[0]))


def report_cases(
    event: Event, ranked: Sequence[Ranked], *, for_staff: bool = False
) -> list[CaseReport]:
    if not ranked:
        return []
    version = event.evidence.suite_version
    cases = version.cases.filter(key__in=[key for key, _ in ranked])
    transcripts = event.evidence.transcripts.filter(case__in=cases).with_text()
    scores = dict(ranked)
    places = {key: place for place, key in enumerate(scores)}
    judgments = defaultdict(list)
    judged = Judgment.objects.filter(run=event.run_id, case__in=cases).order_by("judge__name")
    for judgment in judged.select_related("judge", "reply"):
        judgments[judgment.case_id].append(judgment)
    findings = _readable(event.scorecard.findings)

    reports = []
    for transcript in sorted(transcripts.select_related("annex"), key=lambda t: places[t.case.key]):
        key = transcript.case.key
        hide_reasoning, hide_findings = (
            (False, False) if for_staff else _gives_away_answer(transcript, event)
        )
        found = [text for texts in findings.get(key, {}).values() for text in texts]
        is_erased = transcript.content.body is None
        shows_reference = for_staff and transcript.case.content.body is not None
        opinions = [
            _opinion(judgment, version.rubric.spec, hide_reasoning)
            for judgment in judgments[transcript.case_id]
        ]
        reports.append(
            CaseReport(
                case=key,
                score=scores[key],
                steps=() if is_erased else transcript.trajectory.steps,
                is_erased=is_erased,
                failure=_failure(transcript, event),
                opinions=opinions,
                findings=[] if hide_findings else found,
                is_withheld=bool((hide_reasoning and opinions) or (hide_findings and found)),
                reference=transcript.case.case.reference if shows_reference else "",
            )
        )
    return reports


def share(event: Event, recipient: str, days: int) -> tuple[EvidenceLink, str]:
    """The link, and its address, which cannot be had again."""
    if not 1 <= days <= MAX_LINK_DAYS:
        raise Refused(f"A link lasts from 1 to {MAX_LINK_DAYS} days.")
    secret = secrets.token_urlsafe(32)
    link = event.evidence_links.create(
        recipient=plain_text(recipient, "The recipient", 100),
        digest=_digest(secret),
        expires_at=timezone.now() + timedelta(days=days),
    )
    return link, settings.SITE_URL + reverse("shared-evidence", args=[secret])


def find_link(secret: str) -> EvidenceLink | None:
    return EvidenceLink.objects.live().filter(digest=_digest(secret)).first()


def end_link(link: EvidenceLink) -> None:
    link.expires_at = timezone.now()
    link.save(update_fields=["expires_at"])


def _gives_away_answer(transcript: Transcript, event: Event) -> tuple[bool, bool]:
    """For judges, which see a reference; and for checks, which also see expected calls."""
    if transcript.case.content.body is None:
        return True, True
    case = transcript.case.case
    has_key = bool(case.reference) or case.expected_calls is not None
    has_built_in_judge = any(judge.spec.is_built_in for judge in event.panel.seated)
    return bool(case.reference) or (has_key and has_built_in_judge), has_key


def _opinion(judgment: Judgment, rubric: RubricSpec, hide_reasoning: bool) -> Opinion:
    reasoning = judgment.detail  # our own, public words for a failure
    if judgment.status == Status.OK and not hide_reasoning:
        reasoning = _readable(judgment.reply).get("text", "Erased by staff.")
        with suppress(Unreadable):  # a built-in judge writes plain words
            reasoning = read_verdict(reasoning, rubric).reasoning
    return Opinion(judgment.judge.name, judgment.status, judgment.scores, reasoning)


def _failure(transcript: Transcript, event: Event) -> str:
    is_captured = event.evidence.provenance == Evidence.Provenance.CAPTURED
    return str(_readable(transcript.annex).get("failure", "")) if is_captured else ""


def _readable(blob: Blob | None) -> Any:
    return blob.value if blob and blob.body is not None else {}


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
