"""Each judge's record: counted once for each event, and added up when asked for."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from django.db.models import Avg, Max, QuerySet, Sum

from evaluations.events.models import Event, Standing
from evaluations.scoring.models import Judge, Suite
from replays.stability import measures
from replays.stability.measures import Counts, Sitting
from replays.stability.models import Tally


@dataclass(frozen=True, slots=True)
class JudgeRecord:
    """A rate is None where there is nothing to go on."""

    judge: Judge
    counts: Counts
    delta_share: float | None

    @property
    def bias(self) -> float | None:
        return _ratio(self.counts.above_panel, self.counts.compared)

    @property
    def agreement(self) -> float | None:
        return _ratio(self.counts.agreed, self.counts.compared)

    @property
    def share_trimmed(self) -> float | None:
        return _ratio(self.counts.trimmed, self.counts.compared)

    @property
    def failure_rate(self) -> float | None:
        return _ratio(self.counts.failed, self.counts.asked)

    @property
    def repeat_difference(self) -> float | None:
        return _ratio(self.counts.moved, self.counts.repeated)


def sitting_of(event: Event) -> Sitting:
    rubric = event.evidence.suite_version.rubric.spec
    return Sitting(event.scorecard.lines, rubric, event.panel.spec)


def tally(event: Event) -> None:
    sitting, shares = sitting_of(event), {}
    if event.replay_of and event.standing != Standing.CANARY:
        shares = measures.delta_shares(sitting_of(event.replay_of), sitting)
    counts = measures.count(sitting, _earlier_scores(event) if event.replay_of else {})
    Tally.objects.bulk_create(
        Tally(
            event=event,
            judge=judge,
            is_public=event.suite.certifying,
            delta_share=shares.get(judge.digest),
            **asdict(counts[judge.digest]),
        )
        for judge in event.panel.seated
    )


def public_records(suite: Suite | None = None) -> list[JudgeRecord]:
    tallies = Tally.objects.filter(is_public=True)
    return judge_records(tallies.filter(event__suite=suite) if suite else tallies)


def judge_records(tallies: QuerySet[Tally]) -> list[JudgeRecord]:
    """One for each instrument, under its newest name."""
    sums = {f"all_{field.name}": Sum(field.name) for field in fields(Counts)}
    rows: Any = tallies.values("judge__digest").annotate(
        newest=Max("judge"), mean_share=Avg("delta_share"), **sums
    )
    judges = Judge.objects.select_related("profile").in_bulk([row["newest"] for row in rows])
    records = [
        JudgeRecord(judges[row["newest"]], Counts(*(row[name] for name in sums)), row["mean_share"])
        for row in rows
    ]
    return sorted(records, key=lambda record: (record.judge.name, record.judge.version))


def _earlier_scores(event: Event) -> dict[str, dict[str, float]]:
    """Each judge's own scores from the last event in which it judged all of this evidence."""
    earlier = (
        Tally.objects.filter(event__evidence=event.evidence_id)
        .filter(judge__digest__in=event.panel.spec.judges)
        .exclude(event__standing=Standing.CANARY)
    )
    last = dict(earlier.order_by("event__leaf_id").values_list("judge__digest", "event"))
    events = Event.objects.in_bulk(set(last.values()))
    scores = {pk: sitting_of(each).own_scores() for pk, each in events.items()}
    return {judge: scores[pk][judge] for judge, pk in last.items()}


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
