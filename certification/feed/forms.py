from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, QuerySet

from certification.console.forms import Form
from certification.traces.forms import title_of
from evaluations.scoring.layers import LAYERS, OUTCOME
from replays.diagnosis.feed.clustering import TOOL
from replays.diagnosis.inquests import judges_on_offer
from replays.diagnosis.models import Cluster, Failure
from replays.diagnosis.releases.recording import MAX_NOTE

STATES = [("", "Unresolved"), ("resolved", "Resolved"), ("all", "All")]
SOURCES = [(name, title_of(name)) for name in (*LAYERS, TOOL, OUTCOME)]


class FilterForm(Form):
    state = forms.ChoiceField(choices=STATES, required=False)
    layer = forms.ChoiceField(choices=[("", "Any"), *SOURCES], required=False)
    release = forms.CharField(max_length=100, required=False)
    code = forms.CharField(max_length=100, required=False, widget=forms.HiddenInput)


def narrowed(clusters: QuerySet[Cluster], asked: dict[str, Any]) -> QuerySet[Cluster]:
    if not (state := asked.get("state")):
        clusters = clusters.exclude(state=Cluster.State.RESOLVED)
    elif state != "all":
        clusters = clusters.filter(state=state)
    if release := asked.get("release"):
        seen = Failure.objects.filter(cluster=OuterRef("pk"), release=release)
        clusters = clusters.filter(Exists(seen))
    return clusters.filter(**{name: asked[name] for name in ("layer", "code") if asked.get(name)})


class JudgeForm(Form):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.judges = judges_on_offer()
        self.fields["judge"] = forms.ModelChoiceField(self.judges, empty_label=None)


class NoteForm(Form):
    note = forms.CharField(
        label="What did you change?",
        max_length=MAX_NOTE,
        required=False,
        widget=forms.Textarea({"rows": 3}),
    )
