from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest


def page_of(request: HttpRequest, rows: Any, size: int = 25) -> Page:
    """The page that `?page=` asks for, or the nearest. `parts/pages.html` draws its links."""
    return Paginator(rows, size).get_page(request.GET.get("page"))
