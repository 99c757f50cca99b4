from django.contrib import admin
from simple_history.admin import SimpleHistoryAdmin

from evaluations.ledger.admin import Permanent, ReadOnlyAdmin
from evaluations.programme.models import Mail, Programme, Spend


@admin.register(Programme)
class ProgrammeAdmin(Permanent, SimpleHistoryAdmin):
    pass


@admin.register(Mail)
class MailAdmin(ReadOnlyAdmin):
    list_display = ["subject", "to", "queued_at", "sent_at", "attempts"]
    exclude = ["body"]


@admin.register(Spend)
class SpendAdmin(ReadOnlyAdmin):
    list_display = ["month", "operator", "cost", "unpriced_tokens"]
    list_select_related = ["operator"]
    ordering = ["-month", "-cost"]
