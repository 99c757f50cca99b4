"""What the staff's forms share. A record is added by one function, never by a ModelForm."""

from dataclasses import dataclass
from typing import Any, cast

from django import forms
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest

from evaluations.errors import Refused


@dataclass(frozen=True, slots=True)
class Section:
    legend: str
    fields: list[forms.BoundField]
    # Folded away, unless it holds an error.
    is_optional: bool = False

    @property
    def has_errors(self) -> bool:
        return any(field.errors for field in self.fields)


class StaffForm(forms.Form):
    is_refused = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""

    @property
    def sections(self) -> list[Section]:
        return [Section("", self.visible_fields())]

    def section(self, legend: str, *names: str, is_optional: bool = False) -> Section:
        return Section(legend, [self[name] for name in names], is_optional)

    def offer(self, name: str, rows: QuerySet) -> None:
        cast(forms.ModelChoiceField, self.fields[name]).queryset = rows

    def save(self, by: User) -> Any:
        raise NotImplementedError

    def submit(self, request: HttpRequest) -> Any:
        """What `save` gives, or None with the errors or the refusal on the form."""
        if self.is_valid():
            try:
                return self.save(cast(User, request.user))
            except Refused as refusal:
                self.is_refused = True
                self.add_error(None, str(refusal))
        return None


def prose_field(*, max_length: int = 2000, **options: Any) -> forms.CharField:
    return forms.CharField(max_length=max_length, widget=forms.Textarea({"rows": 4}), **options)


def date_field(**options: Any) -> forms.DateField:
    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    return forms.DateField(required=False, widget=widget, **options)
