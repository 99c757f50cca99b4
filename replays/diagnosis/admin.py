"""Staff see that clusters and inquests exist. What they found is the operator's."""

from django.contrib import admin

from evaluations.ledger.admin import ReadOnlyAdmin
from replays.diagnosis.models import Cluster, Inquest


@admin.register(Cluster)
class ClusterAdmin(ReadOnlyAdmin):
    list_display = fields = ("key", "agent", "first_seen", "last_seen")
    list_select_related = ["agent"]
    search_fields = ["agent__slug"]
    view_on_site = False


@admin.register(Inquest)
class InquestAdmin(ReadOnlyAdmin):
    list_display = fields = ("job", "trace", "judge")
    list_select_related = ["job", "trace", "judge"]
