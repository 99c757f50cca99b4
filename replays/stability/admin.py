from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import escape

from evaluations.errors import Refused
from evaluations.evidence.models import Transcript
from evaluations.ledger.admin import EVERYWHERE, AddedByForm, ReadOnlyAdmin, form_page, staff_page
from evaluations.ledger.forms import StaffForm
from evaluations.work import jobs
from replays.stability import calibration, canary
from replays.stability.models import Canary, CanaryRound, StaffScore, Tally


class StaffScoreForm(StaffForm):
    answer = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: Any, transcript: Transcript) -> None:
        super().__init__(data, initial={"answer": transcript.pk})
        self.transcript = transcript
        rubric = transcript.evidence.suite_version.rubric.spec
        self._names = {f"score_{n}": d.name for n, d in enumerate(rubric.judged)}
        for field, dimension in zip(self._names, rubric.judged, strict=True):
            self.fields[field] = forms.FloatField(
                label=f"{dimension.name}, from {rubric.low:g} to {rubric.high:g}",
                # Forms print help text as it is, and this is somebody's own.
                help_text=escape(dimension.description),
                min_value=rubric.low,
                max_value=rubric.high,
            )

    def save(self, by: User) -> StaffScore:
        scores = {name: self.cleaned_data[field] for field, name in self._names.items()}
        return calibration.score_answer(self.transcript, scores, by=by)


@admin.register(StaffScore)
class StaffScoreAdmin(AddedByForm):
    list_display = ["scored_at", "scored_by", "transcript__case", "scores"]
    list_select_related = ["scored_by", "transcript__case"]
    change_list_template = "drift/admin/calibration.html"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"calibrations": calibration.calibrations})

    def add_page(self, request: HttpRequest) -> HttpResponse:
        user, posted = cast(User, request.user), request.POST.get("answer", "")
        if posted.isdecimal() and len(posted) < 19:
            transcript = calibration.open_to(user).filter(pk=posted).first()
            if transcript is None:
                return redirect(request.path)
        elif (transcript := calibration.next_answer(user)) is None:
            intro = "No judged answer is left for you to score."
            return staff_page(request, "drift/admin/score.html", {"title": intro})
        form = StaffScoreForm(request.POST if posted.isdecimal() else None, transcript)
        if form.submit(request):
            messages.success(request, "Saved. Here is the next answer.")
            return redirect(request.path)
        title = "Score an answer"
        return form_page(request, form, title, "drift/admin/score.html", transcript=transcript)


@admin.register(Canary)
class CanaryAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "panel", "baseline"]
    list_select_related = ["panel", "baseline"]
    actions = ["run_now"]

    @admin.action(description="Run a round now", permissions=["run"], location=EVERYWHERE)
    def run_now(self, request: HttpRequest, selected: QuerySet[Canary]) -> None:
        for each in selected:
            try:
                messages.success(request, f"{canary.start_round(each)} is under way.")
            except Refused as refusal:
                messages.error(request, str(refusal))
        jobs.wake_workers()

    def has_run_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("replays.add_canaryround")


@admin.register(CanaryRound)
class CanaryRoundAdmin(ReadOnlyAdmin):
    list_display = ["started_at", "canary__panel", "result"]
    list_select_related = ["canary__panel"]
    fields = ["canary", "run", "started_at", "result"]

    def result(self, ended: CanaryRound) -> str:
        if ended.alarms is None:
            return "Under way"
        return " ".join(alarm["text"] for alarm in ended.alarms) or "No change"


@admin.register(Tally)
class TallyAdmin(ReadOnlyAdmin):
    evidence_path = "event__evidence__"
    list_display = ["event", "judge", "asked", "failed", "delta_share"]
    list_select_related = ["event", "judge"]
