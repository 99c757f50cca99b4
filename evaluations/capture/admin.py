from django.contrib import admin

from evaluations.capture.models import AllowedHost, Capture, CapturedCase
from evaluations.ledger.admin import HistoryAdmin, ReadOnlyAdmin


@admin.register(AllowedHost)
class AllowedHostAdmin(HistoryAdmin):
    list_display = ["host", "port", "operator"]
    list_select_related = ["operator"]
    autocomplete_fields = ["operator"]


@admin.register(Capture)
class CaptureAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "agent", "suite_version", "submitted_at", "job__state", "failure"]
    list_select_related = ["agent", "suite_version__suite", "job"]
    search_fields = ["agent__slug"]
    exclude = ["sealed_key"]


@admin.register(CapturedCase)
class CapturedCaseAdmin(ReadOnlyAdmin):
    list_display = ["trace_id", "capture", "case", "latency_ms"]
    list_select_related = ["capture", "case"]
    search_fields = ["=trace_id"]
