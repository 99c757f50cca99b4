"""The oracle: the public, read-only API."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, permissions, serializers, views
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response

from certification.oracle.scores import find_score, read_moment
from certification.oracle.serializers import EventSerializer, ScoreSerializer
from evaluations.agents.models import Agent
from evaluations.events.models import Event, EventQuerySet
from evaluations.names import slug_for


class SuiteQuery(serializers.Serializer):
    suite = serializers.CharField(
        required=False, allow_blank=True, help_text="May be left out where the agent has only one."
    )


class ScoreQuery(SuiteQuery):
    as_of = serializers.CharField(
        required=False, allow_blank=True, help_text="A past moment, in ISO 8601."
    )


class OracleView(views.APIView):
    authentication_classes: Any = []
    permission_classes = [permissions.AllowAny]

    def agent(self) -> Agent:
        return get_object_or_404(Agent.objects.listed(), slug=self.kwargs["slug"])

    def query(self, shape: type[serializers.Serializer]) -> Any:
        query = shape(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        return query.validated_data


class ScoreView(OracleView):
    @extend_schema(parameters=[ScoreQuery], responses=ScoreSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The canonical score with its lineage: now, or as it stood at a past moment."""
        query = self.query(ScoreQuery)
        as_of = read_moment(query["as_of"]) if query.get("as_of") else None
        score = find_score(Event.objects.public(), self.agent(), query.get("suite"), as_of)
        return Response(ScoreSerializer(score).data)


class NewestFirst(CursorPagination):
    ordering = "-leaf_id"
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 200


@extend_schema(parameters=[SuiteQuery])
class EventsView(OracleView, generics.ListAPIView):
    """Every event of the agent, newest first. Replays carry their disclosure."""

    serializer_class = EventSerializer
    pagination_class = NewestFirst

    def get_queryset(self) -> EventQuerySet:
        events = Event.objects.public().filter(agent=self.agent()).with_lineage().with_judges()
        suite = self.query(SuiteQuery).get("suite")
        return events.filter(suite__name=slug_for(suite)) if suite else events
