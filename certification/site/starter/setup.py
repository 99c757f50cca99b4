import csv
import os
import re
import secrets
from pathlib import Path
from typing import Any

import pydantic
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import models

from evaluations.errors import Refused
from evaluations.ledger.locks import Lock, locked
from evaluations.programme.models import Programme
from evaluations.scoring import definitions
from evaluations.scoring.entries import JudgeEntry
from evaluations.scoring.loading import load_judge, load_programme
from evaluations.scoring.models import Panel, Suite
from evaluations.scoring.programme_file import explain
from evaluations.scoring.specs import JUDGES_TO_CERTIFY

PROGRAMME_FILE = Path(__file__).with_name("programme.yaml")


def judge_entries(model_ids: list[str], **common: Any) -> list[JudgeEntry]:
    """A judge for each model, named after it."""
    entries: dict[str, JudgeEntry] = {}
    for model in model_ids:
        short, full = (re.sub(r"[^\w.]+", "-", text) for text in (model.split("/")[-1], model))
        name = (full if short.lower() in entries else short).strip("-._")[-100:] or "judge"
        try:
            entry = JudgeEntry(name=name, model=model, **common)
        except pydantic.ValidationError as error:
            raise Refused(f"--judge {model}: {explain(error.errors()[0])}") from None
        if any(entry.model == other.model for other in entries.values()):
            raise Refused(f"--judge {model} is given twice. A panel needs judges that differ.")
        entries[entry.name] = entry
    return list(entries.values())


def seat_panel(name: str, entries: list[JudgeEntry]) -> Panel:
    return definitions.define_panel(name, [load_judge(entry)[0] for entry in entries])[0]


@locked(Lock.LOG)
def initialise(
    judges: list[JudgeEntry], *, name: str | None, budget: str | None, admin: str, email: str
) -> dict[str, Any]:
    """Safe to run again: it keeps the administrator, and any suite that has been used."""
    programme = Programme.current()
    programme.name = name or programme.name
    programme.monthly_budget = budget or programme.monthly_budget
    _save_checked(programme)
    panel = seat_panel("default", judges)
    advice = _advice(panel)
    if not Suite.objects.filter(name__in=["starter", "practice"]).exists():
        load_programme(PROGRAMME_FILE)
    suites = Suite.objects.filter(name__in=["starter", "practice"]).order_by("pk")
    for suite in suites:
        if not suite.events.exists():
            definitions.adopt_panel(suite, panel)
        elif (adopted := suite.adoption().panel) != panel:
            advice.append(f"Suite {suite} has results, so it keeps panel {adopted}.")
    has_admin = User.objects.filter(is_superuser=True).exists()
    return {
        "programme": programme.name,
        "budget": programme.monthly_budget,
        "admin": None if has_admin else _create_admin(admin, email),
        "panel": panel.name,
        "judges": [judge.spec.model for judge in panel.seated],
        "suites": {suite.name: str(_write_inputs(suite)) for suite in suites},
        "advice": advice,
    }


def new_password(user: User) -> str:
    password = secrets.token_hex(10)
    user.set_password(password)
    return password


def _create_admin(username: str, email: str) -> dict[str, str]:
    user = User(username=username, email=email, is_staff=True, is_superuser=True)
    password = new_password(user)
    _save_checked(user)
    return {"username": username, "password": password}


def _save_checked(row: models.Model) -> None:
    try:
        row.full_clean()
    except ValidationError as error:
        field, messages = next(iter(error.message_dict.items()))
        raise Refused(f"{field.replace('_', ' ').capitalize()}: {messages[0]}") from error
    row.save()


def _advice(panel: Panel) -> list[str]:
    variables = {judge.profile.api_key_env for judge in panel.seated} - {""}
    advice = [f"Set {name} before you evaluate." for name in sorted(variables - set(os.environ))]
    if len(panel.seated) < JUDGES_TO_CERTIFY:
        advice.append(f"This panel can score, but a certificate needs {JUDGES_TO_CERTIFY} judges.")
    return advice


def _write_inputs(suite: Suite) -> Path:
    path: Path = settings.DATA_DIR / f"{suite.name}-inputs.csv"
    cases = suite.adoption().version.cases.select_related("content").order_by("key")
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("case", "input"), *((c.key, c.case.input) for c in cases)])
    return path
