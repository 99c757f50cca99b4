"""Asking for every address, as anybody, without changing the programme."""

import copy

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db import transaction
from django.urls import get_resolver, reverse

from tests.acceptance.routes import Route

_TURNED_AWAY = ("/accounts/login/", "/admin/login/", "/console/join/")


def ask(client, method, address):
    cookies = copy.deepcopy(client.cookies)
    with transaction.atomic():
        response = client.generic(method, address)
        body = response.getvalue().decode()
        transaction.set_rollback(True)
    client.cookies = cookies
    response.body = body
    return response


def is_refusal(response):
    sent_to = response.get("Location", "")
    return response.status_code in (401, 403, 404, 405) or sent_to.startswith(_TURNED_AWAY)


def all_patterns(patterns=None, prefix=""):
    """Each as `ResolverMatch.route` gives it."""
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(entry.pattern).removeprefix("^") if prefix else str(entry.pattern)
        if hasattr(entry, "url_patterns"):
            yield from all_patterns(entry.url_patterns, route)
        else:
            yield route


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
