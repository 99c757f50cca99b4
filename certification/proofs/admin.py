from typing import Any, cast

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from certification.proofs import erasure
from certification.proofs.models import ErasedText, Erasure, Rotation
from evaluations.errors import Refused
from evaluations.events.models import Event
from evaluations.evidence.models import Evidence
from evaluations.ledger.admin import ReadOnlyAdmin
from evaluations.scoring.models import SuiteCase

MOST_SHOWN = 50


class ErasureForm(forms.Form):
    phrase = forms.CharField(
        label="Text to find",
        required=False,
        widget=forms.TextInput({"autocomplete": "off", "size": 50}),
        help_text="Every stored text that holds it is erased whole. What you type is not kept.",
    )
    event = forms.UUIDField(label="Or an event's id", required=False)
    case = forms.CharField(label="and a case's id", required=False, max_length=200)
    reason = forms.CharField(
        widget=forms.Textarea({"rows": 3}),
        help_text="It goes in the log for good, so do not repeat the text or name the person.",
    )

    def plan(self) -> erasure.Plan:
        phrase, event, case = (self.cleaned_data[name] for name in ("phrase", "event", "case"))
        if phrase and not (event or case):
            return erasure.plan_for_phrase(phrase)
        if event and case and not phrase:
            return erasure.plan_for_case(Event.objects.find(str(event)), case)
        raise Refused("Give either the text to find, or an event and a case.")


@admin.register(Erasure)
class ErasureAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "recorded_at", "erased_by", "reason"]
    list_select_related = ["erased_by"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("certification.add_erasure")

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Show what would go, then erase exactly what was shown."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        form, preview = ErasureForm(request.POST or None), {}
        if form.is_valid():
            try:
                plan = form.plan()
                if "erase" in request.POST and request.POST.get("shown") == plan.digest:
                    reason, by = form.cleaned_data["reason"], cast(User, request.user)
                    done = erasure.erase(plan, reason=reason, by=by)
                    self.message_user(request, f"Erased, as entry {done.leaf_id} of the log.")
                    return redirect("admin:certification_erasure_changelist")
                preview = _preview(plan)
            except Refused as refusal:
                form.add_error(None, str(refusal))
        frame = self.admin_site.each_context(request) | {"title": "Erase text", "opts": self.opts}
        return render(request, "proofs/erase.html", frame | preview | {"form": form})


@admin.register(ErasedText)
class ErasedTextAdmin(ReadOnlyAdmin):
    list_display = ["blob", "erasure"]
    list_select_related = ["blob", "erasure"]


@admin.register(Rotation)
class RotationAdmin(ReadOnlyAdmin):
    list_display = ["recorded_at", "retired", "successor"]


def _preview(plan: erasure.Plan) -> dict[str, Any]:
    evidence = Evidence.objects.filter(pk__in=sorted(plan.evidence)[:MOST_SHOWN])
    cases = SuiteCase.objects.filter(pk__in=sorted(plan.cases)[:MOST_SHOWN])
    return {
        "plan": plan,
        "evidence": evidence.select_related("agent", "suite_version__suite"),
        "cases": cases.select_related("version__suite"),
    }
