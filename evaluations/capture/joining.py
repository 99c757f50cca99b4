"""Joining an agent's spans to the answers that it gave, so that its inner calls count too."""

from datetime import timedelta

from django.db.models import Max, Q
from django.utils import timezone

from evaluations.agents.models import Token
from evaluations.capture.models import Capture
from evaluations.evidence.trajectory import Kind, Recording, Trajectory

# OpenTelemetry SDKs send a batch every five seconds by default.
QUIET = timedelta(seconds=7)
LONGEST_WAIT = timedelta(minutes=1)


def awaits_spans(capture: Capture) -> bool:
    """Only an agent that holds a token for traces is waited for."""
    agent, now = capture.agent, timezone.now()
    for_it = Q(agent=agent) | Q(agent=None)
    tokens = Token.objects.filter(for_it, operator=agent.operator, revoked_at=None)
    answered = capture.cases.aggregate(last=Max("answered_at"))["last"]
    if not any(token.allows("traces") for token in tokens) or now > answered + LONGEST_WAIT:
        return False
    parcels = agent.parcels.filter(otel_id__in=capture.cases.values("trace_id"))
    return now < answered + QUIET or parcels.filter(received_at__gt=now - QUIET).exists()


def joined(reply: Trajectory, traced: Recording | None) -> Trajectory:
    """The traced calls and retrievals, then the reply as Rejudge itself received it."""
    if traced is None or not reply.steps:
        return reply
    in_the_reply = [(call.name, call.arguments) for call in reply.tool_calls]
    inner = (
        step
        for step in traced.trajectory.steps
        if step.kind in (Kind.TOOL_CALL, Kind.RETRIEVAL)
        and (step.name, step.arguments) not in in_the_reply
    )
    return Trajectory((*inner, *reply.steps))
