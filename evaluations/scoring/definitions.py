"""Defining rubrics, judges, panels and suites. What is unchanged makes no new version."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db import models

from evaluations.errors import Refused
from evaluations.evidence.cases import Case
from evaluations.ledger import canonical
from evaluations.ledger.locks import Lock, locked
from evaluations.ledger.models import Blob
from evaluations.scoring import catalogue
from evaluations.scoring.models import (
    Adoption,
    Definition,
    Judge,
    JudgeProfile,
    Panel,
    Rubric,
    Seat,
    Suite,
    SuiteCase,
    SuiteVersion,
)
from evaluations.scoring.specs import (
    DEFAULT_TRIM,
    JudgeSpec,
    PanelSpec,
    RubricSpec,
    endpoint_variable,
    plain_url,
)
from evaluations.work.models import Lane

DEFAULT_CONCURRENCY = 32


@locked(Lock.LOG)
def define_rubric(name: str, spec: RubricSpec) -> tuple[Rubric, bool]:
    return _define(Rubric, name, spec.document())


@locked(Lock.LOG)
def define_judge(
    name: str,
    spec: JudgeSpec,
    *,
    concurrency: int | None = None,
    per_minute: int | None = None,
    **profile: Any,
) -> tuple[Judge, bool]:
    """`profile` holds fields of `JudgeProfile`. Whatever is left out stays as it was."""
    spec, usual_key = _with_ambient_endpoint(spec)
    judge, is_new = _define(Judge, name, spec.document())
    if is_new:
        provider, _ = Lane.objects.get_or_create(name=f"Provider {spec.host}")
        lane = Lane.objects.create(
            name=f"Judge {judge}", parent=provider, concurrency=DEFAULT_CONCURRENCY
        )
        JudgeProfile.objects.create(
            judge=judge, lane=lane, api_key_env=usual_key, **_catalogued(spec)
        )
    _update(judge.profile, profile)
    _update(judge.profile.lane, {"concurrency": concurrency, "per_minute": per_minute})
    return judge, is_new


def limit_provider(host: str, limits: dict[str, int | None]) -> None:
    lane = Lane.objects.filter(name=f"Provider {host}").first()
    if lane is None:
        raise Refused(f"no judge uses {host!r}. Name a provider, or the host of an api_base.")
    _update(lane, limits)


@locked(Lock.LOG)
def define_panel(
    name: str, judges: Sequence[Judge], *, trim: float = DEFAULT_TRIM, quorum: int | None = None
) -> tuple[Panel, bool]:
    spec = PanelSpec.seating(name, [(judge.name, judge.digest) for judge in judges], trim, quorum)
    # Seats lead to keys and limits, so a judge's new name needs new seats, under the same hash.
    newest = Panel.newest(name)
    reseated = newest is not None and set(newest.seated) != set(judges)
    panel, is_new = _define(Panel, name, spec.document(), force=reseated)
    if is_new:
        Seat.objects.bulk_create(Seat(panel=panel, judge=judge) for judge in judges)
    return panel, is_new


def empty_panel() -> Panel:
    """For a suite that checks score alone."""
    return define_panel("checks-only", [])[0]


@locked(Lock.LOG)
def define_suite(
    name: str, rubric: Rubric, cases: Sequence[Case], *, certifying: bool = True, **settings: Any
) -> tuple[SuiteVersion, bool]:
    """Make these cases and this rubric the suite's current version."""
    suite, _ = Suite.objects.get_or_create(name=name, defaults={"certifying": certifying})
    if suite.certifying != certifying:
        raise Refused(
            f"suite {name} cannot change whether it certifies: that would publish private "
            "results or hide public ones. Give the new suite another name."
        )
    _update(suite, settings)
    blobs = [Blob.holding(case.document(), owner_id=None) for case in cases]
    content = {case.id: blob.digest for case, blob in zip(cases, blobs, strict=True)}
    version, is_new = suite.versions.get_or_create(
        digest=canonical.digest({"rubric": rubric.digest, "cases": content}),
        defaults={"number": suite.versions.count() + 1, "rubric": rubric, "case_count": len(cases)},
    )
    if is_new:
        Blob.objects.bulk_create(blobs)
        SuiteCase.objects.bulk_create(
            SuiteCase(version=version, key=case.id, content=blob)
            for case, blob in zip(cases, blobs, strict=True)
        )
    current = suite.adoptions.order_by("pk").last()
    if current and current.version_id == version.pk:
        return version, False
    Adoption.objects.create(suite=suite, version=version, panel=current.panel if current else None)
    return version, True


@locked(Lock.LOG)
def adopt_panel(suite: Suite, panel: Panel) -> Adoption:
    current = suite.adoption()
    if current.panel == panel:
        return current
    return Adoption.objects.create(suite=suite, version=current.version, panel=panel)


def _define[Kind: Definition](
    model: type[Kind], name: str, document: dict[str, Any], *, force: bool = False
) -> tuple[Kind, bool]:
    body = canonical.encode(document)
    digest = canonical.sha256(body)
    newest = model.newest(name)
    if newest and newest.digest == digest and not force:
        return newest, False
    version = newest.version + 1 if newest else 1
    return model._default_manager.create(name=name, version=version, digest=digest, body=body), True


def _update(row: models.Model, values: dict[str, Any]) -> None:
    """Saves only on a change, so that history shows only changes."""
    changes = {k: v for k, v in values.items() if v is not None and v != getattr(row, k)}
    for field, value in changes.items():
        setattr(row, field, value)
    if changes:
        row.save()


def _with_ambient_endpoint(spec: JudgeSpec) -> tuple[JudgeSpec, str]:
    """Pin an endpoint that the environment sets, and name the key that goes with it.

    A judge that names its own endpoint gets no key unless it names one too.
    """
    key = f"{spec.provider.upper()}_API_KEY"
    if variable := endpoint_variable(spec):
        endpoint = spec.endpoint | {"api_base": plain_url(os.environ[variable])}
        return replace(spec, endpoint=endpoint), key if key in os.environ else ""
    return spec, key if spec.provider == "openai" and "api_base" not in spec.endpoint else ""


def _catalogued(spec: JudgeSpec) -> dict[str, Any]:
    """Copied now, because retired models vanish from the table."""
    if spec.is_built_in:
        return {"input_price": 0, "output_price": 0}
    prices = catalogue.prices(spec.model)
    return {
        "input_price": prices and prices.input,
        "output_price": prices and prices.output,
        "context_tokens": catalogue.context_tokens(spec.model),
        "retires_on": catalogue.retirement(spec.model),
    }
