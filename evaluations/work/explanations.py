"""Why a job is where it is, and what would move it on."""

from collections.abc import Iterator

from django.db.models import Count, Min, Sum

from evaluations.work.calls import Cause
from evaluations.work.models import Chunk, Job, Lane

_NEXT = {
    Cause.OUTAGE: "It tries again by itself every few minutes. Resume it to try now.",
    Cause.BUDGET: "Raise the budget, or wait for next month. It then carries on by itself.",
    Cause.SETUP: "It waits until you mend the cause and resume it. No verdict is asked for twice.",
    Cause.STAFF: "It waits until staff resume it.",
}


def explain(job: Job) -> Iterator[str]:
    if job.state == Job.State.REPLACED:
        yield "It was stuck, and a run under another panel took its place."
    elif job.state == Job.State.FINISHED:
        yield "It has finished."
    elif job.state == Job.State.PAUSED:
        yield job.pause_message
        yield _NEXT[Cause(job.pause_cause)]
    elif job.chunks.filter(lease__isnull=False).exists():
        yield "A worker is making its calls."
    elif Chunk.objects.leased().exists():
        yield "It is waiting its turn, behind other work or a judge's limits."
    else:
        yield "No call is in flight. If that lasts, check the limits below and that a worker runs."
    left = dict(job.chunks.values_list("lane").annotate(calls=Sum("size")))
    for lane in Lane.objects.filter(pk__in=left).select_related("parent").order_by("name"):
        yield f"{lane}: {left[lane.pk]:,} calls to go ({_limits(lane)})."
    if lost := job.lapses.aggregate(calls=Sum("calls"))["calls"]:
        yield (
            f"A worker stopped with {lost:,} calls in flight. What they cost is not known, so the "
            "amount spent includes the most that they could have."
        )
    if hasattr(job, "run"):
        failed = job.run.judgments.exclude(status="ok").order_by("judge__name", "status")
        kinds = failed.values_list("judge__name", "status").annotate(Count("pk"), Min("detail"))
        for judge, status, count, example in kinds:
            cases = f"{count:,} case{'s' * (count > 1)}"
            yield f"Judge {judge} gave no verdict on {cases}: {status.replace('_', ' ')}. {example}"


def _limits(lane: Lane) -> str:
    at_once = [link.concurrency for link in lane.chain if link.concurrency]
    a_minute = [link.per_minute for link in lane.chain if link.per_minute]
    limits = ((at_once, "at once"), (a_minute, "a minute"))
    return ", ".join(f"{min(most):,} {per}" for most, per in limits if most) or "no limit"
