"""Catching a provider that changes what it serves under the same name."""

import statistics
from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone

from evaluations.errors import Refused
from evaluations.events import runs
from evaluations.events.estimates import estimate
from evaluations.events.models import Event, Reason, Standing
from evaluations.evidence.models import Transcript
from evaluations.ledger import canonical
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring.models import Judge, Panel, Suite
from evaluations.work.models import Job
from replays.drift.comparisons import case_scores
from replays.drift.intervals import margin_of_mean
from replays.drift.models import DriftSettings
from replays.drift.sampling import spread_out
from replays.judges.mail import mail_staff
from replays.stability.models import Canary, CanaryRound
from replays.stability.tallies import sitting_of

CASES = 20
# Every judge is tested in every round, so the 95% margin is widened to about 99.5%.
_STRICTNESS = 1.5


def start_due_rounds() -> None:
    days = DriftSettings.current().canary_days
    for panel in watched_panels() if days else []:
        with locked(Lock.LOG):
            recent = CanaryRound.objects.filter(
                canary__panel__digest=panel.digest,
                started_at__gt=timezone.now() - timedelta(days=days),
            )
            canary = None if recent.exists() else canary_for(panel)
            if canary and canary.baseline.recorded_at <= timezone.now() - timedelta(days=days):
                start_round(canary)


def latest_rounds() -> QuerySet[CanaryRound]:
    """The last to have ended, of each canary."""
    ended = CanaryRound.objects.filter(alarms__isnull=False)
    last = ended.values("canary").annotate(last=Max("pk")).values("last")
    return ended.filter(pk__in=last).select_related("canary__panel").order_by("-pk")


def watched_panels() -> list[Panel]:
    """Those that certify, and that seat a model."""
    adopted = (suite.adoption().panel for suite in Suite.objects.filter(certifying=True))
    panels = {panel.digest: panel for panel in adopted if panel}
    return [p for p in panels.values() if not all(judge.spec.is_built_in for judge in p.seated)]


def canary_for(panel: Panel) -> Canary | None:
    """Its cases come from the panel's first public verdict that still has all its text."""
    transcripts = Transcript.objects.filter(evidence=OuterRef("evidence"))
    erased = transcripts.filter(content__body=None) | transcripts.filter(case__content__body=None)
    verdicts = Event.objects.public().counting().filter(panel__digest=panel.digest)
    usable = verdicts.filter(Exists(transcripts.filter(is_silent=False)), ~Exists(erased))
    if (baseline := usable.order_by("leaf_id").first()) is None:
        return None
    if canary := Canary.objects.filter(baseline=baseline).first():
        return canary
    scores = case_scores(baseline)
    judged = [line["case"] for line in baseline.scorecard.lines if line["judgments"]]
    ranked = sorted((case for case in judged if case in scores), key=scores.__getitem__)
    if not ranked:
        return None
    return Canary.objects.create(panel=panel, baseline=baseline, cases=spread_out(ranked, CASES))


@locked(Lock.LOG)
def start_round(canary: Canary) -> CanaryRound:
    if under_way := canary.rounds.filter(alarms__isnull=True).first():
        runs.picked_up(under_way.run)
        return under_way
    evidence = canary.baseline.evidence
    transcripts = list(evidence.transcripts.with_text().filter(case__key__in=canary.cases))
    if canary != canary_for(canary.panel):
        raise Refused(f"Part of the evidence of {canary} was erased, so another took its place.")
    run = runs.start_run(
        evidence,
        canary.panel,
        estimate(transcripts, evidence.suite_version.rubric.spec, canary.panel),
        payer=None,
        priority=Job.Priority.BACKGROUND,
        standing=Standing.CANARY,
        replay_of=canary.baseline.original,
        reason=Reason.PERIODIC_REFRESH,
        note=f"A check on the judges, with {len(transcripts)} cases. It is no score of the agent.",
    )
    return CanaryRound.objects.create(run=run, canary=canary)


def end_round(event: Event) -> None:
    if (ended := CanaryRound.objects.filter(run=event.run).first()) is None:
        return
    canary = ended.canary
    ended.alarms = [
        {"judge": judge.name, "what": what, "text": text}
        for judge in canary.panel.seated
        for what, text in _alarms(judge, canary, event)
    ]
    ended.save()
    if ended.alarms:
        # The same news is sent once, however many rounds repeat it.
        news = canonical.digest([(alarm["judge"], alarm["what"]) for alarm in ended.alarms])
        context = {"canary": canary, "alarms": ended.alarms}
        mail_staff(f"canary:{canary.pk}:{news}", "drift/mail/canary.txt", context)


def _alarms(judge: Judge, canary: Canary, event: Event) -> Iterator[tuple[str, str]]:
    verdicts = canary.baseline, event
    was, now = (set(e.served.get(judge.digest, {}).get("models", [])) for e in verdicts)
    if was and now - was:
        names = ", ".join(sorted(now - was)), ", ".join(sorted(was))
        yield "served_model", f"{judge.name} is answered by {names[0]}. It was {names[1]}."

    before, after = (sitting_of(e).own_scores()[judge.digest] for e in verdicts)
    scored = [case for case in canary.cases if case in before]
    changes = [after[case] - before[case] for case in scored if case in after]
    if 2 * len(changes) < len(scored):
        lost = f"{len(scored) - len(changes)} of {len(scored)}"
        yield "failures", f"{judge.name} gave no verdict on {lost} cases that it scored before."
    shift = statistics.fmean(changes or [0])
    if abs(shift) > max(_STRICTNESS * margin_of_mean(changes), DriftSettings.current().threshold):
        way = "higher" if shift > 0 else "lower"
        yield "scores", f"{judge.name} scores the same answers {abs(shift):.1f} points {way}."
