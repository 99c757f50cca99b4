"""The oracle: the public, read-only API."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils.cache import get_conditional_response, set_response_etag
from drf_spectacular.utils import extend_schema
from rest_framework import generics, permissions, serializers, views
from rest_framework.pagination import CursorPagination, PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response

from certification.certificates.models import Certificate
from certification.oracle import directory
from certification.oracle.eligibility import Terms, check_eligibility
from certification.oracle.scores import Score, public_score, read_moment
from certification.oracle.serializers import (
    CertificateSerializer,
    EligibilitySerializer,
    EventSerializer,
    ListingSerializer,
    ReplaySerializer,
    ScoreFreshnessSerializer,
    ScoreSerializer,
)
from certification.oracle.throttle import ReadThrottle
from evaluations.agents.models import Agent
from evaluations.events.models import Event, EventQuerySet
from evaluations.names import slug_for


def _text(help_text: str) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, max_length=200, help_text=help_text
    )


def _days(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, min_value=0, max_value=36_500, help_text=help_text
    )


class SuiteQuery(serializers.Serializer):
    suite = _text("May be left out where the agent has only one.")


class ScoreQuery(SuiteQuery):
    as_of = _text("A past moment, in ISO 8601. A date alone means the end of that day, UTC.")


class DirectoryQuery(serializers.Serializer):
    q = _text("Words in the agent's name or description, or in its operator's name.")
    suite = _text("Only this suite.")
    certified = serializers.BooleanField(required=False, help_text="Only with a live certificate.")


class EligibilityQuery(SuiteQuery):
    tier = serializers.CharField(max_length=30, help_text="The lowest tier that will do.")
    version = _text("The agent's version, by its label. By default, its current one.")
    provenance = serializers.ChoiceField(
        ["captured", "uploaded"], required=False, help_text="`uploaded` accepts either."
    )
    max_judging_age_days = _days("The greatest age of the last judging of the certified evidence.")
    max_evidence_age_days = _days("The greatest age of the certified evidence.")

    def validate(self, terms: Any) -> Any:
        # A misspelt condition that was ignored would turn a no into a yes.
        if unknown := set(self.initial_data) - {*self.fields, "format"}:
            raise serializers.ValidationError(dict.fromkeys(unknown, "There is no such condition."))
        return terms


# Building a serializer's fields costs more than using them, and these keep no state.
_SCORE_QUERY, _SCORE = ScoreQuery(), ScoreSerializer()


class OracleView(views.APIView):
    authentication_classes: Any = []
    permission_classes = [permissions.AllowAny]
    throttle_classes = [ReadThrottle]

    def agent(self) -> Agent:
        return get_object_or_404(Agent.objects.listed(), slug=self.kwargs["slug"])

    def query(self, shape: type[serializers.Serializer]) -> Any:
        query = shape(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        return query.validated_data

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)
        # Caches may keep an answer, and must ask before they reuse it.
        response.setdefault("Cache-Control", "no-cache")
        if request.method not in ("GET", "HEAD") or response.status_code != 200:
            return response
        if isinstance(response, Response):
            response.render()
        set_response_etag(response)
        return get_conditional_response(request, response.get("ETag"), response=response)


class ScoreView(OracleView):
    @extend_schema(parameters=[ScoreQuery], responses=ScoreSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The canonical score with its lineage: now, or as it stood at a past moment."""
        return Response(_SCORE.to_representation(_asked_for(request, slug)))


class FreshnessView(OracleView):
    @extend_schema(parameters=[ScoreQuery], responses=ScoreFreshnessSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The age of the canonical score's judging and evidence: fresh, ageing or stale."""
        return Response(ScoreFreshnessSerializer(_asked_for(request, slug)).data)


def _asked_for(request: Request, slug: str) -> Score:
    query = _SCORE_QUERY.to_internal_value(request.query_params) if request.query_params else {}
    as_of: datetime | None = read_moment(query["as_of"]) if query.get("as_of") else None
    return public_score(slug, query.get("suite"), as_of)


class EligibilityView(OracleView):
    @extend_schema(parameters=[EligibilityQuery], responses=EligibilitySerializer)
    def get(self, request: Request, slug: str) -> Response:
        """Whether the agent holds a certificate that meets your terms, and if not, why."""
        answer = check_eligibility(self.agent(), Terms(**self.query(EligibilityQuery)))
        return Response(EligibilitySerializer(answer).data)


class _PageSize:
    page_size: int | None = 50
    page_size_query_param: str | None = "page_size"
    max_page_size: int | None = 200


class NewestFirst(_PageSize, CursorPagination):
    ordering = "-leaf_id"


class Numbered(_PageSize, PageNumberPagination):
    pass


@extend_schema(parameters=[DirectoryQuery])
class AgentsView(OracleView, generics.ListAPIView):
    """The directory: each agent's canonical score on each suite."""

    serializer_class = ListingSerializer
    pagination_class = Numbered

    def get_queryset(self) -> EventQuerySet:
        return directory.search(**self.query(DirectoryQuery))

    def paginate_queryset(self, queryset: Any) -> Any:
        return directory.listings(super().paginate_queryset(queryset) or [])


class _AgentList(OracleView, generics.ListAPIView):
    def of_agent[Rows: QuerySet](self, rows: Rows) -> Rows:
        rows = rows.filter(agent=self.agent())
        suite = self.query(SuiteQuery).get("suite")
        return rows.filter(suite__name=slug_for(suite)) if suite else rows


@extend_schema(parameters=[SuiteQuery])
class EventsView(_AgentList):
    """Every event of the agent, newest first. Replays carry their disclosure."""

    serializer_class = EventSerializer
    pagination_class = NewestFirst

    def get_queryset(self) -> EventQuerySet:
        return self.of_agent(_events())


@extend_schema(parameters=[SuiteQuery])
class ReplaysView(_AgentList):
    """How far each replay moved the score, and what differed between the panels."""

    serializer_class = ReplaySerializer
    pagination_class = NewestFirst

    def get_queryset(self) -> EventQuerySet:
        return self.of_agent(_events().exclude(replay_of=None))


@extend_schema(parameters=[SuiteQuery])
class CertificatesView(_AgentList):
    """Every certificate that the agent has held, newest first, with its state now."""

    serializer_class = CertificateSerializer
    pagination_class = Numbered

    def get_queryset(self) -> QuerySet[Certificate]:
        return self.of_agent(Certificate.objects.with_state().with_lineage())


class EventView(OracleView, generics.RetrieveAPIView):
    """One event, with its disclosure if it is a replay."""

    serializer_class = EventSerializer

    def get_queryset(self) -> EventQuerySet:
        return _events()


class CertificateView(OracleView, generics.RetrieveAPIView):
    """One certificate, with its state now."""

    serializer_class = CertificateSerializer

    def get_queryset(self) -> QuerySet[Certificate]:
        return Certificate.objects.with_state().with_lineage()


def _events() -> EventQuerySet:
    events = Event.objects.public().with_lineage().with_judges()
    return events.prefetch_related("flags__withdrawal__judge")
