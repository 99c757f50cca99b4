"""The operators' API: the console's work, for a token."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, generics
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response

from certification.certificates.models import Certificate
from certification.certificates.reviews import request_renewal
from certification.console import evidence, serializers, submissions
from certification.console.access import TokenView
from certification.console.inputs import inputs_file
from certification.console.models import Proposal
from certification.console.progress import Progress, jobs_of, listed_jobs
from certification.console.spending import spending
from certification.oracle.serializers import EventSerializer
from evaluations.agents.models import Agent, Operator, Scope
from evaluations.agents.versions import add_agent
from evaluations.errors import Refused
from evaluations.events.models import Event, EventQuerySet
from evaluations.names import slug_for
from evaluations.scoring.models import Suite

# What whoever submits must be able to see, in order to do it.
_READ_OR_SUBMIT = [Scope.READ, Scope.SUBMIT]


class Pages(PageNumberPagination):
    page_size = 50


class OperatorView(TokenView, generics.GenericAPIView):
    pagination_class = Pages

    def operator(self) -> Operator:
        if self.token.agent_id or not self.token.operator:
            raise exceptions.PermissionDenied("This needs a token for all of an operator's agents.")
        return self.token.operator

    def event(self) -> Event:
        return get_object_or_404(evidence.events_of(self.agent()), pk=self.kwargs["pk"])

    def run(self, pk: int) -> Progress:
        return Progress(get_object_or_404(jobs_of(self.agent()), pk=pk))

    def given(self) -> Any:
        try:
            serializer = self.get_serializer(data=self.request.data)
            serializer.is_valid(raise_exception=True)
        except RecursionError:
            raise Refused("The JSON is nested too deeply.") from None
        return serializer

    def page(self, rows: Any, expand: Callable[[Any], Sequence[Any]] = list) -> Response:
        shown = expand(self.paginate_queryset(rows))
        return self.get_paginated_response(self.get_serializer(shown, many=True).data)

    def started(self, pk: int) -> Response:
        return Response(serializers.ProgressSerializer(self.run(pk)).data, status=202)


class AgentsView(OperatorView):
    serializer_class = serializers.OwnAgentSerializer

    @extend_schema(operation_id="operator_agents_list", responses=serializer_class(many=True))
    def get(self, request: Request) -> Response:
        """The agents that this token may act on."""
        return self.page(self.token.agents().order_by("slug"))

    def post(self, request: Request) -> Response:
        """Add an agent. Nothing of it is public until it is submitted to a certifying suite."""
        agent = add_agent(self.operator(), **self.given().validated_data)
        return Response(self.get_serializer(agent).data, status=201)


class AgentView(OperatorView):
    serializer_class = serializers.AgentSummarySerializer

    def get(self, request: Request, slug: str) -> Response:
        """An agent's scores, practice included, and its certificates."""
        agent = self.agent()
        summary = {
            "slug": agent.slug,
            "name": agent.name,
            "description": agent.description,
            "version": agent.current_version(),
            "scores": _for_serializer(agent).canonical(),
            "certificates": Certificate.objects.filter(agent=agent).with_state().with_lineage(),
            "badge_url": f"{settings.SITE_URL}{agent.get_absolute_url()}badge.svg",
        }
        return Response(self.get_serializer(summary).data)


class SuitesView(OperatorView):
    serializer_class = serializers.OpenSuiteSerializer
    read_scopes = _READ_OR_SUBMIT

    @extend_schema(responses=serializer_class(many=True))
    def get(self, request: Request) -> Response:
        """The suites that can be submitted to."""
        return self.page(Suite.objects.order_by("name"))


class InputsView(TokenView):
    read_scopes = _READ_OR_SUBMIT

    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, name: str, kind: str) -> HttpResponse:
        """A suite's inputs, as `csv` or `jsonl`."""
        suite = get_object_or_404(Suite, name=name)
        return inputs_file(suite, self.token.operator, kind)


class ProposingView(OperatorView):
    serializer_class = serializers.SubmissionSerializer

    def proposal(self) -> Proposal:
        agent, given = self.agent(), self.given()
        name = slug_for(given.validated_data["suite"])
        suite = Suite.objects.filter(name=name).first()
        if suite is None:
            raise Refused(f"There is no suite {name!r}.")
        source = given.target() or given.validated_data["file"]
        return submissions.propose(agent, suite, given.declaration(), source)


