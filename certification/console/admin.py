from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from certification.console.models import EvidenceLink, Invitation, Proposal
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


@admin.register(Invitation)
class InvitationAdmin(ReadOnlyAdmin):
    list_display = ["email", "operator", "sent_at"]
    list_select_related = ["operator"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """They go with an operator whose sign-up is deleted."""
        return request.user.has_perm("evaluations.delete_operator")


@admin.register(Proposal)
class ProposalAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "agent", "created_at", "job"]
    list_select_related = ["agent", "job"]
    exclude = ["sealed_key"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("file")


@admin.register(EvidenceLink)
class EvidenceLinkAdmin(ReadOnlyAdmin):
    list_display = ["recipient", "event__agent", "created_at", "expires_at"]
    list_select_related = ["event__agent"]
    exclude = ["digest"]
