"""Outcomes and users' ratings, attached to a trace whenever they become known."""

from collections.abc import Sequence

from django.db import transaction

from evaluations.agents.models import Agent
from evaluations.errors import Refused, plain_text
from evaluations.traces.intake import checked_trace_id
from evaluations.traces.models import Feedback, Trace, Tracing

MAX_FOR_ONE_TRACE = 100


def attach(
    agent: Agent,
    trace_id: str,
    *,
    outcome: float | None = None,
    rating: float | None = None,
    comment: str = "",
) -> Feedback:
    """The trace need not have arrived yet. The latest outcome, and the latest rating, stand."""
    otel_id, comment = checked_trace_id(trace_id), plain_text(comment, "A comment")
    given = {"outcome": outcome, "rating": rating}
    numbers = {name: value for name, value in given.items() if value is not None}
    if not numbers and not comment:
        raise Refused("Give an outcome, a rating or a comment.")
    if not all(0 <= number <= 1 for number in numbers.values()):
        raise Refused("An outcome or a rating runs from 0 (bad) to 1 (good).")
    comment = Tracing.of(agent).scrubber().text(comment)
    with transaction.atomic():
        Tracing.lock(agent.pk)
        if Feedback.objects.filter(agent=agent, otel_id=otel_id).count() >= MAX_FOR_ONE_TRACE:
            raise Refused(f"A trace takes at most {MAX_FOR_ONE_TRACE} pieces of feedback.")
        if numbers:
            agent.traces.holding(otel_id).update(**numbers)
        return Feedback.objects.create(agent=agent, otel_id=otel_id, comment=comment, **numbers)


def apply(agent_id: int, traces: Sequence[tuple[Trace, Sequence[str]]]) -> None:
    """Put what was attached to any of its turns on each unsaved trace. Needs the agent's lock."""
    homes = {otel_id: trace for trace, otel_ids in traces for otel_id in otel_ids}
    for given in Feedback.objects.filter(agent=agent_id, otel_id__in=homes).order_by("pk"):
        for name in ("outcome", "rating"):
            if (number := getattr(given, name)) is not None:
                setattr(homes[given.otel_id], name, number)
