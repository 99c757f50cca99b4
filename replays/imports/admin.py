from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from evaluations.evidence.files import MAX_FILE_BYTES, Source
from evaluations.ledger.admin import AddedByForm, form_page
from evaluations.ledger.forms import StaffForm
from replays.imports.importing import Summary, import_scores
from replays.imports.models import Import
from replays.imports.reading import read_scores


class ImportForm(StaffForm):
    file = forms.FileField(
        help_text="CSV or JSON Lines with agent, case, judge and score, and optionally dimension, "
        "evidence (a digest) and judged_at."
    )
    suite = forms.CharField(max_length=100, help_text="Created if it is new.")
    panel = forms.CharField(
        max_length=100, help_text="A name for the judges in this file. Created if it is new."
    )
    low = forms.FloatField(label="Lowest score on the scale")
    high = forms.FloatField(label="Highest score on the scale")

    def save(self, by: User) -> Summary:
        data = self.cleaned_data
        source = Source(data["file"].name, data["file"].read(MAX_FILE_BYTES + 1))
        scores = read_scores(source, data["low"], data["high"])
        return import_scores(scores, suite=data["suite"], panel=data["panel"])


@admin.register(Import)
class ImportAdmin(AddedByForm):
    evidence_path = "event__evidence__"
    list_display = ["event", "event__agent", "event__panel", "judged_at", "event__recorded_at"]
    list_select_related = ["event__agent", "event__panel"]
    ordering = ["-event__leaf_id"]
    fields = ["event", "judged_at"]

    def add_page(self, request: HttpRequest) -> HttpResponse:
        form = ImportForm(request.POST or None, request.FILES or None)
        if summary := form.submit(request):
            messages.success(request, str(summary))
            return redirect("admin:replays_import_changelist")
        intro = (
            "They go on the record for good, and on a certifying suite they are public. They feed "
            "drift estimates, and never count towards a score or a certificate."
        )
        return form_page(request, form, "Import past scores", intro=intro, button="Import")
