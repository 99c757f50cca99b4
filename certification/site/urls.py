from django.contrib import admin
from django.urls import include, path, register_converter
from django.urls.converters import StringConverter
from drf_spectacular.views import SpectacularAPIView

from certification.console.accounts import StaffLoginView
from evaluations.topics import topic_modules


class NameConverter(StringConverter):
    regex = r"[\w.-]+"


register_converter(NameConverter, "name")

admin.autodiscover()
admin.site.site_header = admin.site.site_title = "Rejudge staff"

# Routes are tried in order, and the oracle's are the busiest.
_TOPICS = sorted(topic_modules("certification", "routes"), key=lambda name: ".oracle." not in name)

urlpatterns = [
    *(path("", include(urls)) for urls in _TOPICS),
    path("accounts/", include("allauth.urls")),
    path("admin/login/", StaffLoginView.as_view()),
    path("admin/", admin.site.urls),
    path("api/schema/", SpectacularAPIView.as_view(), name="api-schema"),
]
