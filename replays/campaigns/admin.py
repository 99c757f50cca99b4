from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from evaluations.errors import Refused
from evaluations.ledger.admin import (
    EVERYWHERE,
    AddedByForm,
    BaseAdmin,
    Permanent,
    ReadOnlyAdmin,
    form_page,
    require,
)
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring.models import Suite
from replays.campaigns import running
from replays.campaigns.forms import AdoptionForm, WithdrawalForm
from replays.campaigns.models import Campaign, Finding, Item
from replays.drift.models import DriftSettings
from replays.judges.models import Flag, Withdrawal


@admin.register(Campaign)
class CampaignAdmin(Permanent, BaseAdmin):
    list_display = ["__str__", "kind", "suite", "panel", "condition", "replayed", "spent"]
    list_select_related = ["suite", "panel"]
    list_filter = ["state", "kind"]
    actions = ["pause", "resume"]
    readonly_fields = [
        *("kind", "suite", "panel", "note", "started_by", "started_at", "ended_at"),
        *("condition", "replayed", "sample", "links", "estimated", "spent"),
    ]
    fields = [*readonly_fields, "budget", "token_cap"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.adopt_view)
        return [path("adopt/<int:pk>/", view, name="adopt-panel"), *super().get_urls()]

    def view_on_site(self, campaign: Campaign) -> str | None:
        return campaign.get_absolute_url() if campaign.suite.certifying else None

    @locked(Lock.LOG)
    def save_model(self, request: HttpRequest, obj: Campaign, form: Any, change: bool) -> None:
        # Workers may have moved it on since the form was read.
        obj.save(update_fields=["budget", "token_cap"])

    def adopt_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        require(request, "evaluations.add_adoption")
        suite = get_object_or_404(Suite, pk=pk)
        form = AdoptionForm(request.POST or None, suite, initial=request.GET.dict())
        result = form.submit(request) or {}
        if campaign := result.get("campaign"):
            messages.success(request, f"{campaign} is replaying its sample.")
            return redirect("admin:replays_campaign_change", campaign.pk)
        if "campaign" in result:
            messages.success(request, "The panel is adopted. There is nothing to replay.")
            return redirect("admin:evaluations_suite_change", suite.pk)
        return form_page(
            request,
            form,
            f"Change the panel of {suite}",
            "drift/admin/adopt.html",
            quote=result,
            adoption=suite.adoption(),
            settings=DriftSettings.current(),
            campaigns=suite.campaigns.with_lineage()[:5],
        )

    @admin.action(description="Pause", permissions=["change"], location=EVERYWHERE)
    def pause(self, request: HttpRequest, selected: QuerySet[Campaign]) -> None:
        self._each(request, selected, running.pause, "Paused")

    @admin.action(
        description="Resume, or replay what was deferred",
        permissions=["change"],
        location=EVERYWHERE,
    )
    def resume(self, request: HttpRequest, selected: QuerySet[Campaign]) -> None:
        self._each(request, selected, running.resume, "Resumed")

    @admin.display(description="state")
    def condition(self, campaign: Campaign) -> str:
        return f"{campaign.status.capitalize()}. {campaign.obstacle}"

    def replayed(self, campaign: Campaign) -> str:
        progress = campaign.progress
        skipped = f", and {progress.skipped:,} skipped" if progress.skipped else ""
        return f"{progress.done:,} of {progress.total:,}{skipped}"

    def sample(self, campaign: Campaign) -> str:
        return render_to_string("drift/parts/finding.html", {"campaign": campaign})

    def estimated(self, campaign: Campaign) -> str:
        return running.in_words(campaign.estimate)

    def spent(self, campaign: Campaign) -> str:
        return running.in_words(campaign.progress.spent)

    @admin.display(description="see also")
    def links(self, campaign: Campaign) -> str:
        return format_html(
            '<a href="{}?campaign={}">Its replays</a> · <a href="{}?panel={}">Adopt a panel</a>',
            reverse("admin:replays_item_changelist"),
            campaign.pk,
            reverse("admin:adopt-panel", args=[campaign.suite_id]),
            campaign.panel_id,
        )

    def _each(
        self,
        request: HttpRequest,
        selected: QuerySet[Campaign],
        act: Callable[[Campaign], None],
        done: str,
    ) -> None:
        for campaign in selected:
            try:
                act(campaign)
            except Refused as refusal:
                messages.error(request, str(refusal))
            else:
                self.log_change(request, campaign, done)
                messages.success(request, f"{done} {campaign}.")


@admin.register(Item)
class ItemAdmin(ReadOnlyAdmin):
    evidence_path = "event__evidence__"
    list_display = ["event__agent", "campaign", "in_sample", "run__job__state", "skipped_because"]
    list_select_related = ["event__agent", "campaign", "run__job"]
    ordering = ["-campaign", "-in_sample", "-urgency"]


admin.site.register(Finding, ReadOnlyAdmin)


@admin.register(Withdrawal)
class WithdrawalAdmin(AddedByForm):
    list_display = ["judge", "cause", "substitute", "decided_by", "decided_at"]
    list_select_related = ["judge", "substitute", "decided_by"]

    def add_page(self, request: HttpRequest) -> HttpResponse:
        form = WithdrawalForm(request.POST or None, initial=request.GET.dict())
        if outcome := form.submit(request):
            messages.success(request, outcome)
            return redirect("admin:replays_campaign_changelist")
        intro = (
            "Each suite that the judge serves adopts the same panel with the substitute in its "
            "seat, and replays start within the campaign budget. This cannot be undone."
        )
        title = "Retire a judge, or mark it compromised"
        return form_page(request, form, title, intro=intro, button="Withdraw the judge")


@admin.register(Flag)
class FlagAdmin(ReadOnlyAdmin):
    evidence_path = "event__evidence__"
    list_display = ["event", "event__agent", "withdrawal", "raised_at", "correction"]
    list_select_related = ["event__agent", "withdrawal__judge", "correction"]
    list_filter = [("correction", admin.EmptyFieldListFilter)]
