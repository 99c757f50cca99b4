"""Starting a replay, and the cases in which one is refused."""

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.dispatch import Signal

from evaluations.agents.models import Operator
from evaluations.errors import Refused, plain_text
from evaluations.events import runs
from evaluations.events.estimates import Estimate, estimate
from evaluations.events.models import Event, Reason, Run, Standing
from evaluations.evidence.models import Evidence
from evaluations.ledger.locks import Lock, locked
from evaluations.ledger.models import Erased
from evaluations.programme.models import Programme
from evaluations.scoring.models import Panel
from evaluations.work import jobs
from evaluations.work.calls import Cause
from evaluations.work.models import Chunk, Job
from replays.judges.integrity import check_sound

# Asked with `evidence`. A receiver answers True if a live certificate rests on it.
is_evidence_certified = Signal()


def request_replay(
    event: Event,
    reason: str,
    *,
    panel: Panel | None = None,
    note: str = "",
    standing: str = Standing.OFFICIAL,
    priority: int = Job.Priority.WAITED_FOR,
    payer: Operator | None = None,
    requested_by: User | None = None,
    planned: Estimate | None = None,
) -> Run:
    """The run that judges this event's evidence afresh: a new one, or one already under way."""
    if reason not in Reason.values:
        raise Refused(f"A replay's reason is one of {', '.join(Reason.values)}.")
    note = plain_text(note, "A note")
    if payer:
        runs.check_may_spend(payer)
    evidence = event.evidence
    panel = panel or runs.adopted_panel(event.suite)
    check_sound(panel)
    planned = planned or estimate_replay(evidence, panel)
    with locked(Lock.LOG):
        runs.replace_stuck(_stuck_on_earlier_versions(evidence, panel).filter(standing=standing))
        alike = evidence.runs.filter(
            replay_of__isnull=False, panel__digest=panel.digest, standing=standing
        )
        if under_way := alike.filter(job__state__in=[Job.State.RUNNING, Job.State.PAUSED]).first():
            _hurry(under_way, priority)
            return runs.picked_up(under_way)
        if standing == Standing.OFFICIAL:
            check_replayable(evidence, reason, panel)
        return runs.start_run(
            evidence,
            panel,
            planned,
            payer=payer,
            priority=priority,
            standing=standing,
            replay_of=event.original,
            reason=reason,
            note=note,
            requested_by=requested_by,
        )


def estimate_replay(evidence: Evidence, panel: Panel) -> Estimate:
    if evidence.provenance == Evidence.Provenance.IMPORTED:
        raise Refused("Imported scores have no text to judge. Evaluate the evidence itself.")
    transcripts = list(evidence.transcripts.with_text())
    if any(t.content.body is None or t.case.content.body is None for t in transcripts):
        raise Erased("Part of this evidence was erased, so it cannot be replayed. Submit anew.")
    return estimate(transcripts, evidence.suite_version.rubric.spec, panel)


def check_replayable(evidence: Evidence, reason: str, panel: Panel) -> None:
    if reason in (Reason.OPERATOR_REQUEST, Reason.BUYER_REQUEST):
        _check_not_fishing(evidence, reason, panel)
    # Declaring a version is no way to hide from a correction, or from a certificate's holders.
    answers = is_evidence_certified.send(Evidence, evidence=evidence)
    if reason == Reason.INTEGRITY or any(answer for _, answer in answers):
        return
    current = evidence.suite_version.suite.adoption().version
    if current != evidence.suite_version:
        raise Refused(
            f"This evidence answers {evidence.suite_version}, and the suite or its rubric has "
            f"changed since. Evaluate the agent on {current} instead."
        )
    if evidence.is_outdated:
        raise Refused(
            f"This evidence is of version {evidence.agent_version}, and {evidence.agent} has "
            "changed since. Submit new evidence from its current version instead."
        )


def _stuck_on_earlier_versions(evidence: Evidence, panel: Panel) -> QuerySet[Run]:
    """Editing a judge mends its panel. Left waiting, the old run could end last and be canonical.

    Campaigns and buyers' requests wait for their own runs, so those stay.
    """
    return evidence.runs.filter(
        replay_of__isnull=False,
        panel__name=panel.name,
        panel__version__lt=panel.version,
        job__pause_cause__in=[Cause.SETUP, Cause.OUTAGE],
        campaign_items=None,
    ).exclude(reason=Reason.BUYER_REQUEST)


def _hurry(run: Run, priority: int) -> None:
    """Whoever joins a campaign's replay waits neither for its turn nor for the end of a pause."""
    with locked(Lock.WORK):
        job = Job.objects.filter(pk=run.pk)
        if job.filter(priority__gt=priority).update(priority=priority):
            Chunk.objects.filter(job=run.pk).update(priority=priority)
            jobs.resume(job)


def _check_not_fishing(evidence: Evidence, reason: str, panel: Panel) -> None:
    programme = Programme.current()
    recent = evidence.events.filter(
        reason=reason,
        panel__digest=panel.digest,
        recorded_at__gt=runs.attempt_window_start(programme),
    )
    if recent.count() >= programme.replays_per_window:
        raise Refused(
            f"This evidence has had its replay under panel {panel.name} for these "
            f"{programme.attempt_window_days} days. Use that result, or ask again later."
        )
