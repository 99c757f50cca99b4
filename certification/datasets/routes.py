from django.urls import include, path

from certification.datasets import api
from certification.datasets.pages import cases, gate, shadow

_pages = [
    path("dataset/", cases.dataset, name="console-dataset"),
    path("dataset/gaps/", cases.gaps, name="console-dataset-gaps"),
    path("dataset/versions/", cases.versions, name="console-dataset-versions"),
    path("dataset/settings/", cases.settings, name="console-dataset-settings"),
    path("dataset/promote/", cases.promote, name="console-dataset-promote"),
    path("dataset/v<int:number>.jsonl", cases.export, name="console-dataset-export"),
    path("dataset/cases/<slug:key>/", cases.case, name="console-dataset-case"),
    path("dataset/cases/<slug:key>/remove/", cases.remove, name="console-dataset-remove"),
    path("gate/", gate.history, name="console-gate"),
    path("gate/<int:pk>/", gate.result, name="console-gate-result"),
    path("gate/<int:pk>/cases/<int:case>/", gate.case, name="console-gate-case"),
    path("shadow/", shadow.releases, name="console-shadow"),
    path("shadow/release/", shadow.release, name="console-shadow-release"),
    path("shadow/runs/<int:pk>/", shadow.run, name="console-shadow-run"),
]
_api = [
    path("rules", api.RulesView.as_view(), name="operator-rules"),
    path("dataset", api.DatasetView.as_view(), name="operator-dataset"),
    path("dataset/v<int:number>.jsonl", api.DatasetFileView.as_view(), name="operator-export"),
    path("dataset/cases", api.PromotionView.as_view(), name="operator-promotion"),
    path("dataset/cases/<slug:key>", api.CaseView.as_view(), name="operator-dataset-case"),
    path("gate-results", api.GateResultsView.as_view(), name="operator-gate-results"),
    path("shadow", api.ShadowView.as_view(), name="operator-shadow"),
    path("shadow/traces.jsonl", api.SampleView.as_view(), name="operator-shadow-traces"),
]

urlpatterns = [
    path("console/agents/<name:slug>/", include(_pages)),
    path("api/v1/operator/agents/<name:slug>/", include(_api)),
    path("api/v1/operator/token", api.TokenAgentsView.as_view(), name="operator-token"),
]
