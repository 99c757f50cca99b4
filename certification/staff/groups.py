"""The two staff groups. Their permissions follow by rule, so a new model needs no listing.

Neither gets anything outside our own apps, so neither can touch an account, a group or a log-in.
"""

from typing import Any

from django.contrib.auth.models import Group, Permission, User
from django.db.models import Model

REVIEWER, MANAGER = "Reviewer", "Programme manager"

_APPS = ("certification", "replays", "evaluations")
# Traces, datasets and gate results are the operator's alone.
_PRIVATE_TOPICS = ("evaluations.traces.", "replays.datasets.", "replays.diagnosis.")
# Whoever could write these could join an operator's team, and read all that is private to it.
_VIEW_ONLY = {"member", "invitation"}
# What reviewing takes, besides reading.
_CASEWORK = {"add_decision", "add_run", "change_buyerrequest"}


def create_groups(**signal: Any) -> None:
    """After each migration. It replaces their permissions, so make another group to differ."""
    granted: dict[str, list[Permission]] = {REVIEWER: [], MANAGER: []}
    ours = Permission.objects.filter(content_type__app_label__in=_APPS)
    for permission in ours.select_related("content_type"):
        if model := permission.content_type.model_class():
            for group in _holders(model, permission.codename):
                granted[group].append(permission)
    for name, permissions in granted.items():
        Group.objects.get_or_create(name=name)[0].permissions.set(permissions)


def addresses_of(permission: str) -> list[str]:
    """Of the staff who hold it, to tell them that something waits."""
    staff = User.objects.with_perm(permission).filter(is_staff=True).exclude(email="")
    return list(staff.values_list("email", flat=True))


def is_operators_alone(model: type[Model]) -> bool:
    return model.__module__.startswith(_PRIVATE_TOPICS)


def _holders(model: type[Model], codename: str) -> tuple[str, ...]:
    # A history table is read with the permission of its own model.
    if hasattr(model, "history_id") or is_operators_alone(model):
        return ()
    if codename.startswith("view_") or codename in _CASEWORK:
        return REVIEWER, MANAGER
    return () if model._meta.model_name in _VIEW_ONLY else (MANAGER,)
