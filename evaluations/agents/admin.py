from django.contrib import admin
from simple_history.admin import SimpleHistoryAdmin

from evaluations.agents.models import Agent, AgentVersion, Member, Operator
from evaluations.ledger.admin import Permanent, ReadOnlyAdmin, blob_text


@admin.register(Operator)
class OperatorAdmin(SimpleHistoryAdmin):
    list_display = ["name", "approved_at", "monthly_budget"]
    search_fields = ["name"]
    ordering = ["name"]


@admin.register(Member)
class MemberAdmin(SimpleHistoryAdmin):
    list_display = ["user", "operator", "is_owner"]
    list_select_related = ["user", "operator"]
    autocomplete_fields = ["user", "operator"]


@admin.register(Agent)
class AgentAdmin(Permanent, SimpleHistoryAdmin):
    list_display = ["name", "slug", "operator"]
    list_select_related = ["operator"]
    search_fields = ["name", "slug"]
    autocomplete_fields = ["operator"]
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
