import json
from functools import cached_property
from typing import Any, cast

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.html import format_html
from simple_history.admin import SimpleHistoryAdmin

from evaluations.ledger.forms import StaffForm
from evaluations.ledger.models import Blob, Leaf

# The `location` of an action that is offered on a row's own page as well as on the list.
EVERYWHERE = list(admin.ActionLocation)


class BoundedPaginator(Paginator):
    """Counting millions of judgments would take longer than all the rest of the page."""

    most = 10_000

    @cached_property
    def count(self) -> int:
        return cast(QuerySet, self.object_list).order_by().values("pk")[: self.most].count()


class Permanent:
    """For rows that the product creates and that nobody deletes."""

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class BaseAdmin(admin.ModelAdmin):
    list_per_page = 50
    paginator = BoundedPaginator
    show_full_result_count = False


class ReadOnlyAdmin(Permanent, BaseAdmin):
    # The path from a row to its evidence. Operators' practice is hidden, from superusers too.
    evidence_path: str | None = None

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> Any:
        rows = super().get_queryset(request)
        if self.evidence_path is None:
            return rows
        practice = {"suite_version__suite__certifying": False, "agent__operator__isnull": False}
        return rows.exclude(**{self.evidence_path + key: value for key, value in practice.items()})


class AddedByForm(ReadOnlyAdmin):
    """For records that staff add on a page of their own, and that never change afterwards."""

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return admin.ModelAdmin.has_add_permission(self, request)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> Any:
        if not self.has_add_permission(request):
            raise PermissionDenied
        return self.add_page(request)

    def add_page(self, request: HttpRequest) -> HttpResponse:
        raise NotImplementedError


class HistoryAdmin(BaseAdmin, SimpleHistoryAdmin):
    """History to read. Reverting would restore read-only fields too, for anyone who may view."""

    # The library's own has an inline style, which the CSP refuses.
    object_history_list_template = "staff/parts/history.html"

    def revert_disabled(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def history_form_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.method == "POST":
            raise PermissionDenied
        return super().history_form_view(request, *args, **kwargs)


def require(request: HttpRequest, permission: str) -> None:
    if not request.user.has_perm(permission):
        raise PermissionDenied


def staff_page(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    return TemplateResponse(request, template, admin.site.each_context(request) | context)


def form_page(
    request: HttpRequest,
    form: StaffForm,
    title: str,
    template: str = "staff/form.html",
    **more: Any,
) -> HttpResponse:
    return staff_page(request, template, {"form": form, "title": title, **more})


def as_json(value: Any) -> str:
    return format_html("<pre>{}</pre>", json.dumps(value, indent=2, ensure_ascii=False))


def blob_text(blob: Blob | None) -> str:
    if blob is None:
        return "None"
    return "Erased" if blob.body is None else as_json(blob.value)


@admin.register(Leaf)
class LeafAdmin(ReadOnlyAdmin):
    list_display = ["index", "kind", "recorded_at"]
    fields = ["index", "kind", "format", "recorded_at", "content"]

    def get_queryset(self, request: HttpRequest) -> Any:
        leaves = super().get_queryset(request).defer("body")
        return leaves.exclude(event__suite__certifying=False, event__agent__operator__isnull=False)

    def content(self, leaf: Leaf) -> str:
        return as_json(leaf.document["content"])


@admin.register(Blob)
class BlobAdmin(ReadOnlyAdmin):
    """Shows no text: a judge's reply must stay unread until its run has ended."""

    list_display = ["id", "digest", "owner"]
    exclude = ["body"]
    list_select_related = ["owner"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("body")
