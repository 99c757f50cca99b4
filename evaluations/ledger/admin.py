import json
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html

from evaluations.ledger.models import Blob, Leaf


class Permanent:
    """For rows that the product creates and that nobody deletes."""

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReadOnlyAdmin(Permanent, admin.ModelAdmin):
    show_full_result_count = False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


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
