from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from certification.commitments import receipts
from certification.commitments.models import Commitment
from evaluations.ledger.admin import ReadOnlyAdmin


@admin.register(Commitment)
class CommitmentAdmin(ReadOnlyAdmin):
    """Shows neither the private link nor the buyer's reference."""

    list_display = ["id", "event__agent", "event", "committed_at", "confirmed_at"]
    list_select_related = ["event__agent"]
    fields = ["id", "event", "certificate", "committed_at", "email", "confirmed_at"]
    search_fields = ["=email", "event__agent__slug"]
    ordering = ["-committed_at"]
    actions = ["forget_addresses"]

    def has_forget_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("certification.change_commitment")

    @admin.action(description="Forget the holders' e-mail addresses", permissions=["forget"])
    def forget_addresses(self, request: HttpRequest, commitments: QuerySet[Commitment]) -> None:
        for commitment in commitments:
            receipts.forget_address(commitment)
        self.message_user(request, "The addresses are forgotten. The receipts still stand.")
