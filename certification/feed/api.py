"""The feed, diagnoses and release records, for scripts."""

from collections.abc import Iterable

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from certification.console.api import OperatorView
from certification.feed import serializers
from certification.feed.forms import narrowed
from certification.feed.releases import records_of
from certification.traces.pages import own_trace
from evaluations.agents.models import Scope
from evaluations.errors import Refused, listed
from evaluations.traces.models import Trace
from replays.diagnosis import inquests
from replays.diagnosis.context import diagnose_trace, has_failed
from replays.diagnosis.feed import reading, resolving
from replays.diagnosis.models import Cluster, ReleaseRecord
from replays.diagnosis.releases.recording import add_note


class FeedView(OperatorView):
    """Not for a token that only sends traces, which sits in production and must not list them."""

    def cluster(self) -> Cluster:
        return get_object_or_404(self.agent().clusters, key=self.kwargs["key"])

    def counted(self, clusters: Iterable[Cluster]) -> list[reading.Entry]:
        return reading.entries(self.agent(), clusters)

    def shown(self, cluster: Cluster) -> Response:
        return Response(serializers.FeedEntrySerializer(self.counted([cluster])[0]).data)


class ClustersView(FeedView):
    serializer_class = serializers.FeedEntrySerializer

    @extend_schema(
        operation_id="operator_errors_list",
        parameters=[serializers.ClusterQuery],
        responses=serializer_class(many=True),
    )
    def get(self, request: Request, slug: str) -> Response:
        """Clusters of failures: those that have recurred, then the largest."""
        asked = serializers.ClusterQuery(data=request.query_params)
        asked.is_valid(raise_exception=True)
        return self.page(narrowed(reading.ranked(self.agent()), asked.validated_data), self.counted)


class ClusterView(FeedView):
    serializer_class = serializers.FeedEntrySerializer

    def get(self, request: Request, slug: str, key: str) -> Response:
        """One cluster."""
        return self.shown(self.cluster())


class FailuresView(FeedView):
    serializer_class = serializers.FailureSerializer

    @extend_schema(responses=serializer_class(many=True))
    def get(self, request: Request, slug: str, key: str) -> Response:
        """The traces in a cluster, the latest day first."""
        return self.page(self.cluster().failures.select_related("trace").order_by("-day", "-pk"))


class ResolutionView(FeedView):
    serializer_class = serializers.ResolutionSerializer

    @extend_schema(responses={204: None})
    def put(self, request: Request, slug: str, key: str) -> Response:
        """Resolve a cluster."""
        cluster = self.cluster()
        resolving.resolve(cluster, **self.given().validated_data, by=f"Token {self.token.name}")
        return Response(status=204)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, slug: str, key: str) -> Response:
        """Open a cluster again."""
        resolving.reopen(self.cluster())
        return Response(status=204)


class DiagnosisView(FeedView):
    serializer_class = serializers.AskJudgeSerializer

    @extend_schema(responses=serializers.DiagnosisSerializer)
    def get(self, request: Request, slug: str, otel_id: str) -> Response:
        """A trace's ranked causes, and a judge's if one was asked. None if it did not fail."""
        trace = self.named_trace()
        causes = diagnose_trace(trace).causes if has_failed(trace) else []
        found = {
            "causes": [cause.document() for cause in causes],
            "inquest": inquests.latest_inquest(trace),
        }
        return Response(serializers.DiagnosisSerializer(found).data)

    @extend_schema(responses={202: None})
    def post(self, request: Request, slug: str, otel_id: str) -> Response:
        """Ask a judge. The trace's text goes to its provider, and your budget pays."""
        trace = self.named_trace()
        judges = {judge.name: judge for judge in inquests.judges_on_offer()}
        if not (judge := judges.get(self.given().validated_data["judge"])):
            raise Refused(f"Name one of these judges: {listed(judges) or 'there are none'}.")
        inquests.ask_judge(trace, judge)
        return Response(status=202)

    def named_trace(self) -> Trace:
        return own_trace(self.agent(), self.kwargs["otel_id"])


class RecordsView(FeedView):
    serializer_class = serializers.ReleaseRecordSerializer

    @extend_schema(operation_id="operator_releases_list", responses=serializer_class(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Releases that put something right, newest first."""
        return self.page(records_of(self.agent()))


class RecordView(FeedView):
    serializer_class = serializers.ReleaseRecordSerializer
    write_scopes = [Scope.SUBMIT, Scope.GATE]

    def get(self, request: Request, slug: str, pk: int) -> Response:
        """The failing layers, what changed, and the evidence."""
        return Response(self.get_serializer(self.record()).data)

    def patch(self, request: Request, slug: str, pk: int) -> Response:
        """Say in your own words what you changed."""
        record = self.record()
        add_note(record, self.given().validated_data["note"], by=f"Token {self.token.name}")
        return Response(self.get_serializer(record).data)

    def record(self) -> ReleaseRecord:
        return get_object_or_404(records_of(self.agent()), pk=self.kwargs["pk"])
