from typing import Any

from django.shortcuts import get_object_or_404
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, permissions, serializers, views
from rest_framework.request import Request
from rest_framework.response import Response

from certification.commitments import receipts
from certification.commitments.models import Commitment
from certification.commitments.news import Series
from certification.oracle.serializers import EventSerializer
from certification.site.limits import client_address
from evaluations.events.models import Event


class NewCommitmentSerializer(serializers.Serializer):
    event = serializers.UUIDField()
    reference = serializers.CharField(max_length=200, required=False, allow_blank=True)
    email = serializers.EmailField(max_length=254, required=False, allow_blank=True)


class CommitmentNewsSerializer(serializers.Serializer):
    text = serializers.CharField()
    url = serializers.CharField()


class CommitmentSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="commitment.pk")
    token = serializers.CharField(source="commitment.token", help_text="Keep it private.")
    url = serializers.CharField(source="commitment.private_url")
    reference = serializers.CharField(source="commitment.reference")
    committed_at = serializers.DateTimeField(source="commitment.committed_at")
    was_canonical = serializers.BooleanField(source="commitment.was_canonical")
    certificate = serializers.UUIDField(source="commitment.certificate_id", allow_null=True)
    receipt = serializers.CharField(source="commitment.receipt", help_text="A signed note.")
    event = EventSerializer(help_text="The pinned verdict. It governs the deal.")
    replays = EventSerializer(many=True, help_text="Later verdicts on the same evidence.")
    news = CommitmentNewsSerializer(many=True, help_text="Downgrades, revocations and expiries.")


def describe(commitment: Commitment) -> Any:
    events = Event.objects.public().with_lineage().with_judges().order_by("leaf_id")
    event = commitment.event = events.get(pk=commitment.event_id)
    parts = {
        "commitment": commitment,
        "event": event,
        "replays": events.filter(evidence=event.evidence_id, leaf__gt=event.leaf_id),
        "news": Series(event).news_for(commitment),
    }
    return CommitmentSerializer(parts).data


@method_decorator(never_cache, "dispatch")
class OpenView(views.APIView):
    authentication_classes: Any = []
    permission_classes = [permissions.AllowAny]
    parser_classes = [parsers.JSONParser, parsers.FormParser]


class CommitmentsView(OpenView):
    @extend_schema(request=NewCommitmentSerializer, responses={201: CommitmentSerializer})
    def post(self, request: Request) -> Response:
        """Record that a deal relies on an event, and get a private, signed receipt."""
        given = NewCommitmentSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        terms = dict(given.validated_data)
        event = get_object_or_404(Event.objects.public().with_lineage(), pk=terms.pop("event"))
        commitment = receipts.commit(event, client=client_address(request), **terms)
        return Response(describe(commitment), status=201)


class CommitmentView(OpenView):
    @extend_schema(responses=CommitmentSerializer)
    def get(self, request: Request, token: str) -> Response:
        """A commitment, with the replays and the bad news since."""
        return Response(describe(get_object_or_404(Commitment, token=token)))
