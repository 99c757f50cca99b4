from django.urls import include, path

from certification.oracle import api, pages
from certification.oracle.badge import badge
from certification.oracle.feeds import AgentFeed
from certification.oracle.reference import reference

_agent_api = [
    path("score", api.ScoreView.as_view(), name="api-score"),
    path("eligibility", api.EligibilityView.as_view(), name="api-eligibility"),
    path("freshness", api.FreshnessView.as_view(), name="api-freshness"),
    path("events", api.EventsView.as_view(), name="api-events"),
    path("replays", api.ReplaysView.as_view(), name="api-replays"),
    path("certificates", api.CertificatesView.as_view(), name="api-certificates"),
]

urlpatterns = [
    path("api/v1/agents/<name:slug>/", include(_agent_api)),
    path("api/v1/agents", api.AgentsView.as_view(), name="api-agents"),
    path("api/v1/events/<uuid:pk>", api.EventView.as_view(), name="api-event"),
    path("api/v1/certificates/<uuid:pk>", api.CertificateView.as_view(), name="api-certificate"),
    path("api/docs/", reference, name="api-docs"),
    path("", pages.directory, name="directory"),
    path("agents/<name:slug>/", pages.agent, name="agent"),
    path("agents/<name:slug>/badge.svg", badge, name="badge"),
    path("agents/<name:slug>/feed.atom", AgentFeed(), name="agent-feed"),
    path("events/<uuid:pk>/", pages.event, name="event"),
    path("events/<uuid:pk>/cases/", pages.cases, name="event-cases"),
    path("certificates/<uuid:pk>/", pages.certificate, name="certificate"),
    path("suites/", pages.suites, name="suites"),
    path("suites/<name:name>/", pages.suite, name="suite"),
    path("suites/<name:name>/compare/", pages.compare, name="compare"),
    path("policy/", pages.policy, name="policy"),
    path("policy/<int:number>/", pages.policy, name="policy"),
]
