from django.urls import path

from certification.oracle import api, pages

urlpatterns = [
    path("", pages.directory, name="directory"),
    path("agents/<name:slug>/", pages.agent, name="agent"),
    path("events/<uuid:pk>/", pages.event, name="event"),
    path("certificates/<uuid:pk>/", pages.certificate, name="certificate"),
    path("policy/", pages.policy, name="policy"),
    path("policy/<int:number>/", pages.policy, name="policy"),
    path("api/v1/agents/<name:slug>/score", api.ScoreView.as_view(), name="api-score"),
    path("api/v1/agents/<name:slug>/events", api.EventsView.as_view(), name="api-events"),
]
