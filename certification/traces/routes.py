from django.urls import include, path, re_path

from certification.traces import api, endpoint, managing, pages

_TRACE = r"^(?P<otel_id>[0-9a-f]{32})/"

_pages = [
    path("", pages.traces, name="console-traces"),
    path("trends/", pages.trends, name="console-trends"),
    path("send/", managing.send, name="console-traces-send"),
    path("rules/", managing.rules, name="console-rules"),
    path("settings/", managing.settings, name="console-traces-settings"),
    path("submit/", managing.submit_tagged, name="console-traces-submit"),
    path("findings/<int:pk>/", managing.overrule, name="console-finding"),
    re_path(rf"{_TRACE}$", pages.trace, name="console-trace"),
    re_path(rf"{_TRACE}recording\.json$", pages.download, name="console-trace-download"),
    re_path(rf"{_TRACE}delete/$", managing.delete, name="console-trace-delete"),
]
_agent_api = [
    path("traces", api.UploadView.as_view(), name="operator-traces"),
    path("traces/submit", api.SubmitView.as_view(), name="operator-tagged"),
]

urlpatterns = [
    path("console/agents/<name:slug>/traces/", include(_pages)),
    path("v1/traces", endpoint.export_traces, name="otlp"),
    path("api/v1/traces/<str:trace_id>", api.TraceView.as_view(), name="api-trace"),
    path("api/v1/traces/<str:trace_id>/feedback", api.FeedbackView.as_view(), name="api-feedback"),
    path("api/v1/operator/agents/<name:slug>/", include(_agent_api)),
]
