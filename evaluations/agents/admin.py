from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest

from evaluations.agents.approval import approve_operator, reinstate_operator, suspend_operator
from evaluations.agents.models import Agent, AgentVersion, Member, Operator
from evaluations.errors import listed
from evaluations.ledger.admin import EVERYWHERE, HistoryAdmin, Permanent, ReadOnlyAdmin, blob_text


class OperatorStateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"
    states = {
        "waiting": Q(approved_at=None),
        "approved": Q(approved_at__isnull=False, suspended_at=None),
        "suspended": Q(suspended_at__isnull=False),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(state, state.capitalize()) for state in self.states]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(self.states.get(self.value() or "", Q()))


@admin.register(Operator)
class OperatorAdmin(HistoryAdmin):
    list_display = ["name", "people", "approved_at", "suspended_at", "monthly_budget"]
    list_filter = [OperatorStateFilter]
    search_fields = ["name", "members__user__email"]
    ordering = [F("approved_at").desc(nulls_first=True), "name"]
    readonly_fields = ["people", "approved_at", "suspended_at"]
    fields = ["name", *readonly_fields, "monthly_budget", "monthly_token_cap"]
    actions = ["approve", "suspend", "reinstate"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Operator]:
        return super().get_queryset(request).prefetch_related("members__user")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """One at a time, and only a sign-up that was never approved."""
        return bool(obj and not obj.approved_at and super().has_delete_permission(request, obj))

    def save_model(self, request: HttpRequest, obj: Operator, form: Any, change: bool) -> None:
        # Saving every field could undo an approval given while this request ran.
        obj.save(update_fields=form.changed_data if change else None)
        if "_approve" in request.POST:
            self.approve(request, Operator.objects.filter(pk=obj.pk))

    def people(self, operator: Operator) -> str:
        members = operator.members.all() if operator.pk else []
        return listed((member.user.email or str(member.user) for member in members), most=3)

    @admin.action(
        description="Approve this operator",
        description_plural="Approve the selected operators",
        permissions=["change"],
        location=EVERYWHERE,
    )
    def approve(self, request: HttpRequest, selected: QuerySet[Operator]) -> None:
        self._apply(request, selected, approve_operator, "Approved")

    @admin.action(
        description="Suspend this operator",
        description_plural="Suspend the selected operators",
        permissions=["change"],
        location=EVERYWHERE,
    )
    def suspend(self, request: HttpRequest, selected: QuerySet[Operator]) -> None:
        self._apply(request, selected, suspend_operator, "Suspended")

    @admin.action(
        description="End this operator's suspension",
        description_plural="End the selected operators' suspensions",
        permissions=["change"],
        location=EVERYWHERE,
    )
    def reinstate(self, request: HttpRequest, selected: QuerySet[Operator]) -> None:
        self._apply(request, selected, reinstate_operator, "Reinstated")

    def _apply(
        self,
        request: HttpRequest,
        selected: QuerySet[Operator],
        change: Callable[[Operator], bool],
        done: str,
    ) -> None:
        changed = [operator.name for operator in selected if change(operator)]
        self.message_user(request, f"{done} {listed(changed)}." if changed else "No change.")


@admin.register(Member)
class MemberAdmin(HistoryAdmin):
    list_display = ["user", "operator", "is_owner"]
    list_select_related = ["user", "operator"]
    autocomplete_fields = ["user", "operator"]


@admin.register(Agent)
class AgentAdmin(Permanent, HistoryAdmin):
    list_display = ["name", "slug", "operator"]
    list_select_related = ["operator"]
    search_fields = ["name", "slug"]
    autocomplete_fields = ["operator"]
    ordering = ["slug"]
    # The log names an agent by its slug.
    readonly_fields = ["slug"]


@admin.register(AgentVersion)
class AgentVersionAdmin(ReadOnlyAdmin):
    list_display = ["label", "agent", "model", "declared_at"]
    list_select_related = ["agent"]
    search_fields = ["agent__slug"]
    fields = ["agent", "label", "model", "declared_at", "prompt_and_tools"]

    def prompt_and_tools(self, version: AgentVersion) -> str:
        return blob_text(version.harness)
