"""Comparing new evidence with old, case by case, once, when an event is recorded."""

from evaluations.events.models import Event, Standing
from evaluations.scoring import arithmetic
from evaluations.scoring.scorecard import score_case
from replays.drift.intervals import margin_of_mean
from replays.drift.models import Comparison


def note_new_evidence(event: Event) -> None:
    series = event.agent.events.filter(evidence__suite_version=event.evidence.suite_version_id)
    before = series.filter(evidence__lt=event.evidence_id).counting().first()
    if before is None:
        return
    controls = before.evidence.events.filter(panel__digest=event.panel.digest, status="conclusive")
    control = controls.exclude(standing=Standing.CANARY).order_by("leaf_id").last()
    if before.panel.digest == event.panel.digest:
        control = before
    margin = _case_margin(control or before, event)
    Comparison.objects.create(event=event, before=before, control=control, case_margin=margin)


def note_control(replay: Event) -> None:
    waiting = Comparison.objects.filter(
        before__evidence=replay.evidence_id, event__panel__digest=replay.panel.digest, control=None
    )
    for comparison in waiting.select_related("event"):
        comparison.control = replay
        comparison.case_margin = _case_margin(replay, comparison.event)
        comparison.save()


def case_scores(event: Event) -> dict[str, float]:
    """Each scored case's own composite."""
    rubric = event.evidence.suite_version.rubric.spec
    weights = {dimension.name: dimension.weight for dimension in rubric.dimensions}
    return {
        line["case"]: float(arithmetic.weighted_mean(scores, weights))
        for line in event.scorecard.lines
        if (scores := score_case(line, rubric, event.panel.spec))
    }


def _case_margin(old: Event, new: Event) -> float:
    before, after = case_scores(old), case_scores(new)
    return margin_of_mean([after[case] - before[case] for case in before if case in after])
