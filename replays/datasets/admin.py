"""Staff see how large datasets are and how they grow. Cases and verdicts are the operator's."""

from django.contrib import admin

from evaluations.ledger.admin import ReadOnlyAdmin
from replays.datasets.models import Dataset, DatasetVersion


@admin.register(Dataset)
class DatasetAdmin(ReadOnlyAdmin):
    list_display = fields = ("agent", "is_scheduled", "scheduled_limit", "swept_until")
    list_select_related = ["agent"]


@admin.register(DatasetVersion)
class DatasetVersionAdmin(ReadOnlyAdmin):
    list_display = fields = ("agent", "number", "case_count", "created_at")
    list_select_related = ["agent"]
    search_fields = ["agent__slug"]
    view_on_site = False
