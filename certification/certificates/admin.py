from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html, format_html_join

from certification.certificates import screens
from certification.certificates.forms import PolicyForm
from certification.certificates.models import (
    Certificate,
    CertificateQuerySet,
    Decision,
    PolicyVersion,
    Resolution,
    Review,
    State,
    Tier,
)
from certification.site.filters import score
from evaluations.ledger.admin import AddedByForm, HistoryAdmin, ReadOnlyAdmin, form_page


@admin.register(Tier)
class TierAdmin(HistoryAdmin):
    list_display = ["name", "threshold", "floors"]


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[Any]:
        return State.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(state=self.value()) if self.value() else queryset


@admin.register(Certificate)
class CertificateAdmin(ReadOnlyAdmin):
    list_display = ["agent", "suite", "tier", "state_now", "issued_at", "expires_at"]
    list_select_related = ["agent", "suite"]
    list_filter = [StateFilter]
    search_fields = ["agent__slug", "agent__name"]
    readonly_fields = ["state_now"]

    def get_queryset(self, request: HttpRequest) -> CertificateQuerySet:
        return Certificate.objects.with_state()

    @admin.display(description="state")
    def state_now(self, certificate: Certificate) -> str:
        tag = '<span class="tag {}">{}</span>'
        return format_html(tag, certificate.state, certificate.state_label)


class WaitingFilter(admin.SimpleListFilter):
    """The queue is what waits, so that is what it shows unless asked."""

    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("overdue", "Overdue"), ("decided", "Decided")]

    def choices(self, changelist: Any) -> Iterator[Any]:
        default, *others = super().choices(changelist)
        yield from ({**default, "display": "Waiting"}, *others)

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        reviews = queryset.filter(resolution__isnull=self.value() != "decided")
        return reviews.filter(due_at__lte=timezone.now()) if self.value() == "overdue" else reviews


@admin.register(Review)
class ReviewAdmin(ReadOnlyAdmin):
    list_display = ["subject", "due", "cause", "holds", "score", "evidence_due"]
    list_display_links = None
    list_select_related = ["agent", "suite", "certificate", "resolution", "event"]
    list_filter = [WaitingFilter, "cause"]
    search_fields = ["agent__slug", "agent__name"]
    ordering = ["due_at", "pk"]
    show_facets = admin.ShowFacets.NEVER

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("decide/<int:agent_id>/<int:suite_id>/", guarded(screens.decision), name="decide"),
            path("replay/<uuid:pk>/", guarded(screens.replay), name="replay-event"),
            path("cases/<uuid:pk>/", guarded(screens.cases), name="read-cases"),
            *super().get_urls(),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Review]:
        asked = Decision.objects.filter(
            agent=OuterRef("agent"),
            suite=OuterRef("suite"),
            kind=Decision.Kind.REQUEST_EVIDENCE,
            recorded_at__gte=OuterRef("opened_at"),
        )
        latest = asked.order_by("-leaf_id").values("evidence_due")[:1]
        return Review.objects.annotate(asked_by=Subquery(latest))

    @admin.display(description="agent and suite", ordering="agent__name")
    def subject(self, review: Review) -> str:
        url = reverse("admin:decide", args=[review.agent_id, review.suite_id])
        return format_html('<a href="{}">{} on {}</a>', url, review.agent, review.suite)

    @admin.display(ordering="due_at")
    def due(self, review: Review) -> str:
        day = date_format(review.due_at)
        if hasattr(review, "resolution"):
            return day
        if review.due_at <= timezone.now():
            return format_html('{} <span class="tag revoked">Overdue</span>', day)
        if review.is_adverse:
            return format_html('{} <span class="tag under_review">Lapses then</span>', day)
        return day

    @admin.display(description="certificate")
    def holds(self, review: Review) -> str | None:
        return review.certificate.tier if review.certificate else None

    def score(self, review: Review) -> str:
        event = review.event
        return format_html('<a href="{}">{}</a>', event.get_absolute_url(), score(event.composite))

    @admin.display(description="evidence due")
    def evidence_due(self, review: Any) -> Any:
        return review.asked_by


@admin.register(Decision)
class DecisionAdmin(ReadOnlyAdmin):
    list_display = ["kind", "agent", "suite", "decided_by", "recorded_at"]
    list_select_related = ["agent", "suite", "decided_by"]
    list_filter = ["kind"]
    search_fields = ["agent__slug", "agent__name"]


@admin.register(PolicyVersion)
class PolicyVersionAdmin(AddedByForm):
    list_display = ["__str__", "recorded_at"]
    fields = ["number", "recorded_at", "text"]

    def add_page(self, request: HttpRequest) -> HttpResponse:
        form = PolicyForm(request.POST or None)
        if policy := form.submit(request):
            self.log_addition(request, policy, "Published.")
            self.message_user(request, f"Version {policy.number} is published.")
            return redirect("admin:certification_policyversion_changelist")
        intro = (
            "A published version cannot be changed or withdrawn. New certificates link to it, "
            "and earlier ones keep their own. The wording changes no rule."
        )
        return form_page(request, form, "Publish a policy version", intro=intro, button="Publish")

    def text(self, policy: PolicyVersion) -> str:
        clauses = ((clause["title"], clause["text"]) for clause in policy.clauses)
        return format_html_join("", "<p><strong>{}.</strong> {}</p>", clauses)


admin.site.register(Resolution, ReadOnlyAdmin)
