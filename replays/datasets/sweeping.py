"""Scheduled promotion: failures first, then the commonest conversations, then the widest gaps."""

import logging
from collections import Counter
from datetime import datetime, timedelta

from django.db.models import Exists, Max, OuterRef
from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.traces.models import Trace, TraceQuerySet
from replays.agents.playback.promotion import Likeness, Outline
from replays.datasets.coverage import Survey, newest
from replays.datasets.models import Dataset, DatasetVersion
from replays.datasets.promotion import promote

# A conversation that is still going on would be copied without its end.
QUIET = timedelta(minutes=30)
LOOK_BACK = timedelta(days=7)
FAILURES, CONVERSATIONS, GAPS = 200, 10, 10
# How often a conversation or a gap must show, to count as frequent.
FREQUENT = 3

logger = logging.getLogger(__name__)


def sweep_all() -> None:
    recent = Trace.objects.filter(agent=OuterRef("pk"), received_at__gt=timezone.now() - LOOK_BACK)
    for agent in Agent.objects.filter(Exists(recent)).exclude(dataset__is_scheduled=False):
        try:
            sweep(agent)
        except Exception:
            # One agent's odd trace must not keep all the others' datasets from growing.
            logger.exception("The traces of %s could not be promoted", agent.slug)


def sweep(agent: Agent, at: datetime | None = None) -> DatasetVersion | None:
    until = (at or timezone.now()) - QUIET
    settled = agent.traces.filter(is_complete=True, received_at__range=(until - LOOK_BACK, until))
    version = promote(agent, [*_failures(agent, settled), *_typical(agent, settled)])
    Dataset.objects.filter(agent=agent).update(swept_until=until)
    return version


def _failures(agent: Agent, traces: TraceQuerySet) -> list[Trace]:
    """One of each fault comes first, so that a flood of one cannot hide another."""
    faults = agent.trace_findings.standing().filter(trace__in=traces)
    latest = faults.values("layer", "code", "tool", "field").annotate(latest=Max("trace"))
    of_each = traces.filter(pk__in=list(latest.values_list("latest", flat=True)[:FAILURES]))
    return [*of_each.order_by("-pk"), *traces.failing().order_by("-pk")[:FAILURES]]


def _typical(agent: Agent, traces: TraceQuerySet) -> list[Trace]:
    survey, likeness = Survey(), Likeness()
    seen: Counter[Outline] = Counter()
    examples: dict[Outline, str] = {}
    for trace in newest(traces):
        survey.add(trace)
        outline = Outline.of(trace.recording)
        if not (twin := likeness.twin_of(outline)):
            likeness.remember(outline)
            examples[outline] = trace.otel_id
        seen[twin or outline] += 1
    common = [examples[o] for o, count in seen.most_common(CONVERSATIONS) if count >= FREQUENT]
    gaps = [t.example for t in survey.against_dataset(agent) if t.is_gap and t.traces >= FREQUENT]
    wanted = [*common, *gaps[:GAPS]]
    return sorted(traces.filter(otel_id__in=wanted), key=lambda trace: wanted.index(trace.otel_id))
