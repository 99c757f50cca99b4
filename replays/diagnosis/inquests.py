"""Asking a judge for a trace's root cause, as a job on the same chunks and budgets as any other."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from evaluations.errors import Refused
from evaluations.events.estimates import OVERHEAD_TOKENS, usage_of
from evaluations.events.runs import check_may_spend
from evaluations.evidence.trajectory import Recording
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring import client
from evaluations.scoring.models import Judge
from evaluations.traces.configuring import panels_on_offer
from evaluations.traces.models import Trace, Tracing
from evaluations.work import jobs
from evaluations.work.calls import Call, Cause, Context, Usage
from evaluations.work.models import Job
from replays.diagnosis.causes import briefs, passes
from replays.diagnosis.causes.judges import asker
from replays.diagnosis.context import diagnose_trace, has_failed
from replays.diagnosis.models import Inquest

# The instructions and the hypotheses that go with each piece of the run.
_BRIEF_BYTES = 12_000
_ASKS = 2


@dataclass(slots=True)
class Allowance:
    """All that the passes may send. It is reserved from the budget, and they stop at it."""

    calls: int
    # No token is shorter than a byte.
    size: int

    @classmethod
    def for_run(cls, recording: Recording) -> Allowance:
        pieces = briefs.pieces(recording, passes.PIECE_SIZE)
        if len(pieces) > passes.MAX_PIECES:
            raise Refused("This trace is too long for a judge to go through.")
        readings = 1 + passes.TEST_ROUNDS
        calls = _ASKS * (readings * len(pieces) + 1)
        run = sum(len(briefs.fenced(piece).encode()) for piece in pieces)
        return cls(calls, _ASKS * readings * run + calls * _BRIEF_BYTES)

    def most(self, judge: Judge) -> Usage:
        replies = self.calls * judge.spec.sampling.get("max_tokens", 0)
        return usage_of(judge, self.size + self.calls * OVERHEAD_TOKENS, replies)

    def take(self, text: str) -> None:
        self.calls, self.size = self.calls - 1, self.size - len(text.encode())
        if min(self.calls, self.size) < 0:
            raise passes.NoReview("The passes needed more than was set aside for them.")


def judges_on_offer() -> QuerySet[Judge]:
    seated = {j.pk for panel in panels_on_offer() for j in panel.seated if not j.is_imported}
    return Judge.objects.filter(pk__in=seated).order_by("name")


def latest_inquest(trace: Trace) -> Inquest | None:
    """One on an earlier revision points at steps that may since have moved."""
    current = trace.inquests.filter(revision=trace.revision)
    return current.select_related("job", "judge").order_by("-pk").first()


def ask_judge(trace: Trace, judge: Judge) -> Inquest:
    """Asking again while one is under way, or once it has answered, spends nothing more."""
    operator = trace.agent.operator
    if operator:
        check_may_spend(operator)
    if not judges_on_offer().filter(pk=judge.pk).exists():
        raise Refused(f"Judge {judge.name} sits on no panel that you may use.")
    if not has_failed(trace):
        raise Refused("This trace did not fail, so it has no cause to find.")
    most = Allowance.for_run(trace.recording).most(judge)
    with locked(Lock.WORK):
        Tracing.lock(trace.agent_id)
        if not Trace.objects.filter(pk=trace.pk, revision=trace.revision).exists():
            raise Refused("This trace has just changed. Look at it once more.")
        inquest = latest_inquest(trace)
        if inquest and inquest.judge == judge and inquest.job.is_open:
            jobs.resume(Job.objects.filter(pk=inquest.pk).exclude(pause_cause=Cause.STAFF))
        elif not (inquest and inquest.judge == judge and (inquest.review or {}).get("causes")):
            jobs.replace(Job.objects.filter(inquest__trace=trace, state=Job.State.PAUSED))
            job = Job.objects.create(kind=Inquest.JOB_KIND, payer=operator)
            inquest = trace.inquests.create(job=job, revision=trace.revision, judge=judge)
            jobs.enqueue(job, {judge.profile.lane: [(trace.pk, most)]})
    jobs.wake_workers()
    return inquest


def call_for(job: Job) -> Call:
    """It gives what to store, or None if the trace has been deleted or revised meanwhile."""
    inquest = Inquest.objects.select_related("trace__assembly", "judge").filter(job=job).first()
    if inquest is None or inquest.revision != inquest.trace.revision:
        return _nothing
    recording, found = inquest.trace.recording, diagnose_trace(inquest.trace).causes
    name, spec, profile = inquest.judge.name, inquest.judge.spec, inquest.judge.profile
    access = client.Access(profile.api_key_env, profile.timeout, profile.prices)
    spacing = max(lane.spacing for lane in profile.lane.chain).total_seconds()

    async def hold(context: Context) -> dict[str, Any]:
        ask, allowance = asker(name, spec, access, context), Allowance.for_run(recording)

        async def within_limits(instructions: str, material: str) -> str:
            allowance.take(instructions + material)
            await context.wait(spacing)
            return await ask(instructions, material)

        try:
            review = await passes.review(recording, found, within_limits, name)
        except passes.NoReview as reason:
            return {"trouble": client.printable(str(reason), 500)}
        return {
            "causes": [cause.document() for cause in review.causes],
            "overturned": [each.document() for each in review.overturned],
            "discarded": review.discarded,
        }

    return hold


async def _nothing(context: Context) -> None:
    return None
