from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html

from evaluations.events.models import Event, Judgment, Parameters, Run, Scorecard
from evaluations.ledger.admin import ReadOnlyAdmin, as_json, blob_text
from evaluations.scoring.arithmetic import shown


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    evidence_path = "evidence__"
    list_display = ["__str__", "evidence__agent", "panel", "reason", "job__state"]
    list_select_related = ["evidence__agent", "panel", "job"]
    list_filter = ["job__state"]


@admin.register(Event)
class EventAdmin(ReadOnlyAdmin):
    evidence_path = "evidence__"
    list_display = ["short_id", "agent", "suite", "score", "verdict", "panel_hash", "recorded_at"]
    list_select_related = ["agent", "suite", "panel"]
    list_filter = ["standing"]
    search_fields = ["agent__slug", "agent__name", "=suite__name"]
    ordering = ["-leaf_id"]

    @admin.display(description="event")
    def short_id(self, event: Event) -> str:
        return str(event.pk)[:8]

    def verdict(self, event: Event) -> str:
        return f"{event.get_standing_display()} {event.kind}"

    @admin.display(ordering="composite")
    def score(self, event: Event) -> str:
        score = "None" if event.composite is None else shown(event.composite)
        return format_html("{}<br>{}/{} cases", score, event.scored_cases, event.cases)

    def panel_hash(self, event: Event) -> str:
        return f"{event.panel.digest[:12]} ({event.panel})"


@admin.register(Judgment)
class JudgmentAdmin(ReadOnlyAdmin):
    evidence_path = "run__evidence__"
    list_display = ["id", "run", "case", "judge", "status", "scores", "detail"]
    list_select_related = ["run", "case", "judge"]
    list_filter = ["status"]
    exclude = ["reply"]
    readonly_fields = ["event", "reply_text"]

    def get_queryset(self, request: HttpRequest) -> Any:
        # A run shows no score until it ends, to staff either.
        return super().get_queryset(request).filter(run__event__isnull=False)

    def event(self, judgment: Judgment) -> Event:
        return judgment.run.event

    def reply_text(self, judgment: Judgment) -> str:
        reply = judgment.reply
        return "Erased" if reply.body is None else format_html("<pre>{}</pre>", reply.value["text"])


@admin.register(Scorecard)
class ScorecardAdmin(ReadOnlyAdmin):
    evidence_path = "event__evidence__"
    ordering = ["-event__leaf_id"]
    fields = ["event", "found_by_checks", "cases"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("body")

    def found_by_checks(self, scorecard: Scorecard) -> str:
        return blob_text(scorecard.findings)

    def cases(self, scorecard: Scorecard) -> str:
        return as_json(scorecard.lines)


admin.site.register(Parameters, ReadOnlyAdmin)
