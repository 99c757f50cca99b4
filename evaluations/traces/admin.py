"""Staff see how many traces there are and how big. Their text and results are the operator's."""

from django.contrib import admin

from evaluations.ledger.admin import ReadOnlyAdmin
from evaluations.traces.models import Trace, Tracing

_SUMMARY = ("otel_id", "agent", "received_at", "span_count", "size", "is_complete")


@admin.register(Trace)
class TraceAdmin(ReadOnlyAdmin):
    list_display = _SUMMARY
    fields = [*_SUMMARY, "revision", "turn_count", "step_count"]
    list_select_related = ["agent"]
    search_fields = ["=otel_id", "agent__slug"]
    view_on_site = False


@admin.register(Tracing)
class TracingAdmin(ReadOnlyAdmin):
    list_display = fields = ("agent", "retention_days", "judged_percent", "panel")
    list_select_related = ["agent", "panel"]
