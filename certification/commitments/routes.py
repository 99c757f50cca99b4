from django.urls import path

from certification.commitments import api, pages

urlpatterns = [
    path("events/<uuid:pk>/commit/", pages.commit, name="commit"),
    path("commitments/confirm/<code>/", pages.confirm, name="commitment-confirm"),
    path("commitments/<slug:token>/", pages.commitment, name="commitment"),
    path("commitments/<slug:token>/receipt.txt", pages.receipt, name="commitment-receipt"),
    path("commitments/<slug:token>/forget/", pages.forget, name="commitment-forget"),
    path("api/v1/commitments", api.CommitmentsView.as_view(), name="api-commitments"),
    path("api/v1/commitments/<slug:token>", api.CommitmentView.as_view(), name="api-commitment"),
]
