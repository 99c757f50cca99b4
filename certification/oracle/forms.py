from datetime import datetime
from typing import Any

from django import forms

from certification.oracle.scores import read_moment
from evaluations.errors import Refused
from evaluations.ledger import log
from evaluations.scoring.models import Suite


class SearchForm(forms.Form):
    q = forms.CharField(
        label="Agent or operator", required=False, max_length=200, widget=forms.SearchInput
    )
    suite = forms.ChoiceField(required=False)
    certified = forms.BooleanField(label="Certified only", required=False)

    def __init__(self, data: Any) -> None:
        super().__init__(data, label_suffix="")
        names = Suite.objects.filter(certifying=True).order_by("name").values_list("name", "name")
        self.fields["suite"].choices = [("", "All suites"), *names]  # type: ignore[attr-defined]


class MomentForm(forms.Form):
    as_of = forms.CharField(
        label="See the record as it stood on",
        required=False,
        widget=forms.TextInput({"type": "date"}),
    )

    def clean_as_of(self) -> datetime | None:
        if not self.cleaned_data["as_of"]:
            return None
        try:
            moment = read_moment(self.cleaned_data["as_of"])
            log.settle(moment)
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from refusal
        return moment
