from django.urls import path
from django.views.generic import TemplateView

from certification.requests import pages

urlpatterns = [
    path("agents/<name:slug>/request/", pages.new, name="request-new"),
    path(
        "requests/sent/",
        TemplateView.as_view(template_name="requests/sent.html"),
        name="request-sent",
    ),
    path("requests/<uuid:pk>/", pages.status, name="request-status"),
]
