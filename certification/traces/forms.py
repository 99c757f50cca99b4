from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, Q

from certification.console.forms import Form
from certification.traces import sizes, tagged
from evaluations.agents.models import Agent
from evaluations.scoring.layers import LAYERS, OUTCOME
from evaluations.traces import configuring
from evaluations.traces.models import TraceFinding, TraceQuerySet, Tracing, fails


def title_of(dimension: str) -> str:
    return dimension.replace("_", " ").capitalize()


class FilterForm(Form):
    show = forms.ChoiceField(
        required=False,
        choices=[
            ("", "All traces"),
            ("failing", "Anything failed"),
            *((name, f"{title_of(name)} failed") for name in (*LAYERS, OUTCOME)),
            ("rating", "Rated badly"),
            ("incomplete", "Incomplete"),
            ("tagged", "Tagged with a case"),
        ],
    )
    release = forms.CharField(required=False, widget=forms.Select)
    q = forms.CharField(label="Opening words, tool or id", required=False, max_length=200)
    code = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, releases: list[str]) -> None:
        super().__init__(data)
        named = dict.fromkeys(filter(None, [*releases, data.get("release")]))
        self.fields["release"].widget.choices = [("", "All releases"), *((r, r) for r in named)]

    def narrow(self, traces: TraceQuerySet) -> TraceQuerySet:
        if not self.is_valid():
            return traces.none()
        show, release, words, code = map(self.cleaned_data.get, ("show", "release", "q", "code"))
        findings = TraceFinding.objects.standing().filter(trace=OuterRef("pk"))
        if show == "failing":
            traces = traces.failing()
        elif show:
            others = {"incomplete": Q(is_complete=False), "tagged": ~Q(case="")}
            traces = traces.filter(others.get(show) or fails(show))
        if release:
            traces = traces.filter(release=release)
        if code:
            traces = traces.filter(Exists(findings.filter(code=code)))
        if words:
            traces = traces.holding(words.lower()) | traces.filter(
                Q(opening__icontains=words)
                | Q(otel_id__startswith=words.lower())
                | Q(conversation=words)
                | Q(case=words)
                | Exists(findings.filter(tool=words))
            )
        return traces


class UploadForm(Form):
    file = forms.FileField(
        label="Exported traces",
        help_text="OTLP or Jaeger JSON, or an export from Langfuse, LangSmith, MLflow or Inspect. "
        f"Up to {sizes.MAX_BYTES >> 20} MiB once unpacked.",
    )


class RulesForm(Form):
    text = forms.CharField(
        label="Rules, in YAML",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 18, "class": "source", "spellcheck": "false"}),
    )


class SettingsForm(Form):
    retention_days = Tracing._meta.get_field("retention_days").formfield(
        min_value=1, max_value=3650
    )
    patterns = Tracing._meta.get_field("patterns").formfield(
        widget=forms.Textarea({"rows": 4, "class": "source", "spellcheck": "false"})
    )
    judged_percent = Tracing._meta.get_field("judged_percent").formfield(max_value=100)
    panel: forms.Field = forms.ModelChoiceField(None, required=False)

    def __init__(self, data: Any, tracing: Tracing) -> None:
        super().__init__(data, initial=forms.model_to_dict(tracing))
        panel: Any = self.fields["panel"]
        panel.queryset = configuring.panels_on_offer()
        panel.empty_label = "None" if panel.queryset else "No panel of model judges is adopted yet"


class TaggedForm(Form):
    suite: forms.Field = forms.ModelChoiceField(None, empty_label=None, to_field_name="name")
    release = forms.TypedChoiceField(required=False)

    def __init__(self, data: Any, agent: Agent) -> None:
        super().__init__(data)
        fields: Any = self.fields
        fields["suite"].queryset = tagged.suites_taking_uploads()
        fields["release"].choices = [
            (release, release or "No release named") for release in tagged.tagged_releases(agent)
        ]
