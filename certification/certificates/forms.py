from typing import Any

from django import forms
from django.contrib.auth.models import User

from certification.certificates.docket import Docket, decide
from certification.certificates.models import Decision, PolicyVersion
from certification.certificates.policy import publish_policy
from evaluations.errors import Refused, plain_text
from evaluations.events.models import Event, Reason, Run
from evaluations.ledger.forms import Section, StaffForm, date_field, prose_field
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring.forms import newest
from evaluations.scoring.models import Panel
from evaluations.work import jobs
from replays.judges.requests import request_replay


class DecisionForm(StaffForm):
    seen = forms.CharField(widget=forms.HiddenInput)
    # Not a ChoiceField: a choice that has gone since is refused with the reason why.
    choice = forms.CharField(label="Decision", widget=forms.RadioSelect)
    due = date_field(label="New evidence is due by", help_text="Only if you ask for it.")
    reason = prose_field(help_text="Public, on the record for good, and sent to the operator.")

    def __init__(self, docket: Docket, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.docket = docket
        self.initial["seen"] = docket.seen
        offered = [(option.value, option.label) for option in docket.options if not option.refusal]
        self.fields["choice"].widget.choices = offered

    def save(self, by: User) -> Decision:
        return decide(self.docket.event, by=by, **self.cleaned_data)


class ReplayForm(StaffForm):
    panel = forms.ModelChoiceField(
        Panel.objects.none(),
        empty_label=None,
        help_text="An official replay can become the canonical score. Under a panel that the "
        "suite has left, it is recorded as a control.",
    )
    reason = forms.ChoiceField(choices=Reason, initial=Reason.JUDGE_UPDATE)
    note = prose_field(required=False, help_text="Public, and on the record for good.")

    def __init__(self, event: Event, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.event = event
        adopted = event.suite.adoption().panel_id or event.panel_id
        panels = newest(Panel) | Panel.objects.filter(pk__in=[adopted, event.panel_id])
        self.offer("panel", panels)
        self.initial.setdefault("panel", adopted)

    def save(self, by: User) -> Run:
        run = request_replay(self.event, requested_by=by, **self.cleaned_data)
        jobs.wake_workers()
        return run


class PolicyForm(StaffForm):
    """The wording of each clause. What the clauses promise is held in code."""

    follows = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        current = PolicyVersion.objects.latest()
        self.initial["follows"] = current.number
        self.numbers = range(1, len(current.clauses) + 1)
        for number, clause in zip(self.numbers, current.clauses, strict=True):
            self.fields[f"title_{number}"] = forms.CharField(
                label="Title", max_length=200, initial=clause["title"]
            )
            self.fields[f"text_{number}"] = prose_field(label="Text", initial=clause["text"])

    @property
    def sections(self) -> list[Section]:
        return [self.section(f"Clause {n}", f"title_{n}", f"text_{n}") for n in self.numbers]

    @locked(Lock.LOG)
    def save(self, by: User) -> PolicyVersion:
        given, current = self.cleaned_data, PolicyVersion.objects.latest()
        if given["follows"] != current.number:
            raise Refused(f"Version {current.number} was published meanwhile. Start from that one.")
        clauses = [
            {part: plain_text(given[f"{part}_{n}"], f"Clause {n}") for part in ("title", "text")}
            for n in self.numbers
        ]
        if clauses == current.clauses:
            raise Refused(f"Nothing differs from version {current.number}.")
        return publish_policy(clauses)
