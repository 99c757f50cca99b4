from django.contrib import admin
from simple_history.admin import SimpleHistoryAdmin

from evaluations.ledger.admin import Permanent, ReadOnlyAdmin, as_json, blob_text
from evaluations.scoring.models import (
    Adoption,
    Definition,
    Judge,
    JudgeProfile,
    Panel,
    Rubric,
    Seat,
    Suite,
    SuiteCase,
    SuiteVersion,
)


@admin.register(Rubric, Judge, Panel)
class DefinitionAdmin(ReadOnlyAdmin):
    list_display = ["name", "version", "digest", "created_at"]
    search_fields = ["name", "^digest"]
    fields = ["name", "version", "digest", "created_at", "definition"]

    def definition(self, row: Definition) -> str:
        return as_json(row.document)


@admin.register(JudgeProfile)
class JudgeProfileAdmin(Permanent, SimpleHistoryAdmin):
    list_display = ["judge", "api_key_env", "input_price", "output_price", "retires_on"]
    list_select_related = ["judge"]
    readonly_fields = ["judge", "lane"]


@admin.register(Seat)
class SeatAdmin(ReadOnlyAdmin):
    list_display = ["panel", "judge"]
    list_select_related = ["panel", "judge"]


@admin.register(Suite)
class SuiteAdmin(Permanent, SimpleHistoryAdmin):
    list_display = ["name", "certifying", "allows_uploads"]
    readonly_fields = ["name", "certifying"]


@admin.register(SuiteVersion)
class SuiteVersionAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "rubric", "case_count", "created_at"]
    list_select_related = ["suite", "rubric"]


@admin.register(SuiteCase)
class SuiteCaseAdmin(ReadOnlyAdmin):
    list_display = ["key", "version"]
    list_select_related = ["version__suite"]
    search_fields = ["key"]
    fields = ["version", "key", "text"]

    def text(self, case: SuiteCase) -> str:
        return blob_text(case.content)


@admin.register(Adoption)
class AdoptionAdmin(ReadOnlyAdmin):
    list_display = ["adopted_at", "version", "panel"]
    list_select_related = ["version__suite", "panel"]
