"""Storing a programme file: all of it or none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evaluations.errors import BadFile, Place, Refused
from evaluations.evidence.cases import read_cases
from evaluations.evidence.files import Source
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring import definitions
from evaluations.scoring.entries import JudgeEntry
from evaluations.scoring.models import Adoption, Definition, Judge, Panel, Rubric, Suite
from evaluations.scoring.programme_file import read_programme


@dataclass(frozen=True, slots=True)
class Loaded:
    kind: str
    name: str
    version: int
    hash: str
    changed: bool


def load_programme(path: Path) -> list[Loaded]:
    file = read_programme(Source.at(path))
    entries = file.entries
    cases = []
    for index, suite in enumerate(entries.suites):
        cases_path = path.parent / suite.cases
        if not os.path.isfile(cases_path):  # noqa: PTH113 (Path.is_file raises on a long name)
            raise BadFile(file.place("suites", index, "cases"), f"there is no file {cases_path}.")
        cases.append(read_cases(Source.at(cases_path)))

    loaded = []
    with locked(Lock.LOG):
        for rubric in entries.rubrics:
            loaded.append(_loaded(*definitions.define_rubric(rubric.name, rubric.spec())))
        for index, suite in enumerate(entries.suites):
            with _blaming(file.place("suites", index)):
                settings = suite.model_dump(exclude={"name", "rubric", "cases"})
                version, changed = definitions.define_suite(
                    suite.name, Rubric.named(suite.rubric), cases[index], **settings
                )
            loaded.append(Loaded("suite", suite.name, version.number, version.digest, changed))
        for index, judge in enumerate(entries.judges):
            with _blaming(file.place("judges", index)):
                loaded.append(_loaded(*load_judge(judge)))
        for index, panel in enumerate(entries.panels):
            with _blaming(file.place("panels", index)):
                judges = [Judge.named(name) for name in panel.judges]
                defined = definitions.define_panel(
                    panel.name, judges, trim=panel.trim, quorum=panel.quorum
                )
            loaded.append(_loaded(*defined))
        for index, provider in enumerate(entries.providers):
            with _blaming(file.place("providers", index)):
                definitions.limit_provider(provider.name, provider.model_dump(exclude={"name"}))
    return loaded


def behind_their_panels() -> Iterator[Adoption]:
    """Editing a panel makes a new version, which no suite uses until it is adopted."""
    for suite in Suite.objects.order_by("name"):
        adoption = suite.adoption()
        if adoption.panel and adoption.panel != Panel.newest(adoption.panel.name):
            yield adoption


def load_judge(entry: JudgeEntry) -> tuple[Judge, bool]:
    return definitions.define_judge(entry.name, entry.spec(), **entry.settings())


@locked(Lock.LOG)
def give_first_panel(suite: Suite, panel: Panel) -> Adoption:
    """Until a suite has results there is nothing to replay, so no preview is needed."""
    if suite.events.exists() and suite.adoption().panel is not None:
        raise Refused(f"{suite} has results. Adopt a panel with a preview of what it would move.")
    if suite.adoption().version.rubric.spec.judged and not panel.spec.judges:
        raise Refused(f"Panel {panel.name} has no judges, and the rubric needs some.")
    return definitions.adopt_panel(suite, panel)


def _loaded(definition: Definition, changed: bool) -> Loaded:
    kind = type(definition).__name__.lower()
    return Loaded(kind, definition.name, definition.version, definition.digest, changed)


@contextmanager
def _blaming(place: Place) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise BadFile(place, str(error)) from error