class EstimateView(ProposingView):
    @extend_schema(responses=serializers.QuoteSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Check a submission and give its cost. Nothing is stored, called or counted."""
        return Response(serializers.QuoteSerializer(submissions.quote(self.proposal())).data)


class SubmissionsView(ProposingView):
    @extend_schema(responses={202: serializers.ProgressSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Submit evidence, or an endpoint to be called for it. This cannot be withdrawn."""
        return self.started(submissions.confirm(self.proposal()).pk)


class RunsView(OperatorView):
    serializer_class = serializers.ProgressSerializer
    read_scopes = _READ_OR_SUBMIT

    @extend_schema(operation_id="operator_runs_list", responses=serializer_class(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The agent's runs, newest first."""
        return self.page(listed_jobs(self.agent()), lambda jobs: list(map(Progress, jobs)))


class RunView(OperatorView):
    serializer_class = serializers.ProgressSerializer
    read_scopes = _READ_OR_SUBMIT

    def get(self, request: Request, slug: str, pk: int) -> Response:
        """A run's progress. It has no score until it has an event."""
        return Response(self.get_serializer(self.run(pk)).data)


class ResumeView(OperatorView):
    serializer_class = serializers.EndpointSerializer

    @extend_schema(responses={202: serializers.ProgressSerializer})
    def post(self, request: Request, slug: str, pk: int) -> Response:
        """Try a paused run again, with a corrected endpoint if need be."""
        self.run(pk).resume(self.given().target())
        return self.started(pk)


class EventsView(OperatorView):
    serializer_class = EventSerializer

    @extend_schema(responses=serializer_class(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Every event of the agent, practice included, newest first."""
        return self.page(_for_serializer(self.agent()))


class CasesView(OperatorView):
    serializer_class = serializers.CaseReportSerializer

    @extend_schema(responses=serializer_class(many=True))
    def get(self, request: Request, slug: str, pk: UUID) -> Response:
        """An event's cases, weakest first, with the judges' reasons."""
        event = self.event()
        ranked = evidence.weakest_first(event)
        return self.page(ranked, lambda shown: evidence.report_cases(event, shown))


class ReplayView(OperatorView):
    serializer_class = serializers.OwnReplaySerializer

    @extend_schema(responses={202: serializers.ProgressSerializer})
    def post(self, request: Request, slug: str, pk: UUID) -> Response:
        """Have the event's evidence judged again by the suite's adopted panel."""
        job = submissions.ask_for_replay(self.event(), self.given().validated_data["note"])
        return self.started(job.pk)


class LinksView(OperatorView):
    serializer_class = serializers.EvidenceLinkSerializer

    @extend_schema(responses=serializer_class(many=True))
    def get(self, request: Request, slug: str, pk: UUID) -> Response:
        """The links to this event's evidence that still work."""
        return self.page(self.event().evidence_links.live().order_by("pk"))

    def post(self, request: Request, slug: str, pk: UUID) -> Response:
        """Make an expiring link for a buyer. The token needs both `submit` and `read`."""
        if not self.token.allows(Scope.READ):  # or it could read through a link of its own
            raise exceptions.PermissionDenied("This also needs the scope read.")
        link, address = evidence.share(self.event(), **self.given().validated_data)
        return Response({**self.get_serializer(link).data, "url": address}, status=201)


class LinkView(OperatorView):
    serializer_class = serializers.EvidenceLinkSerializer

    def delete(self, request: Request, slug: str, pk: UUID, link: int) -> Response:
        """End a link now."""
        evidence.end_link(get_object_or_404(self.event().evidence_links, pk=link))
        return Response(status=204)


class RenewalView(TokenView):
    @extend_schema(request=None, responses={202: serializers.RenewalSerializer})
    def post(self, request: Request, slug: str, pk: UUID) -> Response:
        """Ask staff to renew a certificate."""
        review = request_renewal(get_object_or_404(self.agent().certificates, pk=pk))
        return Response(serializers.RenewalSerializer(review).data, status=202)


class SpendView(OperatorView):
    serializer_class = serializers.SpendingSerializer

    def get(self, request: Request) -> Response:
        """This month's spend, against the operator's budget."""
        return Response(self.get_serializer(spending(self.operator())).data)


def _for_serializer(agent: Agent) -> EventQuerySet:
    return evidence.events_of(agent).with_judges().prefetch_related("flags__withdrawal__judge")
