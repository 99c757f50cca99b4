"""The rows that pages read must say what their leaves say."""

from collections.abc import Callable, Iterator
from compression import zstd
from typing import Any

from django.apps import apps
from django.core.exceptions import ObjectDoesNotExist
from django.db import models
from django.db.models import Exists, F, OuterRef
from django.utils.text import capfirst

from certification.certificates import decisions, policy
from certification.certificates.models import Certificate, Decision, PolicyVersion, Resolution
from certification.proofs.audit.events import check_event, differences
from certification.proofs.audit.leaves import describe
from certification.proofs.checking import MALFORMED
from evaluations.events.models import Event
from evaluations.ledger.models import AppendOnly, Leaf, Logged

BATCH = 500


def check_records() -> Iterator[str]:
    orphans = Leaf.objects.order_by("index")
    for model in _models(Logged):
        rows = model._default_manager.select_related("leaf", *_JOINED.get(model, []))
        for row in rows.order_by("leaf_id").iterator(BATCH):
            yield from _check_record(row)
        orphans = orphans.filter(~Exists(model._default_manager.filter(leaf=OuterRef("pk"))))
    for leaf in orphans.iterator(BATCH):
        yield f"{describe(leaf)} has lost its record."
    for pk in Certificate.objects.filter(granted_by=None).values_list("pk", flat=True).iterator():
        yield f"Certificate {pk} was granted by no decision."
    for resolution in Resolution.objects.exclude(at=F("decision__recorded_at")).iterator():
        yield f"{resolution} is not dated as its decision is."


def check_references() -> Iterator[str]:
    """A deleted row shows in the rows that pointed to it."""
    for model in _models(AppendOnly):
        for link in model._meta.concrete_fields:
            if not isinstance(link, models.ForeignKey):
                continue
            target = link.related_model._base_manager.filter(pk=OuterRef(link.attname))
            dangling = model._default_manager.filter(~Exists(target)).exclude(**{link.name: None})
            for pk, missing in dangling.values_list("pk", link.attname).iterator():
                name, needed = model._meta.verbose_name, link.related_model._meta.verbose_name
                yield f"{capfirst(needed)} {missing} has been deleted: {name} {pk} needs it."


def _check_record(row: Logged) -> Iterator[str]:
    name = f"{capfirst(row._meta.verbose_name)} {row.pk} (entry {row.leaf_id})"
    try:
        if row.recorded_at != row.leaf.recorded_at:
            yield f"{name} differs from the log in recorded_at."
        check = _CHECKS.get(type(row), _check_own_content)
        for problem in check(row, row.leaf.document["content"]):
            yield f"{name} {problem}"
    except (*MALFORMED, ObjectDoesNotExist, zstd.ZstdError) as error:
        yield f"{name} does not fit its entry: {error!r}."


def _check_decision(decision: Decision, content: Any) -> Iterator[str]:
    yield from differences(decisions.leaf_content(decision), content)
    if held := decision.grants:
        columns = ("agent_id", "suite_id", "event_id")
        changed = [name for name in columns if getattr(held, name) != getattr(decision, name)]
        changed += ["issued_at"] * (held.issued_at != decision.recorded_at)
        if changed:
            yield f"granted certificate {held.pk}, which differs in {', '.join(changed)}."


def _check_policy(version: PolicyVersion, content: Any) -> Iterator[str]:
    return differences(policy.leaf_content(version), content)


def _check_own_content(row: Any, content: Any) -> Iterator[str]:
    """Any other record is checked through a `leaf_content` method of its own."""
    if hasattr(row, "leaf_content"):
        yield from differences(row.leaf_content(), content)


def _models(base: type) -> list[Any]:
    stored = (model for model in apps.get_models() if not model._meta.proxy)
    return [model for model in stored if issubclass(model, base)]


_CHECKS: dict[type, Callable[[Any, Any], Iterator[str]]] = {
    Event: check_event,
    Decision: _check_decision,
    PolicyVersion: _check_policy,
}
_JOINED: dict[type, list[str]] = {
    Event: ["agent", "suite", "panel", "run", "evidence__agent_version", "evidence__suite_version"],
    Decision: ["agent", "suite", "grants"],
}
