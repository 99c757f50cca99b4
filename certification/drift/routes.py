from django.urls import path

from certification.drift import api, pages

urlpatterns = [
    path("campaigns/", pages.campaigns, name="campaigns"),
    path("campaigns/<int:pk>/", pages.campaign, name="campaign"),
    path("judges/", pages.stability, name="stability"),
    path("api/v1/campaigns", api.CampaignsView.as_view(), name="api-campaigns"),
    path(
        "api/v1/campaigns/<int:pk>/replays",
        api.CampaignReplaysView.as_view(),
        name="api-campaign-replays",
    ),
    path("api/v1/judges", api.StabilityView.as_view(), name="api-stability"),
    path("api/v1/events/<uuid:pk>/judges", api.EventJudgesView.as_view(), name="api-event-judges"),
]
