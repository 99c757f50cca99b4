"""Asking for every address, as anybody, without changing the programme."""

import copy
from urllib.parse import urlsplit

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db import transaction
from django.urls import get_resolver, resolve, reverse

from tests.acceptance.routes import Route

_FORM = "application/x-www-form-urlencoded"
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_TURNED_AWAY = ("/accounts/login/", "/admin/login/", "/console/join/")


def ask(client, method, address):
    cookies = copy.deepcopy(client.cookies)
    with transaction.atomic():
        response = client.generic(method, address, urlsplit(address).query, _FORM)
        body = response.getvalue().decode()
        transaction.set_rollback(True)
    client.cookies = cookies
    response.body = body
    return response


def is_refusal(response):
    sent_to = response.get("Location", "")
    return response.status_code in (401, 403, 404, 405) or sent_to.startswith(_TURNED_AWAY)


def unlisted(routes):
    """The site's patterns, and its API views' methods, that none of these routes reaches."""
    reached = set()
    for route in routes:
        pattern = resolve(urlsplit(route.address).path).route
        reached |= {pattern, f"{route.method} {pattern}"}
    return set(_patterns(get_resolver().url_patterns)) - reached


def _patterns(entries, prefix=""):
    for entry in entries:
        pattern = prefix + str(entry.pattern).removeprefix("^") if prefix else str(entry.pattern)
        if hasattr(entry, "url_patterns"):
            yield from _patterns(entry.url_patterns, pattern)
        elif view := getattr(entry.callback, "cls", None):
            yield from (f"{m} {pattern}" for m in _METHODS if hasattr(view, m.lower()))
        else:
            yield pattern


def model_pages():
    """The admin's own pages for each model, and apart from them, the page of each row."""
    pages, rows = [], []
    for model in admin.site._registry:
        base = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        keys = [quote(pk) for pk in model._default_manager.values_list("pk", flat=True)]
        row = f"{base}{keys[0] if keys else 1}/"
        pages += [base, f"{base}add/", row, f"{row}change/", f"{row}delete/", f"{row}history/"]
        if hasattr(model, "history"):
            version = model.history.first()
            pages.append(f"{row}history/{version.history_id if version else 1}/")
        rows += [f"{base}{key}/change/" for key in keys[1:]]
    return [Route(page, None) for page in pages], [Route(page, None) for page in rows]
