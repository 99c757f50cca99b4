"""Showing a sample of traces to a panel, as a job on the same chunks and budgets as any other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.events.estimates import estimate
from evaluations.events.judging import seat
from evaluations.evidence.cases import Case
from evaluations.evidence.models import Transcript
from evaluations.evidence.trajectory import Kind
from evaluations.ledger import canonical
from evaluations.scoring.layers.rubric import JUDGED
from evaluations.scoring.models import Panel, SuiteCase
from evaluations.traces.models import Opinion, Sample, Trace, Tracing
from evaluations.work import jobs
from evaluations.work.calls import Call, Cause, Context, Usage
from evaluations.work.models import Chunk, Job, Lane
lazy from evaluations.scoring import client
lazy from evaluations.scoring.layers import LAYERS, Rules, judged_rubric, with_judgments

# A conversation that is still going would be judged, and paid for, again at every turn.
QUIET_BEFORE_JUDGING = timedelta(minutes=5)
TRACES_A_JOB = 500


def instrument(rules: Rules, panel: Panel) -> str:
    """Judges' scores are compared only where this is the same."""
    return canonical.digest([judged_rubric(rules).document(), panel.digest])


def open_jobs(agent: Agent) -> QuerySet[Job]:
    states = [Job.State.RUNNING, Job.State.PAUSED]
    return Job.objects.filter(trace_sample__agent=agent, state__in=states)


def start_judging(at: datetime | None = None) -> list[Job]:
    """A job for each agent with sampled traces and no job yet, so a paused one piles up no more."""
    quiet_since = (at or timezone.now()) - QUIET_BEFORE_JUDGING
    started = []
    for tracing in Tracing.objects.filter(judged_percent__gt=0).select_related("agent__operator"):
        agent, panel = tracing.agent, tracing.panel
        if panel is None or (agent.operator and agent.operator.hindrance):
            continue
        if open_jobs(agent).exists():
            # Nobody is waiting to ask again once a judge's key has been mended.
            jobs.resume(open_jobs(agent).filter(pause_cause=Cause.SETUP, paused_at__lt=quiet_since))
            continue
        due = agent.traces.filter(awaits_judges=True, received_at__lte=quiet_since)
        if job := _start(tracing, panel, due.order_by("-pk")[:TRACES_A_JOB]):
            started.append(job)
    return started


def call_off(agent: Agent) -> None:
    """Stop sending this agent's traces to judges. Needs `Lock.WORK` and the agent's lock."""
    stopped = jobs.replace(open_jobs(agent))
    agent.traces.filter(awaits_judges=True).update(awaits_judges=False)
    agent.traces.filter(sample__in=stopped).update(sample=None)


def _start(tracing: Tracing, panel: Panel, due: QuerySet[Trace]) -> Job | None:
    rubric, revisions = judged_rubric(tracing.rules), {}
    plan: dict[Lane, list[tuple[Any, Usage]]] = defaultdict(list)
    for trace in due.select_related("assembly").iterator(10):
        revisions[trace.pk] = trace.revision
        try:
            planned = estimate([_transcript(trace)], rubric, panel)
        except Refused:
            continue  # too long for a judge, and never cut to fit: it ends with no score
        for judge, calls in planned.calls.items():
            plan[judge.profile.lane] += [([judge.pk, trace.pk], most) for _, most in calls]
    if not revisions:
        return None
    with transaction.atomic():
        now = Tracing.lock(tracing.pk)
        if not now.judged_percent or now.panel != panel or open_jobs(tracing.agent).exists():
            return None
        job = Job.objects.create(
            kind=TraceJudging.kind, payer=tracing.agent.operator, priority=Job.Priority.BACKGROUND
        )
        sample = Sample.objects.create(
            job=job, agent=tracing.agent, panel=panel, rules_version=tracing.rules_version
        )
        waiting = Trace.objects.filter(pk__in=revisions, awaits_judges=True)
        same = [pk for pk, at in waiting.values_list("pk", "revision") if at == revisions[pk]]
        Trace.objects.filter(pk__in=same).update(awaits_judges=False, sample=sample)
        jobs.enqueue(job, plan)
    return job


def _exhibit(trace: Trace) -> client.Exhibit:
    trajectory = trace.recording.trajectory
    asked = next((step.text for step in trajectory.steps if step.kind is Kind.USER), "")
    return client.Exhibit(Case(trace.otel_id, asked), trajectory)


def _transcript(trace: Trace) -> Transcript:
    """Never saved: it is the shape that a cost is estimated from."""
    exhibit, case = _exhibit(trace), SuiteCase(key=trace.otel_id)
    transcript = Transcript(case=case, is_silent=exhibit.trajectory.is_silent)
    case.case, transcript.trajectory = exhibit.case, exhibit.trajectory
    return transcript


@dataclass(frozen=True, slots=True)
class _Judged:
    judge_id: int
    trace_id: int
    answer: client.Answer


class TraceJudging:
    """Items are a judge's and a trace's row ids. A trace that is revised leaves its sample."""

    kind = "trace judging"

    def calls(self, job: Job, chunks: Sequence[Chunk]) -> list[list[Call]]:
        sample = Sample.objects.select_related("panel", "rules_version").get(job=job)
        rubric = judged_rubric(sample.rules)
        seats = {judge.pk: seat(judge, rubric) for judge in sample.panel.seated}
        wanted = {trace_id for chunk in chunks for _, trace_id in chunk.items}
        traces = sample.traces.with_recordings().filter(pk__in=wanted)
        exhibits = {trace.pk: _exhibit(trace) for trace in traces}

        async def judge_trace(judge_id: int, trace_id: int, context: Context) -> _Judged | None:
            if trace_id not in exhibits:
                return None
            answer = await seats[judge_id].judge(exhibits[trace_id], context)
            return _Judged(judge_id, trace_id, answer)

        return [[partial(judge_trace, *item) for item in chunk.items] for chunk in chunks]

    def save(self, job: Job, results: Sequence[_Judged | None]) -> None:
        sample = Sample.objects.get(job=job)
        Tracing.lock(sample.agent_id)
        still_in = set(sample.traces.values_list("pk", flat=True))
        Opinion.objects.bulk_create(
            Opinion(
                trace_id=result.trace_id,
                judge_id=result.judge_id,
                status=result.answer.reply.status,
                scores=result.answer.reply.scores,
                reasoning=client.printable(result.answer.reply.reasoning, 10_000),
            )
            for result in results
            if result and result.trace_id in still_in
        )

    def finish(self, job: Job) -> None:
        sample = Sample.objects.select_related("panel", "rules_version").get(job=job)
        traces = sample.traces.with_recordings().defer("assembly__recording")
        judged, under = [], instrument(sample.rules, sample.panel)
        for trace in traces.prefetch_related("opinions"):
            given = [{"status": o.status, "scores": o.scores} for o in trace.opinions.all()]
            results = with_judgments(trace.scored, given, sample.panel.spec).dimensions
            shares = {layer: results[f"{layer}{JUDGED}"].score for layer in LAYERS}
            trace.judged = {layer: 100 * at for layer, at in shares.items() if at is not None}
            trace.judged_under = under
            judged.append(trace)
        with transaction.atomic():
            Tracing.lock(sample.agent_id)
            if jobs.mark_finished(job):
                sample.traces.bulk_update(judged, ["judged", "judged_under"], batch_size=100)
