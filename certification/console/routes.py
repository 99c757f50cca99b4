from django.urls import URLPattern, URLResolver, include, path, re_path

from certification.console import api
from certification.console.pages import agents, events, runs, team

_INPUTS = r"^suites/(?P<name>[\w.-]+)/inputs\.(?P<kind>csv|jsonl)\Z"

_agent_pages = [
    path("", agents.dashboard, name="console-agent"),
    path("submit/", runs.submit, {"certifying": True}, name="console-submit"),
    path("practise/", runs.submit, {"certifying": False}, name="console-practise"),
    path("confirm/<uuid:pk>/", runs.confirm, name="console-confirm"),
    path("runs/", runs.runs, name="console-runs"),
    path("runs/<int:pk>/", runs.run, name="console-run"),
    path("events/<uuid:pk>/", events.event, name="console-event"),
    path("events/<uuid:pk>/replay/", events.replay, name="console-replay"),
    path("events/<uuid:pk>/links/", events.links, name="console-links"),
    path("events/<uuid:pk>/links/<int:link>/end/", events.end_link, name="console-end-link"),
    path("certificates/<uuid:pk>/renew/", agents.renew, name="console-renew"),
]
_pages: list[URLPattern | URLResolver] = [
    path("", agents.home, name="console"),
    path("join/", team.join, name="console-join"),
    path("join/<int:pk>/", team.accept, name="console-accept"),
    path("team/", team.team, name="console-team"),
    path("team/<int:pk>/promote/", team.promote, name="console-promote"),
    path("team/<int:pk>/remove/", team.remove, name="console-remove"),
    path("invitations/<int:pk>/withdraw/", team.withdraw, name="console-withdraw"),
    path("tokens/", team.tokens, name="console-tokens"),
    path("tokens/<int:pk>/revoke/", team.revoke, name="console-revoke"),
    path("suites/<name:name>/", runs.suite, name="console-suite"),
    re_path(_INPUTS, runs.inputs, name="console-inputs"),
    path("new-agent/", agents.new, name="console-new-agent"),
    path("agents/<name:slug>/", include(_agent_pages)),
]

_agent_api = [
    path("estimate", api.EstimateView.as_view(), name="operator-estimate"),
    path("submissions", api.SubmissionsView.as_view(), name="operator-submissions"),
    path("runs", api.RunsView.as_view(), name="operator-runs"),
    path("runs/<int:pk>", api.RunView.as_view(), name="operator-run"),
    path("runs/<int:pk>/resume", api.ResumeView.as_view(), name="operator-resume"),
    path("events", api.EventsView.as_view(), name="operator-events"),
    path("events/<uuid:pk>/cases", api.CasesView.as_view(), name="operator-cases"),
    path("events/<uuid:pk>/replay", api.ReplayView.as_view(), name="operator-replay"),
    path("events/<uuid:pk>/links", api.LinksView.as_view(), name="operator-links"),
    path("events/<uuid:pk>/links/<int:link>", api.LinkView.as_view(), name="operator-link"),
    path("certificates/<uuid:pk>/renewal", api.RenewalView.as_view(), name="operator-renewal"),
]
_api: list[URLPattern | URLResolver] = [
    path("spend", api.SpendView.as_view(), name="operator-spend"),
    path("suites", api.SuitesView.as_view(), name="operator-suites"),
    re_path(_INPUTS, api.InputsView.as_view(), name="operator-inputs"),
    path("agents", api.AgentsView.as_view(), name="operator-agents"),
    path("agents/<name:slug>", api.AgentView.as_view(), name="operator-agent"),
    path("agents/<name:slug>/", include(_agent_api)),
]

urlpatterns = [
    path("console/", include(_pages)),
    path("api/v1/operator/", include(_api)),
    path("shared/<slug:secret>/", events.shared, name="shared-evidence"),
]
