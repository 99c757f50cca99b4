from typing import Any, cast

from django.contrib import admin, messages
from django.db.models import OuterRef, Prefetch, Subquery
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path

from evaluations.errors import Refused, listed
from evaluations.ledger.admin import (
    EVERYWHERE,
    AddedByForm,
    HistoryAdmin,
    Permanent,
    ReadOnlyAdmin,
    as_json,
    blob_text,
    form_page,
    require,
)
from evaluations.scoring import forms, judge_forms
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
from evaluations.scoring.trial import try_judge


def definition_page(
    model_admin: admin.ModelAdmin, request: HttpRequest, form_class: type[forms.EntryForm]
) -> HttpResponse:
    """Adds one or, with `?from=`, the next version of one."""
    kind, base = model_admin.opts.model_name, None
    if "from" in request.GET and not (base := model_admin.get_object(request, request.GET["from"])):
        raise Http404
    if "more" in request.POST:
        form = form_class(base, initial=request.POST.dict())
    else:
        form = form_class(base, request.POST or None, request.FILES or None)
    if "try" in request.POST and isinstance(form, judge_forms.JudgeForm):
        if judge := form.unsaved_judge():
            _report_trial(request, judge)
    elif saved := form.submit(request):
        row, changed = saved
        if changed:
            model_admin.log_addition(request, row, "Defined.")
        messages.success(request, f"Saved {row}." if changed else f"{row} needed no new version.")
        return redirect(f"admin:evaluations_{kind}_change", row.pk)
    title = f"New version of {kind} {base.name}" if base else f"Add a {kind}"
    return form_page(request, form, title, intro=form.intro)


def _report_trial(request: HttpRequest, judge: Judge) -> None:
    try:
        messages.success(request, try_judge(judge))
    except Refused as refusal:
        messages.warning(request, f"{refusal} This is advice only: the judge can still be used.")


class DefinitionAdmin(AddedByForm):
    entry_form: type[forms.EntryForm]
    list_display = ["name", "version", "summary", "hash", "created_at"]
    search_fields = ["name", "^digest"]
    fields = ["name", "version", "summary", "digest", "created_at", "definition"]

    def add_page(self, request: HttpRequest) -> HttpResponse:
        return definition_page(self, request, self.entry_form)

    def hash(self, row: Definition) -> str:
        return row.digest[:12]

    def definition(self, row: Definition) -> str:
        return as_json(row.document)


@admin.register(Rubric)
class RubricAdmin(DefinitionAdmin):
    entry_form = forms.RubricForm

    @admin.display(description="dimensions")
    def summary(self, rubric: Rubric) -> str:
        return listed(dimension.name for dimension in rubric.spec.dimensions)


@admin.register(Judge)
class JudgeAdmin(DefinitionAdmin):
    entry_form = judge_forms.JudgeForm
    actions = ["trial"]

    @admin.display(description="model")
    def summary(self, judge: Judge) -> str:
        return judge.spec.model + (" (a floating alias)" if judge.spec.is_floating else "")

    @admin.action(description="Make a trial call", permissions=["add"], location=EVERYWHERE)
    def trial(self, request: HttpRequest, selected: Any) -> None:
        if selected.count() > 1:
            messages.warning(request, "Try one judge at a time: you wait for its answer.")
        else:
            _report_trial(request, selected.get())


@admin.register(Panel)
class PanelAdmin(DefinitionAdmin):
    entry_form = forms.PanelForm

    def get_queryset(self, request: HttpRequest) -> Any:
        return Panel.objects.prefetch_related(Prefetch("judges", Judge.objects.order_by("name")))

    @admin.display(description="judges")
    def summary(self, panel: Panel) -> str:
        return listed(map(str, panel.judges.all()), most=25)


@admin.register(JudgeProfile)
class JudgeProfileAdmin(Permanent, HistoryAdmin):
    form = judge_forms.JudgeProfileForm
    list_display = ["judge", "api_key_env", "input_price", "output_price", "retires_on"]
    list_select_related = ["judge"]
    search_fields = ["judge__name"]
    readonly_fields = ["judge", "lane"]


@admin.register(Seat)
class SeatAdmin(ReadOnlyAdmin):
    list_display = ["panel", "judge"]
    list_select_related = ["panel", "judge"]


@admin.register(Suite)
class SuiteAdmin(HistoryAdmin):
    """The programme's suites. An operator's own are private, here and in the tables below."""

    list_display = ["name", "version", "panel", "certifying", "allows_uploads"]
    search_fields = ["name"]
    ordering = ["name"]
    fields = ["name", "certifying", "version", "panel", "description", "allows_uploads"]
    readonly_fields = ["name", "certifying", "version", "panel"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.first_panel_view)
        return [path("<int:pk>/first-panel/", view, name="first-panel"), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> Any:
        current = Adoption.objects.filter(suite=OuterRef("pk")).order_by("-pk")
        return Suite.objects.annotate(
            version_number=Subquery(current.values("version__number")[:1]),
            panel_name=Subquery(current.values("panel__name")[:1]),
            panel_version=Subquery(current.values("panel__version")[:1]),
        )

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> Any:
        require(request, "evaluations.add_suite")
        return definition_page(self, request, forms.SuiteForm)

    def first_panel_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        require(request, "evaluations.add_adoption")
        if (suite := self.get_object(request, str(pk))) is None:
            raise Http404
        form = forms.FirstPanelForm(suite, request.POST or None)
        if adoption := form.submit(request):
            self.log_change(request, suite, f"Gave it panel {adoption.panel}.")
            messages.success(request, f"{suite} will be judged by panel {adoption.panel}.")
            return redirect("admin:evaluations_suite_change", pk)
        return form_page(request, form, f"Choose the first panel of {suite}")

    def version(self, suite: Any) -> int | None:
        return cast(int | None, suite.version_number)

    def panel(self, suite: Any) -> str:
        return f"{suite.panel_name} v{suite.panel_version}" if suite.panel_name else "None yet"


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
