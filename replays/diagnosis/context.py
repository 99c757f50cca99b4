"""Diagnosing a stored trace, beside what the agent's other traces show of a sound run."""

from dataclasses import dataclass

from django.db.models import Min

from evaluations.evidence.trajectory import Kind
from evaluations.scoring.layers.drift import Shapes
from evaluations.traces.models import Trace, TraceQuerySet, Tracing, fails
from evaluations.traces.trends import DIMENSIONS
from replays.diagnosis.causes import Cause, diagnose

MAX_PASSING, MAX_SOUND = 3, 10
# Other traces are read on every view of a diagnosis, so the very largest are passed over.
MAX_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class Diagnosed:
    causes: list[Cause]
    # Runs of the same case that did not fail.
    passing: list[Trace]
    # A run of the release before, whose harness this one's was compared with.
    earlier: Trace | None


def has_failed(trace: Trace) -> bool:
    return trace.failures.exists() or Trace.objects.failing().filter(pk=trace.pk).exists()


def diagnose_trace(trace: Trace) -> Diagnosed:
    others = trace.agent.traces.filter(is_complete=True, size__lte=MAX_BYTES).exclude(pk=trace.pk)
    others = others.order_by("-started_at", "-pk")
    sound = others.filter(failures=None)
    for dimension in (*DIMENSIONS, "rating"):
        sound = sound.exclude(fails(dimension))
    # Trace ids never pair, so a run that names no case goes by what was asked.
    same = sound.filter(case=trace.case) if trace.case else sound.filter(opening=trace.opening)
    passing = _loaded(same, MAX_PASSING) if trace.case or trace.opening else []
    if not trace.case:
        # An opening such as "Hi" is shared by runs that then go on to ask for anything.
        passing = [other for other in passing if _asked(other) == _asked(trace)]
    earlier = _of_the_release_before(trace, others)
    causes = diagnose(
        trace.recording,
        Tracing.of(trace.agent).rules,
        [other.recording for other in passing],
        earlier.recording.harness if earlier else None,
        Shapes.seen_in(other.recording for other in [*passing, *_loaded(sound, MAX_SOUND)]),
    )
    return Diagnosed(causes, passing, earlier)


def _asked(trace: Trace) -> list[str]:
    return [step.text for step in trace.recording.trajectory.steps if step.kind is Kind.USER]


def _of_the_release_before(trace: Trace, others: TraceQuerySet) -> Trace | None:
    ours = trace.agent.traces.filter(release=trace.release)
    before = others.filter(started_at__lt=ours.aggregate(since=Min("started_at"))["since"])
    return next(iter(_loaded(before, 1)), None)


def _loaded(traces: TraceQuerySet, most: int) -> list[Trace]:
    return list(traces.with_recordings().defer("assembly__scored")[:most])
