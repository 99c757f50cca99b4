from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from evaluations.agents.models import Token
from evaluations.agents.tokens import revoke_tokens
from evaluations.ledger.admin import ReadOnlyAdmin


@admin.register(Token)
class TokenAdmin(ReadOnlyAdmin):
    list_display = ["name", "ending", "operator", "agent", "scopes", "last_used_on", "revoked_at"]
    list_select_related = ["operator", "agent"]
    search_fields = ["name", "ending", "operator__name", "agent__slug"]
    exclude = ["digest"]
    actions = ["revoke"]

    @admin.action(description="Revoke the selected tokens", permissions=["revoke"])
    def revoke(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        self.message_user(request, f"Revoked {revoke_tokens(tokens)}.")

    def has_revoke_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("evaluations.change_token")
