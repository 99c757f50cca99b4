"""Reading a trace back, and adding to traces by other means than OTLP."""

import json
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, parsers, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from certification.console import submissions
from certification.console.access import TokenView
from certification.console.api import OperatorView
from certification.console.serializers import ProgressSerializer
from certification.traces import sizes, tagged
from evaluations.agents.models import Agent, Scope
from evaluations.errors import Refused
from evaluations.names import slug_for
from evaluations.traces import feedback, gathering, intake, packing
from evaluations.traces.models import Parcel, TraceFinding


class AgentQuery(serializers.Serializer):
    agent = serializers.CharField(
        required=False, help_text="Needed only where neither the token nor the trace settles it."
    )


class TraceFindingSerializer(serializers.ModelSerializer):
    class Meta:
        model = TraceFinding
        fields = ["layer", "code", "step", "tool", "field", "message", "overruled_at"]


class TraceSerializer(serializers.Serializer):
    trace_id = serializers.CharField()
    agent = serializers.CharField()
    span_count = serializers.IntegerField(help_text="Distinct spans with this trace id.")
    conversation = serializers.CharField()
    turns = serializers.ListField(
        child=serializers.CharField(), help_text="The trace ids whose steps these are."
    )
    release = serializers.CharField()
    gaps = serializers.ListField(
        child=serializers.CharField(), help_text="Why it is incomplete, and what to change."
    )
    steps = serializers.ListField(child=serializers.JSONField(), help_text="As in `rejudge show`.")
    sealed = serializers.BooleanField(help_text="Until it is, the fields below are null.")
    revision = serializers.IntegerField(allow_null=True, default=None)
    outcome = serializers.FloatField(allow_null=True, default=None)
    rating = serializers.FloatField(allow_null=True, default=None)
    layers = serializers.JSONField(
        allow_null=True, default=None, help_text="Whether each passed. Null: it does not apply."
    )
    judged = serializers.JSONField(allow_null=True, default=None)
    findings = TraceFindingSerializer(many=True, allow_null=True, default=None)


class FeedbackSerializer(serializers.Serializer):
    outcome = serializers.FloatField(
        required=False, help_text="1 or true: it succeeded. 0: failed."
    )
    rating = serializers.FloatField(required=False, help_text="The user's, from 0 to 1.")
    comment = serializers.CharField(required=False, allow_blank=True)


class TraceFileSerializer(serializers.Serializer):
    file = serializers.FileField(write_only=True)
    trace_ids = serializers.ListField(child=serializers.CharField(), read_only=True)


class TaggedSerializer(serializers.Serializer):
    suite = serializers.CharField()
    release = serializers.CharField(allow_blank=True, default="")


class TracesView(TokenView):
    read_scopes = write_scopes = [Scope.TRACES]

    def valid(self, shape: type[serializers.Serializer], data: Any) -> Any:
        given = shape(data=data)
        given.is_valid(raise_exception=True)
        return given.validated_data

    def holder(self, otel_id: str) -> Agent | None:
        """The agent that the trace is of. A trace that passes through several is in each."""
        agents = self.token.agents()
        if slug := self.valid(AgentQuery, self.request.query_params).get("agent"):
            return get_object_or_404(agents, slug=slug)
        holders = agents.filter(pk__in=Parcel.objects.filter(otel_id=otel_id).values("agent"))
        found = list(holders[:2]) or list(agents[:2])
        if len(found) > 1 and holders.exists():
            raise Refused("More than one agent has spans of this trace. Name one with ?agent=.")
        return found[0] if len(found) == 1 else None


class TraceView(TracesView):
    @extend_schema(parameters=[AgentQuery], responses=TraceSerializer)
    def get(self, request: Request, trace_id: str) -> Response:
        """A trace with every span acknowledged so far, and its findings once it is sealed."""
        otel_id = intake.checked_trace_id(trace_id)
        agent = self.holder(otel_id)
        if not agent or not (assembled := gathering.as_it_stands(agent, otel_id)):
            raise exceptions.NotFound("No span of this trace has arrived, or it has been deleted.")
        group, recording = assembled.group, assembled.recording
        steps = packing.encode([step.placed_document() for step in recording.trajectory.steps])
        facts: dict[str, Any] = {
            "trace_id": otel_id,
            "agent": agent.slug,
            "span_count": assembled.span_counts[otel_id],
            "conversation": group.conversation,
            "turns": group.otel_ids,
            "release": recording.harness.release,
            "gaps": recording.gaps,
            # An agent may pass NaN as an argument, and JSON has no such number.
            "steps": json.loads(steps, parse_constant=str),
            "sealed": all(parcel.trace_id for parcel in group.parcels),
        }
        if facts["sealed"]:
            trace = group.traces[0]
            facts |= {name: getattr(trace, name) for name in _ONCE_SEALED}
            facts["findings"] = trace.findings.order_by("pk")
        return Response(TraceSerializer(facts).data)


_ONCE_SEALED = ("revision", "outcome", "rating", "layers", "judged")


class FeedbackView(TracesView):
    @extend_schema(parameters=[AgentQuery], request=FeedbackSerializer, responses={204: None})
    def post(self, request: Request, trace_id: str) -> Response:
        """Attach an outcome or a user's rating, before or after the spans arrive."""
        otel_id = intake.checked_trace_id(trace_id)
        if not (agent := self.holder(otel_id)):
            raise Refused("No span of this trace has arrived yet. Name its agent with ?agent=.")
        feedback.attach(agent, otel_id, **self.valid(FeedbackSerializer, request.data))
        return Response(status=status.HTTP_204_NO_CONTENT)


class UploadView(TracesView):
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(request=TraceFileSerializer, responses={202: TraceFileSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Add the runs in a file that another tool exported. They are checked within seconds."""
        agent, given = self.agent(), self.valid(TraceFileSerializer, request.data)
        try:
            trace_ids = sizes.take_upload(agent, given["file"])
        except intake.Backlogged as busy:
            raise exceptions.Throttled(sizes.LARGE_WAIT_SECONDS, str(busy)) from busy
        return Response({"trace_ids": trace_ids}, status=status.HTTP_202_ACCEPTED)


class SubmitView(OperatorView):
    serializer_class = TaggedSerializer

    @extend_schema(responses={202: ProgressSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Submit one release's traces, tagged with `rejudge.case_id`, as evidence for a suite."""
        agent, given = self.agent(), self.given().validated_data
        suite = get_object_or_404(tagged.suites_taking_uploads(), name=slug_for(given["suite"]))
        proposal = tagged.propose_tagged(agent, suite, given["release"])
        return self.started(submissions.confirm(proposal).pk)
