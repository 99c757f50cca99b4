from typing import Any

from django.contrib import admin, messages
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest

from evaluations.errors import Refused
from evaluations.events.models import Reason, Standing
from evaluations.ledger.admin import EVERYWHERE, HistoryAdmin, Permanent, ReadOnlyAdmin
from evaluations.scoring.models import Panel
from evaluations.work import jobs
from replays.drift.models import Comparison, Drift, DriftSettings, Pair
from replays.judges.requests import request_replay


@admin.register(DriftSettings)
class DriftSettingsAdmin(Permanent, HistoryAdmin):
    pass


@admin.register(Drift)
class DriftAdmin(ReadOnlyAdmin):
    list_display = ["panels", "suite_version", "agents", "mean"]
    list_select_related = ["suite_version__suite"]
    fields = ["suite_version", "panels", "from_hash", "to_hash", "agents", "mean"]

    def get_queryset(self, request: HttpRequest) -> Any:
        def name(digest: str) -> Subquery:
            return Subquery(Panel.objects.filter(digest=OuterRef(digest)).values("name")[:1])

        public = super().get_queryset(request).filter(suite_version__suite__certifying=True)
        return public.annotate(from_name=name("from_hash"), to_name=name("to_hash"))

    def panels(self, drift: Any) -> str:
        return (
            f"{drift.from_name} ({drift.from_hash[:12]}) to {drift.to_name} ({drift.to_hash[:12]})"
        )

    def agents(self, drift: Drift) -> int:
        return drift.population.size

    def mean(self, drift: Drift) -> str:
        return f"{drift.population.mean_change:+z.2f}"


@admin.register(Pair)
class PairAdmin(ReadOnlyAdmin):
    evidence_path = "before_event__evidence__"
    list_display = ["agent", "drift", "before_event", "after_event"]
    list_select_related = ["agent", "drift", "before_event", "after_event"]
    exclude = ["before", "after"]


@admin.register(Comparison)
class ComparisonAdmin(ReadOnlyAdmin):
    evidence_path = "event__evidence__"
    list_display = ["event", "event__agent", "before", "control"]
    list_select_related = ["event__agent", "before", "control"]
    list_filter = [("control", admin.EmptyFieldListFilter)]
    actions = ["replay_control"]

    @admin.action(description="Run a control replay", permissions=["replay"], location=EVERYWHERE)
    def replay_control(self, request: HttpRequest, selected: QuerySet[Comparison]) -> None:
        for comparison in selected.filter(control=None):
            try:
                run = request_replay(
                    comparison.before,
                    Reason.JUDGE_UPDATE,
                    panel=comparison.event.panel,
                    standing=Standing.CONTROL,
                    note="To tell a change in the agent from a change in the judges.",
                )
            except Refused as refusal:
                messages.error(request, str(refusal))
            else:
                messages.success(request, f"{run} is under way.")
        jobs.wake_workers()

    def has_replay_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("evaluations.add_run")
