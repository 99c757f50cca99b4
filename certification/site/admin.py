from django.contrib import admin

from certification.site.models import Tally
from evaluations.ledger.admin import ReadOnlyAdmin


@admin.register(Tally)
class TallyAdmin(ReadOnlyAdmin):
    list_display = ["key", "count", "resets_at"]
