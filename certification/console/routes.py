from django.urls import path
from django.views.generic import TemplateView

from certification.console import pages

urlpatterns = [
    path("console/", pages.home, name="console"),
    path("console/join/", TemplateView.as_view(template_name="base.html"), name="console-join"),
    path("console/agents/<name:slug>/", pages.dashboard, name="console-agent"),
]
