import json
from typing import Any, cast

from django import forms

from certification.console.forms import Form
from certification.traces.forms import title_of
from evaluations.ledger.canonical import well_formed
from evaluations.scoring.layers import Rules, score_recording
from replays.datasets.editing import terms_of
from replays.datasets.models import Dataset, DatasetCase


class SettingsForm(forms.ModelForm):
    class Meta:
        model = Dataset
        fields = ["is_scheduled", "pins_scheduled", "scheduled_limit"]


class JSONList(forms.CharField):
    """Unlike Django's JSONField, it keeps "[]" apart from nothing, and shows what was typed."""

    widget = forms.Textarea({"rows": 6, "class": "source", "spellcheck": "false"})

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return json.loads(text) if text else None
        except (ValueError, RecursionError) as error:
            raise forms.ValidationError(f"This is not JSON: {error}.") from error


class TermsForm(Form):
    must_not_recur = forms.TypedMultipleChoiceField(
        label="Findings that must not recur",
        coerce=json.loads,
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    expected_calls = JSONList(
        required=False,
        help_text='Every change that it should make, such as [{"name": "issue_refund", '
        '"arguments": {"amount": 32}}]. Arguments that you leave out are free. Write [] for no '
        "change at all, or leave this empty to allow any.",
    )
    stubs = JSONList(
        required=False,
        help_text='Results for calls that were never recorded, such as [{"name": "get_discount", '
        '"result": "8"}]. Each may also have "arguments" to match, and "is_error".',
    )
    pinned = forms.BooleanField(label="Pinned: block any release that fails it", required=False)

    def __init__(self, data: Any, case: DatasetCase, rules: Rules) -> None:
        terms = terms_of(case)
        initial = {
            "must_not_recur": [json.dumps(fault) for fault in terms["must_not_recur"]],
            "expected_calls": _spelt(terms["expected_calls"]),
            "stubs": _spelt(terms["stubs"] or None),
            "pinned": terms["pinned"],
        }
        super().__init__(data, initial=initial)
        found = (finding.fault for finding in score_recording(case.recording, rules).findings)
        faults = dict.fromkeys([*case.faults, *found])
        choices = [(json.dumps(fault), describe(*fault)) for fault in faults]
        cast(forms.ChoiceField, self.fields["must_not_recur"]).choices = choices
        if not choices:
            del self.fields["must_not_recur"]

    @property
    def changes(self) -> dict[str, Any]:
        return self.cleaned_data | {"stubs": self.cleaned_data["stubs"] or []}


def describe(layer: str, code: str, tool: str = "", field: str = "") -> str:
    place = (f" in {tool}" if tool else "") + (f", field {field}" if field else "")
    return f"{title_of(layer)}: {code.replace('_', ' ')}{place}"


def _spelt(value: Any) -> str:
    return "" if value is None else well_formed(json.dumps(value, indent=2, ensure_ascii=False))
