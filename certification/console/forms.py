import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from django import forms
from django.db.models import QuerySet

from certification.console.evidence import MAX_LINK_DAYS
from certification.console.submissions import MAX_UPLOAD_BYTES
from evaluations.agents.models import Agent, Scope
from evaluations.agents.versions import Declaration, harness_of
from evaluations.capture.addresses import BadEndpoint
from evaluations.capture.captures import Target
from evaluations.errors import BadFile, Refused
from evaluations.evidence.files import Source, read_records
from evaluations.evidence.trajectory import clean_text
from evaluations.scoring.models import Suite


class Form(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Put a refusal on the form, by the field that it is about."""
        try:
            yield
        except Refused as refusal:
            field = {BadFile: "file", BadEndpoint: "endpoint_url"}.get(type(refusal))
            self.add_error(field if field in self.fields else None, str(refusal))


class OperatorForm(Form):
    name = forms.CharField(
        label="Company or team name", max_length=100, help_text="Shown beside your agents."
    )


class InvitationForm(Form):
    email = forms.EmailField(label="E-mail address", max_length=254)


class AgentForm(Form):
    name = forms.CharField(
        max_length=100, help_text="Letters, digits, spaces, dots and hyphens. It cannot be changed."
    )
    description = forms.CharField(
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 3}),
        help_text="Optional. Public once the agent is submitted to a certifying suite.",
    )


class TokenForm(Form):
    name = forms.CharField(label="What it is for", max_length=100)
    agent = forms.ModelChoiceField(
        Agent.objects.none(), required=False, empty_label="All your agents"
    )
    scopes = forms.MultipleChoiceField(choices=Scope.choices, widget=forms.CheckboxSelectMultiple)

    def __init__(self, data: Any, agents: QuerySet[Agent]) -> None:
        super().__init__(data)
        cast(forms.ModelChoiceField, self.fields["agent"]).queryset = agents


class ReplayForm(Form):
    note = forms.CharField(
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 2}),
        help_text="Optional. It stays on the record with the replay, for good.",
    )


class LinkForm(Form):
    recipient = forms.CharField(
        label="Who it is for", max_length=100, help_text="Only you see this."
    )
    days = forms.IntegerField(
        label="Days it lasts", min_value=1, max_value=MAX_LINK_DAYS, initial=7
    )


class EndpointForm(Form):
    endpoint_url = forms.CharField(
        label="Address",
        widget=forms.URLInput,
        help_text="OpenAI-compatible, such as https://agent.example.com/v1",
    )
    endpoint_model = forms.CharField(
        label="Model to ask it for", required=False, max_length=200, help_text="Optional."
    )
    endpoint_key = forms.CharField(
        label="Key",
        required=False,
        # Sent back only to whoever has just typed it, in a page that is never cached.
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
        help_text="Optional. Kept encrypted, and deleted when the last case is answered.",
    )

    def target(self) -> Target:
        return Target(*(self.cleaned_data[f"endpoint_{name}"] for name in ("url", "model", "key")))


class SuiteField(forms.ModelChoiceField):
    def label_from_instance(self, suite: Suite) -> str:
        return suite.name if suite.allows_uploads else f"{suite.name} (by endpoint only)"


class PracticeForm(EndpointForm):
    suite = SuiteField(None, to_field_name="name", widget=forms.RadioSelect)
    file = forms.FileField(
        required=False,
        help_text="A table of case and output, or JSON Lines of conversations. Up to "
        f"{MAX_UPLOAD_BYTES >> 20} MiB, and it may be gzipped.",
    )

    def __init__(self, data: Any, files: Any, agent: Agent, suites: QuerySet[Suite]) -> None:
        super().__init__(data, files)
        self.fields["endpoint_url"].required = False
        cast(SuiteField, self.fields["suite"]).queryset = suites

    def clean(self) -> None:
        given = [self.cleaned_data.get(name) for name in ("file", "endpoint_url")]
        if not self.has_error("file") and sum(map(bool, given)) != 1:
            self.add_error("file", "Give either a file or an endpoint, and not both.")

    def evidence(self) -> Any:
        return self.cleaned_data["file"] or self.target()

    def declaration(self) -> Declaration:
        return Declaration()


class SubmissionForm(PracticeForm):
    version = forms.CharField(
        label="Version label",
        max_length=100,
        help_text="Public, such as 1.0. Give a new one if the model, prompt or tools have changed.",
    )
    model = forms.CharField(
        label="Model that it runs on", required=False, max_length=200, help_text="Optional. Public."
    )
    system_prompt = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 4}), help_text="Optional. Private."
    )
    tools = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Optional. Private. A JSON list of tool schemas.",
    )

    def __init__(self, data: Any, files: Any, agent: Agent, suites: QuerySet[Suite]) -> None:
        super().__init__(data, files, agent, suites)
        current = agent.current_version()
        harness = harness_of(current)
        self.initial = {
            "version": current and current.label,
            "model": current and current.model,
            "system_prompt": harness["system_prompt"],
            "tools": json.dumps(harness["tools"], indent=2) if harness["tools"] else "",
        }

    def clean_system_prompt(self) -> str | None:
        return self._if_edited("system_prompt")

    def clean_tools(self) -> list[Any] | None:
        text = self._if_edited("tools")
        if text is None or text in ("", "[]"):
            return None if text is None else []
        try:
            records = read_records(Source("tools.json", text.encode()), columns=[])
        except BadFile as error:
            raise forms.ValidationError(str(error).replace("tools.json", "The list", 1)) from error
        return [record.fields for record in records]

    def declaration(self) -> Declaration:
        names = ("version", "model", "system_prompt", "tools")
        return Declaration(*(self.cleaned_data[name] for name in names))

    def _if_edited(self, name: str) -> str | None:
        """A browser changes line ends unasked, which must not make a new version."""
        text = clean_text(self.cleaned_data[name])
        return None if text == clean_text(self.initial[name]) else text
