"""Submitting evidence and starting runs, under the rules that stop fishing for a lucky draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Expression, Func, IntegerField, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from evaluations.agents.models import Agent, AgentVersion, Operator
from evaluations.agents.versions import Declaration, declare_version
from evaluations.capture.models import Capture
from evaluations.errors import Refused
from evaluations.events.estimates import Estimate, estimate
from evaluations.events.judging import Judging
from evaluations.events.models import Event, Judgment, Run, Standing
from evaluations.evidence.intake import Draft, draft_evidence
from evaluations.evidence.models import Evidence
from evaluations.evidence.trajectory import Recording
from evaluations.ledger.locks import Lock, locked
from evaluations.programme.models import Programme
from evaluations.scoring import definitions
from evaluations.scoring.models import Judge, Panel, Suite
from evaluations.scoring.replies import Status
from evaluations.work import jobs
from evaluations.work.calls import Cause
from evaluations.work.models import Job

_AS_BEFORE = Declaration()


@dataclass(frozen=True, slots=True)
class Submission:
    """Evidence that fits its suite and its panel, with its cost. Nothing of it is stored yet."""

    draft: Draft
    panel: Panel
    estimate: Estimate


def prepare_submission(
    suite: Suite, recordings: Sequence[Recording], panel: Panel | None = None
) -> Submission:
    version = suite.adoption().version
    draft = draft_evidence(version, recordings)
    panel = panel or adopted_panel(suite)
    return Submission(draft, panel, estimate(draft.transcripts, version.rubric.spec, panel))


def submit(
    agent: Agent,
    submission: Submission,
    *,
    declaration: Declaration = _AS_BEFORE,
    provenance: str = Evidence.Provenance.UPLOADED,
    payer: Operator | None = None,
    requested_by: User | None = None,
) -> Run:
    """The run for this evidence: a new one, or the one that it already has.

    With a `payer`, this is that operator's own submission, and the limits on operators apply.
    """
    with locked(Lock.LOG):
        known = known_evidence(agent, submission.draft, provenance)
        # Sent again with no word about the version, it claims to be nothing that it was not.
        if known and declaration == _AS_BEFORE:
            version = known.agent_version
        else:
            version = declare_version(agent, declaration)
        if payer and not known:
            check_may_submit(payer, agent, submission.draft.suite_version.suite, provenance)
        return admit(version, submission, provenance, payer=payer, requested_by=requested_by)


def admit(
    version: AgentVersion,
    submission: Submission,
    provenance: str,
    *,
    payer: Operator | None,
    requested_by: User | None,
) -> Run:
    """As `submit`, for a caller that holds the LOG lock and has applied the limits."""
    draft, panel = submission.draft, submission.panel
    suite = draft.suite_version.suite
    known = known_evidence(version.agent, draft, provenance)
    if known and known.agent_version != version:
        raise Refused(
            f"This is the evidence of version {known.agent_version}, and {version.agent} is now at "
            f"version {version}. A new version needs new evidence."
        )
    if known and (run := _existing_run(known, panel)):
        return run
    # The first panel used is adopted, unless it got stuck before it had judged anything.
    if suite.adoption().panel is None or (known and not suite.events.exists()):
        definitions.adopt_panel(suite, panel)
    evidence = known or draft.store(version, provenance)
    return start_run(evidence, panel, submission.estimate, payer=payer, requested_by=requested_by)


def known_evidence(agent: Agent, draft: Draft, provenance: str) -> Evidence | None:
    # Capture may confirm what was self-reported, but an upload adds nothing to a capture.
    return agent.evidence.filter(
        suite_version=draft.suite_version,
        digest=draft.digest,
        provenance__in=[provenance, Evidence.Provenance.CAPTURED],
    ).last()


def adopted_panel(suite: Suite) -> Panel:
    adoption = suite.adoption()
    if adoption.panel:
        return adoption.panel
    if adoption.version.rubric.spec.judged:
        raise Refused(
            f"Suite {suite} has no adopted panel yet, so staff must name one: in admin, or with "
            "--panel. The first that is used is adopted."
        )
    return definitions.empty_panel()


def attempt_window_start(programme: Programme) -> datetime:
    return timezone.now() - timedelta(days=programme.attempt_window_days)


def check_may_spend(operator: Operator) -> None:
    if operator.hindrance:
        raise Refused(operator.hindrance)


def check_may_submit(
    operator: Operator | None, agent: Agent, suite: Suite, provenance: str
) -> None:
    if operator:
        check_may_spend(operator)
    if provenance == Evidence.Provenance.UPLOADED and not suite.allows_uploads:
        raise Refused(f"Suite {suite} takes no uploads. Give an endpoint to be called instead.")
    if attempts_left(agent, suite) == 0:
        programme = Programme.current()
        raise Refused(
            f"{agent} has had its {programme.submissions_per_window} submissions to {suite} in "
            f"{programme.attempt_window_days} days. Practice suites have no such limit."
        )


def attempts_left(agent: Agent, suite: Suite) -> int | None:
    """None where there is no limit."""
    if not suite.certifying:
        return None
    programme = Programme.current()
    made = count_attempts(agent, suite, since=attempt_window_start(programme))
    return max(0, programme.submissions_per_window - made)


def count_attempts(
    agent: Agent, suite: Suite, *, since: datetime | None = None, at: datetime | None = None
) -> int:
    made = attempts_made(agent.pk, suite.pk, since=since, at=at)
    return int(Agent.objects.values_list(made, flat=True).get(pk=agent.pk))


def attempts_made(
    agent: int | OuterRef,
    suite: int | OuterRef,
    *,
    since: datetime | None = None,
    at: datetime | None = None,
) -> Expression:
    """A capture counts from its start, whatever comes of it: the agent has seen the cases."""
    within = Q(agent=agent, suite_version__suite=suite)
    within &= Q(submitted_at__gt=since) if since else Q()
    within &= Q(submitted_at__lte=at) if at else Q()
    uploads = Evidence.objects.filter(within, capture=None)
    uploads = uploads.exclude(provenance=Evidence.Provenance.IMPORTED)
    return _count(uploads) + _count(Capture.objects.filter(within))


def _count(rows: QuerySet[Any]) -> Subquery:
    return Subquery(rows.order_by().values(count=Func("agent", function="COUNT")), IntegerField())


def start_run(
    evidence: Evidence,
    panel: Panel,
    planned: Estimate,
    *,
    payer: Operator | None,
    priority: int = Job.Priority.WAITED_FOR,
    standing: str = Standing.OFFICIAL,
    **purpose: Any,
) -> Run:
    """Queue the judging. The caller holds the LOG lock, and afterwards wakes or is a worker."""
    kept = _kept_from_replaced_run(evidence, panel, standing, purpose.get("replay_of"))
    job = Job.objects.create(kind=Judging.kind, payer=payer, priority=priority)
    plan = {
        judge.profile.lane: [
            ([judge.pk, case], most) for case, most in calls if (judge, case) not in kept
        ]
        for judge, calls in planned.calls.items()
    }
    jobs.enqueue(job, plan)
    run = Run.objects.create(
        job=job,
        evidence=evidence,
        panel=panel,
        standing=standing,
        estimated_cost=planned.likely.cost,
        estimated_unpriced_tokens=planned.likely.unpriced_tokens,
        **purpose,
    )
    for (judge, _), judgment in kept.items():
        judgment.pk, judgment.run, judgment.judge = None, run, judge
    Judgment.objects.bulk_create(kept.values())
    return run


def _kept_from_replaced_run(
    evidence: Evidence, panel: Panel, standing: str, replay_of: Event | None
) -> dict[tuple[Judge, str], Judgment]:
    """Mending one judge must not have the others asked again for verdicts that they gave."""
    last = evidence.runs.filter(standing=standing, replay_of=replay_of).order_by("pk").last()
    if last is None or last.job.state != Job.State.REPLACED:
        return {}
    seats = {judge.digest: judge for judge in panel.seated}
    given = last.judgments.filter(status=Status.OK, judge__digest__in=seats)
    return {(seats[j.judge.digest], j.case.key): j for j in given.select_related("judge", "case")}


def picked_up(run: Run) -> Run:
    """Asking again for a paused run tries it again, unless staff paused it."""
    jobs.resume(Job.objects.filter(pk=run.pk).exclude(pause_cause=Cause.STAFF))
    return run


def replace_stuck(runs: QuerySet[Run]) -> None:
    """Retire paused runs in favour of another panel. None of them has shown a score."""
    jobs.replace(Job.objects.filter(pk__in=runs.values("pk"), state=Job.State.PAUSED))


def _existing_run(evidence: Evidence, panel: Panel) -> Run | None:
    originals = evidence.runs.filter(replay_of=None).exclude(job__state=Job.State.REPLACED)
    run = originals.select_related("job", "panel").get()
    if run.panel.digest == panel.digest and (run.panel == panel or not _is_paused(run)):
        return picked_up(run)
    if _is_paused(run):
        # A judge with a wrong model id can only be mended by a new panel.
        replace_stuck(originals)
        if not originals.exists():
            return None
    if run.job.is_open:
        raise Refused(f"This evidence is being judged by panel {run.panel}. Let that run end.")
    raise Refused(
        f"This evidence was already judged by panel {run.panel}. To have other judges score it, "
        f"use `rejudge replay {run.event.pk} --panel {panel.name} --reason judge_update`."
    )


def _is_paused(run: Run) -> bool:
    return run.job.state == Job.State.PAUSED
