"""The oracle's answers on campaigns, drift and judge stability."""

from typing import Any
from uuid import UUID

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response

from certification.drift.serializers import IntervalSerializer
from certification.oracle.api import OracleView
from certification.oracle.serializers import LineageSerializer
from evaluations.events.models import Event
from evaluations.names import slug_for
from evaluations.scoring.models import Suite
from replays.campaigns.models import Campaign, CampaignQuerySet, ItemQuerySet
from replays.stability.measures import AGREEMENT_POINTS
from replays.stability.tallies import judge_records, public_records


def _rate(help_text: str) -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, help_text=help_text)


class FindingSerializer(serializers.Serializer):
    agents = serializers.IntegerField(source="sample.agents")
    drift = IntervalSerializer(source="sample.drift", help_text="The mean, with its 95% interval.")
    threshold = serializers.FloatField(source="sample.threshold")
    objections = serializers.ListField(
        child=serializers.CharField(), help_text="With none, the other replays were deferred."
    )


class CampaignSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    cause = serializers.CharField(source="kind")
    suite = serializers.CharField(source="suite.name")
    panel = serializers.CharField(source="panel.name")
    panel_hash = serializers.CharField(source="panel.digest")
    note = serializers.CharField()
    state = serializers.CharField(source="status")
    started_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(allow_null=True)
    evaluations = serializers.IntegerField(source="progress.total")
    replayed = serializers.IntegerField(source="progress.done")
    skipped = serializers.IntegerField(source="progress.skipped")
    sample = FindingSerializer(source="finding", allow_null=True)
    url = serializers.CharField(source="get_absolute_url")


class CampaignScoreSerializer(serializers.Serializer):
    composite = serializers.FloatField(allow_null=True)
    lineage = LineageSerializer(source="*")


class CampaignReplaySerializer(serializers.Serializer):
    agent = serializers.CharField(source="event.agent.slug")
    before = CampaignScoreSerializer(source="event")
    after = CampaignScoreSerializer(source="result", allow_null=True)
    delta = serializers.FloatField(allow_null=True)
    in_sample = serializers.BooleanField()
    skipped_because = serializers.CharField()


class JudgeRecordSerializer(serializers.Serializer):
    judge = serializers.CharField(source="judge.name")
    judge_hash = serializers.CharField(source="judge.digest")
    model = serializers.CharField(source="judge.spec.model")
    retires_on = serializers.DateField(source="judge.profile.retires_on", allow_null=True)
    judgments = serializers.IntegerField(source="counts.asked")
    bias = _rate("Points above its panel's score, on average.")
    agreement = _rate(f"The share of cases within {AGREEMENT_POINTS} points of its panel.")
    share_trimmed = _rate("The share of its scores that the trimmed mean dropped.")
    failure_rate = _rate("The share of cases on which it gave no valid verdict.")
    repeat_difference = _rate("Points between two of its scores of one answer, on average.")
    delta_share = _rate("Its part of a replay's delta, in points. Over many replays, the mean.")


class StabilitySerializer(serializers.Serializer):
    view = serializers.CharField()
    judges = JudgeRecordSerializer(many=True)


class StabilityQuery(serializers.Serializer):
    suite = serializers.CharField(required=False, allow_blank=True, help_text="Default: all.")


class _Pages(PageNumberPagination):
    page_size = 20


class CampaignsView(OracleView, generics.ListAPIView):
    """Announced campaigns, newest first."""

    serializer_class = CampaignSerializer
    pagination_class = _Pages

    def get_queryset(self) -> CampaignQuerySet:
        return Campaign.objects.public().with_lineage()


class CampaignReplaysView(OracleView, generics.ListAPIView):
    """Each evaluation in a campaign, with its score before and after."""

    serializer_class = CampaignReplaySerializer
    pagination_class = _Pages

    def get_queryset(self) -> ItemQuerySet:
        campaign = get_object_or_404(Campaign, pk=self.kwargs["pk"], suite__certifying=True)
        return campaign.items.with_lineage().order_by("pk")


class StabilityView(OracleView):
    @extend_schema(parameters=[StabilityQuery], responses=StabilitySerializer)
    def get(self, request: Request) -> Response:
        """How each judge has behaved, over every public event."""
        name = self.query(StabilityQuery).get("suite")
        suite = get_object_or_404(Suite, name=slug_for(name), certifying=True) if name else None
        return _stability("judge_stability", public_records(suite))


class EventJudgesView(OracleView):
    @extend_schema(responses=StabilitySerializer)
    def get(self, request: Request, pk: UUID) -> Response:
        """How each judge behaved in one event, with its share of a replay's delta."""
        event = get_object_or_404(Event.objects.public(), pk=pk)
        return _stability("event_judges", judge_records(event.tallies.all()))


def _stability(view: str, records: Any) -> Response:
    return Response(StabilitySerializer({"view": view, "judges": records}).data)
