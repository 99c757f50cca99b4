"""Rubrics, panels and suites as forms. The rules are those of a programme file, in `entries`."""

from dataclasses import asdict, replace
from typing import Any

import pydantic
from django import forms
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, QuerySet

from evaluations.errors import Refused
from evaluations.evidence.cases import Case, read_cases
from evaluations.evidence.files import MAX_FILE_BYTES, Source
from evaluations.ledger.forms import Section, StaffForm, prose_field
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring import checks, definitions
from evaluations.scoring.entries import LONGEST_TEXT, Entry, PanelEntry, RubricEntry, SuiteEntry
from evaluations.scoring.loading import give_first_panel
from evaluations.scoring.models import Adoption, Definition, Judge, Panel, Rubric, Suite
from evaluations.scoring.programme_file import explain
from evaluations.scoring.specs import DEFAULT_TRIM

MOST_DIMENSIONS = 50
SPARE_DIMENSIONS = 2


def newest[Kind: Definition](model: type[Kind]) -> QuerySet[Kind]:
    rows = model._default_manager
    later = rows.filter(name=OuterRef("name"), version__gt=OuterRef("version"))
    return rows.filter(~Exists(later)).order_by("name", "version")


class EntryForm(StaffForm):
    """Defines something new, or the next version of `base`. `save` gives it, and if it changed."""

    model: Any
    entry_class: type[Entry]
    entry: Any
    intro = ""

    name = forms.CharField(max_length=100, help_text="Letters, digits, dots and hyphens.")

    def __init__(self, base: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.base = base
        if base:
            self.initial = self.values_of(base) | dict(self.initial) | {"name": base.name}
            self.fields["name"].disabled = True

    def values_of(self, base: Any) -> dict[str, Any]:
        raise NotImplementedError

    def entry_values(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value != ""}

    def field_at(self, place: tuple[int | str, ...]) -> str | None:
        return str(place[0]) if place and place[0] in self.fields else None

    def clean(self) -> None:
        if self.errors:
            return
        try:
            self.entry = self.entry_class.model_validate(self.entry_values())
        except pydantic.ValidationError as error:
            for problem in error.errors():
                self.add_error(self.field_at(problem["loc"]), explain(problem))
            return
        if not self.base and self.model.objects.filter(name=self.entry.name).exists():
            self.add_error("name", "This name is taken. To change that one, give it a new version.")


class RubricForm(EntryForm):
    model, entry_class = Rubric, RubricEntry
    intro = "A suite keeps its rubric until you give the suite a new version."
    has_more_rows = True

    low = forms.FloatField(label="Worst score", initial=0)
    high = forms.FloatField(label="Best score", initial=10)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        given = self.data if self.is_bound else self.initial
        count = sum(f"name_{row}" in given for row in range(MOST_DIMENSIONS))
        spare = 0 if self.is_bound else SPARE_DIMENSIONS
        self.rows = range(min(max(count + spare, 1), MOST_DIMENSIONS))
        scorers = [("", "Judges"), *((check, f"Check: {check}") for check in sorted(checks.CHECKS))]
        for row in self.rows:
            self.fields |= {
                f"name_{row}": forms.CharField(label="Name", required=False),
                f"weight_{row}": forms.FloatField(label="Weight", required=False, initial=1),
                f"check_{row}": forms.ChoiceField(
                    label="Scored by", required=False, choices=scorers
                ),
                f"description_{row}": prose_field(
                    label="What judges look for", max_length=LONGEST_TEXT, required=False
                ),
            }

    @property
    def sections(self) -> list[Section]:
        rows = (self.section(f"Dimension {row + 1}", *self._row(row).values()) for row in self.rows)
        return [self.section("", "name", "low", "high"), *rows]

    def values_of(self, base: Rubric) -> dict[str, Any]:
        values = {"low": base.spec.low, "high": base.spec.high}
        for row, dimension in enumerate(base.spec.dimensions):
            values |= {f"{part}_{row}": value for part, value in asdict(dimension).items()}
        return values

    def entry_values(self) -> dict[str, Any]:
        given = super().entry_values()
        rows = {
            row: {part: given[name] for part, name in self._row(row).items() if name in given}
            for row in self.rows
        }
        # A spare row still holds its default weight.
        self.filled = [row for row, parts in rows.items() if parts.keys() - {"weight"}]
        if not self.filled:
            raise forms.ValidationError("Name at least one dimension.")
        dimensions = [rows[row] for row in self.filled]
        scale = given["low"], given["high"]
        return {"name": given["name"], "scale": scale, "dimensions": dimensions}

    def field_at(self, place: tuple[int | str, ...]) -> str | None:
        match place:
            case ("dimensions", int(index), part):
                return f"{part}_{self.filled[index]}"
        return super().field_at(place)

    def save(self, by: User) -> tuple[Rubric, bool]:
        # The form has no fields for the layers' rules, so a new version keeps them.
        rules = self.base.spec.rules if self.base else {}
        return definitions.define_rubric(self.entry.name, replace(self.entry.spec(), rules=rules))

    def _row(self, row: int) -> dict[str, str]:
        return {part: f"{part}_{row}" for part in ("name", "weight", "check", "description")}


class PanelForm(EntryForm):
    model, entry_class = Panel, PanelEntry
    intro = "A panel judges nothing until a suite adopts it."

    judges = forms.ModelMultipleChoiceField(
        newest(Judge),
        widget=forms.CheckboxSelectMultiple,
        help_text="A certificate needs at least three.",
    )
    trim = forms.FloatField(
        initial=DEFAULT_TRIM,
        help_text="The share of judges dropped at each end: 0.2 drops one of five.",
    )
    quorum = forms.IntegerField(
        required=False, help_text="The verdicts that a case needs. Empty for a majority."
    )

    def values_of(self, base: Panel) -> dict[str, Any]:
        judges = newest(Judge).filter(name__in=[judge.name for judge in base.seated])
        is_majority = base.spec.quorum == len(base.seated) // 2 + 1
        quorum = None if is_majority else base.spec.quorum
        return {"judges": list(judges), "trim": base.spec.trim, "quorum": quorum}

    def entry_values(self) -> dict[str, Any]:
        return super().entry_values() | {"judges": [j.name for j in self.cleaned_data["judges"]]}

    def save(self, by: User) -> tuple[Panel, bool]:
        entry, judges = self.entry, list(self.cleaned_data["judges"])
        return definitions.define_panel(entry.name, judges, trim=entry.trim, quorum=entry.quorum)


class SuiteForm(EntryForm):
    model, entry_class = Suite, SuiteEntry

    description = prose_field(label="Scope", required=False, help_text="Public: what it tests.")
    rubric = forms.ModelChoiceField(newest(Rubric))
    cases = forms.FileField(
        help_text="CSV, JSON or JSON Lines with id and input, and optionally reference and tags."
    )
    panel = forms.ModelChoiceField(newest(Panel), required=False, empty_label="Choose later")
    certifying = forms.BooleanField(
        required=False, initial=True, help_text="Its results are public. This can never change."
    )
    allows_uploads = forms.BooleanField(
        required=False, initial=True, help_text="Operators may download its inputs."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.base:
            self.intro = (
                "Other cases or another rubric start a new series, which needs new evidence from "
                "every agent. Certificates run to their expiry. With no file, the cases stay."
            )
            del self.fields["panel"]
            self.fields["cases"].required = False
            self.fields["certifying"].disabled = True
            self.offer("rubric", newest(Rubric) | Rubric.objects.filter(pk=self.initial["rubric"]))

    def values_of(self, base: Suite) -> dict[str, Any]:
        settings = ("description", "certifying", "allows_uploads")
        rubric = base.adoption().version.rubric_id
        return {name: getattr(base, name) for name in settings} | {"rubric": rubric}

    def clean_cases(self) -> list[Case]:
        try:
            if upload := self.cleaned_data["cases"]:
                return read_cases(Source(upload.name, upload.read(MAX_FILE_BYTES + 1)))
            kept = self.base.adoption().version.cases.select_related("content").order_by("key")
            return [row.case for row in kept]
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from refusal

    def entry_values(self) -> dict[str, Any]:
        given = {name: value for name, value in self.cleaned_data.items() if name != "panel"}
        return given | {"rubric": given["rubric"].name, "cases": "upload"}

    @locked(Lock.LOG)
    def save(self, by: User) -> tuple[Suite, bool]:
        given = self.cleaned_data
        settings = self.entry.model_dump(exclude={"name", "rubric", "cases"})
        version, changed = definitions.define_suite(
            self.entry.name, given["rubric"], given["cases"], **settings
        )
        if panel := given.get("panel"):
            give_first_panel(version.suite, panel)
        return version.suite, changed


class FirstPanelForm(StaffForm):
    panel = forms.ModelChoiceField(
        newest(Panel), help_text="A certificate needs a panel of at least three judges."
    )

    def __init__(self, suite: Suite, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.suite = suite

    def save(self, by: User) -> Adoption:
        return give_first_panel(self.suite, self.cleaned_data["panel"])
