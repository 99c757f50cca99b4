from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from certification.requests import handling
from certification.requests.models import BuyerRequest, Kind, Requester, RequestSettings
from evaluations.errors import Refused
from evaluations.ledger.admin import BaseAdmin, HistoryAdmin, Permanent, ReadOnlyAdmin
from evaluations.scoring.arithmetic import shown
from evaluations.work.calls import Usage
from replays.campaigns.running import in_words

DECISIONS = {"accept": handling.accept, "refuse": handling.refuse}


@admin.register(RequestSettings)
class RequestSettingsAdmin(Permanent, HistoryAdmin):
    pass


class DecisionForm(forms.ModelForm):
    decision = forms.ChoiceField(
        choices=[(name, name.capitalize()) for name in DECISIONS], widget=forms.RadioSelect
    )
    why = forms.CharField(
        label="Reason",
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 3}),
        help_text="The requesters read this. When you ask an operator for evidence, it is public.",
    )

    def clean(self) -> None:
        if self.cleaned_data.get("decision") == "refuse" and not self.cleaned_data.get("why"):
            self.add_error("why", "A refusal needs a reason.")


class RequesterInline(Permanent, admin.TabularInline):
    model = Requester
    fields = readonly_fields = ("email", "note", "asked_at")
    # Its address is the buyer's own private link.
    view_on_site = False


@admin.register(BuyerRequest)
class BuyerRequestAdmin(Permanent, BaseAdmin):
    form = DecisionForm
    inlines = [RequesterInline]
    list_display = ["__str__", "subject", "state", "due_at", "overdue", "estimate"]
    list_filter = ["state", "kind"]
    list_select_related = ["event__agent", "event__suite"]
    search_fields = ["event__agent__name", "requesters__email"]
    ordering = [Case(When(state=BuyerRequest.State.WAITING, then=0), default=1), "due_at"]
    facts = ["kind", "subject", "state", "opened_at", "due_at", "estimate"]
    outcome = ["decided_at", "decided_by", "reason", "evidence_due", "run", "result"]
    readonly_fields = [*facts, *outcome]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        outcome = self.outcome if obj.state != BuyerRequest.State.WAITING else []
        decision = ["decision", "why"] if self.has_change_permission(request, obj) else []
        return [*self.facts, *outcome, *decision]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        is_open = obj is None or obj.state == BuyerRequest.State.WAITING
        awaits_evidence = obj and obj.kind == Kind.EVIDENCE and obj.state in BuyerRequest.OPEN
        return bool(is_open or awaits_evidence) and super().has_change_permission(request, obj)

    def save_model(self, request: Any, obj: BuyerRequest, form: Any, change: bool) -> None:
        decide = DECISIONS[form.cleaned_data["decision"]]
        decide(obj, reason=form.cleaned_data["why"], by=request.user)

    def change_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().change_view(request, *args, **kwargs)
        except Refused as refusal:
            self.message_user(request, str(refusal), messages.ERROR)
            return redirect(request.path)

    @admin.display(description="Agent and score")
    def subject(self, asked: BuyerRequest) -> str:
        event = asked.event
        link = '{} on {}: <a href="{}">{}</a>'
        score = shown(event.composite or 0)
        return format_html(link, event.agent, event.suite, event.get_absolute_url(), score)

    @admin.display(description="Estimated cost")
    def estimate(self, asked: BuyerRequest) -> str:
        return in_words(Usage(asked.estimated_cost, asked.estimated_unpriced_tokens))

    def overdue(self, asked: BuyerRequest) -> str:
        return "Overdue" if asked.is_overdue else ""


@admin.register(Requester)
class RequesterAdmin(ReadOnlyAdmin):
    list_display = ["email", "kind", "asked_at", "request", "cost", "unpriced_tokens"]
    list_select_related = ["request"]
    search_fields = ["email"]
    ordering = ["-asked_at"]
