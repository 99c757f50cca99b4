from django.contrib import admin
from django.http import HttpRequest
from simple_history.admin import SimpleHistoryAdmin

from certification.certificates.models import (
    Certificate,
    CertificateQuerySet,
    Decision,
    PolicyVersion,
    Resolution,
    Review,
    Tier,
)
from evaluations.ledger.admin import ReadOnlyAdmin


@admin.register(Tier)
class TierAdmin(SimpleHistoryAdmin):
    list_display = ["name", "threshold", "floors"]


@admin.register(Certificate)
class CertificateAdmin(ReadOnlyAdmin):
    list_display = ["id", "agent", "suite", "tier", "state_label", "issued_at", "expires_at"]
    list_select_related = ["agent", "suite"]
    search_fields = ["agent__slug"]

    def get_queryset(self, request: HttpRequest) -> CertificateQuerySet:
        return Certificate.objects.with_state()


@admin.register(Review)
class ReviewAdmin(ReadOnlyAdmin):
    list_display = ["cause", "agent", "suite", "opened_at", "due_at", "resolution__at"]
    list_select_related = ["agent", "suite", "resolution"]
    list_filter = [("resolution", admin.EmptyFieldListFilter), "cause"]
    ordering = ["due_at"]


@admin.register(Decision)
class DecisionAdmin(ReadOnlyAdmin):
    list_display = ["kind", "agent", "suite", "decided_by", "recorded_at"]
    list_select_related = ["agent", "suite", "decided_by"]


admin.site.register([PolicyVersion, Resolution], ReadOnlyAdmin)
