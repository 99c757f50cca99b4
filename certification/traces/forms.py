from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Exists, OuterRef, Q

from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.evidence.files import Source
from evaluations.scoring.layers import LAYERS, OUTCOME
from evaluations.scoring.layers.findings import one_line
from evaluations.traces import configuring, evidence
from evaluations.traces.models import TraceFinding, TraceQuerySet, Tracing, fails

MAX_UPLOAD_BYTES = 64 * 2**20


def title_of(dimension: str) -> str:
    return dimension.replace("_", " ").capitalize()


def source_of(upload: UploadedFile) -> Source:
    if (upload.size or 0) > MAX_UPLOAD_BYTES:
        raise Refused(f"A file may be {MAX_UPLOAD_BYTES >> 20} MiB. Gzip it, or split it.")
    return Source(one_line(upload.name or "The file", 200), upload.read())


class PlainForm(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""


class FilterForm(PlainForm):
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


class UploadForm(PlainForm):
    file = forms.FileField(
        label="Exported traces",
        help_text="OTLP or Jaeger JSON, or an export from Langfuse, LangSmith, MLflow or Inspect. "
        f"Up to {MAX_UPLOAD_BYTES >> 20} MiB, gzipped or not.",
    )


class RulesForm(PlainForm):
    text = forms.CharField(
        label="Rules, in YAML",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 18, "class": "source", "spellcheck": "false"}),
    )


class SettingsForm(forms.ModelForm):
    class Meta:
        model = Tracing
        fields = ["retention_days", "patterns", "judged_percent", "panel"]
        widgets = {
            "patterns": forms.Textarea({"rows": 4, "class": "source", "spellcheck": "false"})
        }

    def __init__(self, data: Any, tracing: Tracing) -> None:
        super().__init__(data, instance=tracing, label_suffix="")
        panel: Any = self.fields["panel"]
        panel.queryset = configuring.panels_on_offer(tracing.agent)
        panel.empty_label = "None" if panel.queryset else "No panel of model judges is adopted yet"


class TaggedForm(PlainForm):
    suite: forms.Field = forms.ModelChoiceField(None, empty_label=None, to_field_name="name")
    release = forms.TypedChoiceField(required=False)

    def __init__(self, data: Any, agent: Agent) -> None:
        super().__init__(data)
        fields: Any = self.fields
        fields["suite"].queryset = evidence.suites_for(agent)
        fields["release"].choices = [
            (release, release or "No release named") for release in evidence.tagged_releases(agent)
        ]
