from django.contrib import admin
from simple_history.admin import SimpleHistoryAdmin

from evaluations.ledger.admin import Permanent, ReadOnlyAdmin
from replays.drift.models import Comparison, Drift, DriftSettings, Pair


@admin.register(DriftSettings)
class DriftSettingsAdmin(Permanent, SimpleHistoryAdmin):
    pass


admin.site.register([Drift, Pair, Comparison], ReadOnlyAdmin)
