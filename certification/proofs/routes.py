from django.urls import path

from certification.proofs import api, pages

urlpatterns = [
    path("log/", pages.log, name="log"),
    path("events/<uuid:pk>/bundle.json", pages.bundle, name="bundle"),
    path("api/v1/log/checkpoint", api.CheckpointView.as_view(), name="api-checkpoint"),
    path("api/v1/log/keys", api.KeysView.as_view(), name="api-log-keys"),
    path("api/v1/log/inclusion", api.InclusionView.as_view(), name="api-inclusion"),
    path("api/v1/log/consistency", api.ConsistencyView.as_view(), name="api-consistency"),
]
