"""Staff score answers themselves, and each judge is compared with them."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import Exists, F, OuterRef, QuerySet

from evaluations.errors import Refused
from evaluations.events.models import Event, Judgment
from evaluations.evidence.models import Transcript
from evaluations.scoring.models import Judge, Rubric
from replays.drift.intervals import Interval, margin_of_mean
from replays.stability.measures import AGREEMENT_POINTS, percent
from replays.stability.models import StaffScore

# The next answer comes from one of this many recent verdicts.
_RECENT_EVENTS = 50


@dataclass(frozen=True, slots=True)
class Calibration:
    judge: Judge
    answers: int
    # The judge's score less the staff's, on 0-100.
    bias: Interval
    mean_difference: float
    agreement: float


def open_to(user: User) -> QuerySet[Transcript]:
    """Judged answers to certifying suites that this person has not scored."""
    judged = Judgment.objects.filter(
        run__evidence=OuterRef("evidence"), case=OuterRef("case"), run__event__isnull=False
    )
    return Transcript.objects.filter(
        Exists(judged),
        evidence__suite_version__suite__certifying=True,
        content__body__isnull=False,
        case__content__body__isnull=False,
    ).exclude(staff_scores__scored_by=user)


def next_answer(user: User) -> Transcript | None:
    """At random, because answers that staff chose would be the ones that surprised them."""
    recent = Event.objects.public().filter(run__isnull=False).order_by("-leaf_id")
    evidence = list(recent.values_list("evidence", flat=True)[:_RECENT_EVENTS])
    return open_to(user).filter(evidence__in=evidence).order_by("?").first()


def score_answer(transcript: Transcript, scores: dict[str, float], *, by: User) -> StaffScore:
    rubric = transcript.evidence.suite_version.rubric.spec
    if scores.keys() != {dimension.name for dimension in rubric.judged} or not all(
        rubric.low <= score <= rubric.high for score in scores.values()
    ):
        raise Refused(f"Score each dimension from {rubric.low:g} to {rubric.high:g}.")
    row, is_new = transcript.staff_scores.get_or_create(scored_by=by, defaults={"scores": scores})
    if not is_new:
        raise Refused("You have scored this answer already.")
    return row


def calibrations() -> list[Calibration]:
    """Each judge's last word on an answer, against the mean of the staff who scored it."""
    rubrics = Rubric.objects.in_bulk()
    staff = defaultdict(list)
    given = StaffScore.objects.values_list(
        "transcript", "transcript__evidence__suite_version__rubric", "scores"
    )
    for transcript, rubric, scores in given:
        staff[transcript].append(percent(scores, rubrics[rubric].spec))

    judgments = StaffScore.objects.filter(
        transcript__evidence__runs__event__isnull=False,
        transcript__evidence__runs__judgments__case=F("transcript__case"),
        transcript__evidence__runs__judgments__status="ok",
    ).values_list(
        "transcript__evidence__runs__judgments__pk",
        "transcript__evidence__runs__judgments__judge",
        "transcript__evidence__runs__judgments__scores",
        "transcript",
        "transcript__evidence__suite_version__rubric",
    )
    gaps: dict[int, dict[int, float]] = defaultdict(dict)
    for _, judge, scores, transcript, rubric in sorted(judgments, key=lambda row: row[0]):
        own = percent(scores, rubrics[rubric].spec)
        gaps[judge][transcript] = own - statistics.fmean(staff[transcript])
    judges = Judge.objects.filter(pk__in=gaps).order_by("name", "version")
    return [_calibration(judge, list(gaps[judge.pk].values())) for judge in judges]


def _calibration(judge: Judge, gaps: list[float]) -> Calibration:
    return Calibration(
        judge,
        answers=len(gaps),
        bias=Interval.around(statistics.fmean(gaps), margin_of_mean(gaps)),
        mean_difference=statistics.fmean(map(abs, gaps)),
        agreement=statistics.fmean(round(abs(gap), 6) <= AGREEMENT_POINTS for gap in gaps),
    )
