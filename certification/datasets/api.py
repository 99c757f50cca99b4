"""What `rejudge gate` and `rejudge shadow` call, and the dataset's pages for a token."""

import json
from datetime import timedelta
from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, parsers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from certification.console.api import OperatorView
from certification.datasets import serializers
from certification.datasets.pages.cases import dataset_file
from certification.datasets.pages.shadow import address_of
from certification.site.limits import Limit
from evaluations.agents.models import Agent, Scope
from evaluations.errors import Refused
from evaluations.scoring.layers import rubric_hash
from evaluations.traces import packing
from evaluations.traces.configuring import rules_of
from evaluations.traces.intake import checked_trace_id
from replays.agents.gate.posting import MAX_POSTED_BYTES, abridged
from replays.datasets import editing, results, shadowing
from replays.datasets.models import DatasetCase, DatasetVersion
from replays.datasets.promotion import promote
from replays.datasets.shapes import Shape, read_posted

GATE_RESULTS = Limit("gate results", 600, timedelta(hours=1))
_JSON_LINES = {(200, "application/jsonl"): OpenApiTypes.BINARY}


class GateView(OperatorView):
    read_scopes = write_scopes = [Scope.GATE]

    @property
    def author(self) -> str:
        return f"Token “{self.token.name}”"

    def traced_agent(self) -> Agent:
        """A token that is only for CI can neither reach live traces nor weaken the dataset."""
        if not self.token.allows(Scope.TRACES):
            raise exceptions.PermissionDenied("This also needs the scope traces.")
        return self.agent()

    def query(self, shape: type[Serializer]) -> Any:
        given = shape(data=self.request.query_params)
        given.is_valid(raise_exception=True)
        return given.validated_data

    def posted[S: Shape](self, shape: type[S]) -> S:
        given = serializers.PostedFileSerializer(data=self.request.data)
        given.is_valid(raise_exception=True)
        return read_posted(shape, given.validated_data["file"].read(MAX_POSTED_BYTES + 1))


class TokenAgentsView(GateView):
    serializer_class = serializers.TokenAgentsSerializer
    read_scopes = list(Scope)

    def get(self, request: Request) -> Response:
        """The agents that this token is for, whatever its scopes."""
        return Response({"agents": sorted(self.token.agents().values_list("slug", flat=True))})


class RulesView(GateView):
    serializer_class = serializers.LiveRulesSerializer

    def get(self, request: Request, slug: str) -> Response:
        """The rules that the agent's live traces are scored by."""
        rules = rules_of(self.agent())
        return Response({"rubric": rubric_hash(rules), "rules": rules.document()})


class DatasetView(GateView):
    serializer_class = serializers.DatasetSerializer

    @extend_schema(parameters=[serializers.VersionQuery])
    def get(self, request: Request, slug: str) -> Response:
        """A version of the agent's dataset, and how many cases it has."""
        agent = self.agent()
        if number := self.query(serializers.VersionQuery).get("version"):
            version = agent.dataset_versions.filter(number=number).first()
            if version is None:
                raise exceptions.NotFound(f"The dataset has no version {number}.")
        else:
            version = DatasetVersion.current(agent)
        cases = version.cases.count() if version else 0
        return Response({"version": version and version.number, "cases": cases})


class DatasetFileView(GateView):
    @extend_schema(responses=_JSON_LINES)
    def get(self, request: Request, slug: str, number: int) -> StreamingHttpResponse:
        """A version's cases, as `rejudge gate --dataset` reads them."""
        return dataset_file(self.agent(), number)


class PromotionView(GateView):
    serializer_class = serializers.PromotionSerializer

    def post(self, request: Request, slug: str) -> Response:
        """Promote traces. The token needs both `gate` and `traces`."""
        agent, given = self.traced_agent(), self.given().validated_data
        traces = []
        for otel_id in map(checked_trace_id, given["trace_ids"]):
            if not (trace := agent.traces.holding(otel_id).first()):
                raise Refused(f"There is no trace {otel_id}, or it has not been checked yet.")
            traces.append(trace)
        version = promote(agent, traces, by=self.author, even_if_alike=given["even_if_alike"])
        if version is None:
            return Response({"version": None, "added": []})
        added = agent.dataset_cases.filter(added_in=version.number).order_by("pk")
        return Response({"version": version.number, "added": added.values_list("key", flat=True)})


class CaseView(GateView):
    serializer_class = serializers.TermsSerializer

    def case(self) -> DatasetCase:
        return get_object_or_404(
            self.agent().dataset_cases, key=self.kwargs["key"], retired_in=None
        )

    def get(self, request: Request, slug: str, key: str) -> Response:
        """What should have happened in a case."""
        # An agent may pass NaN as an argument, and JSON has no such number.
        terms = packing.encode(editing.terms_of(self.case()))
        return Response(json.loads(terms, parse_constant=str))

    def patch(self, request: Request, slug: str, key: str) -> Response:
        """Change it, which makes a new version. The token needs both `gate` and `traces`."""
        if not isinstance(request.data, dict):
            raise Refused("Give a JSON object.")
        editing.edit_case(self.traced_agent(), self.case().key, dict(request.data), by=self.author)
        return self.get(request, slug, key)

    def delete(self, request: Request, slug: str, key: str) -> Response:
        """Leave it out of later versions. The token needs both `gate` and `traces`."""
        editing.remove_case(self.traced_agent(), self.case().key, by=self.author)
        return Response(status=204)


class GateResultsView(GateView):
    serializer_class = serializers.GateResultSerializer
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(responses=serializer_class(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The agent's gate results, newest first."""
        return self.page(results.history(self.agent()))

    @extend_schema(request=serializers.PostedFileSerializer, responses={201: serializer_class})
    def post(self, request: Request, slug: str) -> Response:
        """Record what `rejudge gate` decided."""
        agent = self.agent()
        GATE_RESULTS.spend(agent.slug)
        result = results.record_result(agent, self.posted(results.PostedResult), by=self.author)
        return Response(self.get_serializer(results.history(agent).get(pk=result.pk)).data, 201)


class SampleView(GateView):
    @extend_schema(parameters=[serializers.SampleQuery], responses=_JSON_LINES)
    def get(self, request: Request, slug: str) -> HttpResponse:
        """Live traces that a release has not played. The token needs both `gate` and `traces`."""
        lines = shadowing.sample(self.traced_agent(), **self.query(serializers.SampleQuery))
        return HttpResponse(lines, "application/jsonl")


class ShadowView(GateView):
    serializer_class = serializers.ShadowSerializer
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(parameters=[serializers.ReleaseQuery])
    def get(self, request: Request, slug: str) -> Response:
        """How a release did beside live traces. The token needs both `gate` and `traces`."""
        agent, release = self.traced_agent(), self.query(serializers.ReleaseQuery)["release"]
        facts: dict[str, Any] = {}
        if summary := shadowing.summarise(agent, release):
            decision = abridged(summary.decision).document()
            facts = summary.counts | {"decision": decision, "path": address_of(agent, release)}
        return Response(self.get_serializer(facts).data)

    @extend_schema(request=serializers.PostedFileSerializer, responses=serializers.KeptSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Score and keep what `rejudge shadow` played. The token needs both `gate` and `traces`."""
        agent = self.traced_agent()
        return Response({"kept": shadowing.record_runs(agent, self.posted(shadowing.PostedRuns))})
