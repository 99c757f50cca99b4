from django.urls import include, path, re_path

from certification.feed import api, diagnosis, pages, releases

_CLUSTER, _TRACE = r"(?P<key>[0-9a-f]{16})", r"(?P<otel_id>[0-9a-f]{32})"

_pages = [
    path("", pages.feed, name="console-errors"),
    re_path(rf"^{_CLUSTER}/$", pages.cluster, name="console-cluster"),
    re_path(rf"^diagnosis/{_TRACE}/$", diagnosis.diagnosis, name="console-diagnosis"),
    path("releases/", releases.records, name="console-releases"),
    path("releases/<int:pk>/", releases.record, name="console-release"),
]

_api = [
    path("errors", api.ClustersView.as_view()),
    re_path(rf"^errors/{_CLUSTER}$", api.ClusterView.as_view()),
    re_path(rf"^errors/{_CLUSTER}/failures$", api.FailuresView.as_view()),
    re_path(rf"^errors/{_CLUSTER}/resolution$", api.ResolutionView.as_view()),
    re_path(rf"^diagnoses/{_TRACE}$", api.DiagnosisView.as_view()),
    path("releases", api.RecordsView.as_view()),
    path("releases/<int:pk>", api.RecordView.as_view()),
]

urlpatterns = [
    path("console/agents/<name:slug>/errors/", include(_pages)),
    path("api/v1/operator/agents/<name:slug>/", include(_api)),
]
