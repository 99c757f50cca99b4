import re
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db import transaction

from evaluations.errors import Refused
from evaluations.ledger.forms import Section, date_field, prose_field
from evaluations.scoring.entries import LONGEST_TEXT, JudgeEntry
from evaluations.scoring.forms import EntryForm
from evaluations.scoring.loading import load_judge
from evaluations.scoring.models import Judge, JudgeProfile
from evaluations.scoring.prompts import DEFAULT_PROMPT

_PROVIDER_KEY = re.compile(r"(?!REJUDGE_)(?!.*SECRET)[A-Z0-9_]*(KEY|TOKEN)(_[A-Z0-9_]+)?")
_PROFILE = ("api_key_env", "timeout", "input_price", "output_price", "context_tokens", "retires_on")


def validate_key_variable(name: str) -> None:
    """Its value goes to an address that staff choose, so it must not be the server's own secret."""
    if not _PROVIDER_KEY.fullmatch(name):
        raise forms.ValidationError(
            "Give the name of an environment variable, such as OPENAI_API_KEY, never the key. It "
            "must have KEY or TOKEN in it, and neither have SECRET nor begin with REJUDGE_."
        )


class JudgeForm(EntryForm):
    model, entry_class = Judge, JudgeEntry
    intro = "Another model, prompt, endpoint or sampling is another judge, with its own hash."
    has_trial = True

    model_id = forms.CharField(
        label="Model",
        help_text="Provider and model. Prefer a dated one: openai/gpt-4.1-2025-04-14.",
    )
    api_key_env = forms.CharField(
        label="Key variable",
        required=False,
        validators=[validate_key_variable],
        help_text="The name of the server's environment variable that holds the key.",
    )
    prompt = prose_field(max_length=LONGEST_TEXT, initial=DEFAULT_PROMPT)
    api_base = forms.CharField(label="Base URL", required=False, help_text="It is public.")
    api_version = forms.CharField(label="API version", required=False)
    aws_region_name = forms.CharField(label="AWS region", required=False)
    vertex_location = forms.CharField(required=False)
    reply_format = forms.ChoiceField(
        choices=[("schema", "JSON schema"), ("json", "JSON"), ("text", "Text")]
    )
    temperature = forms.FloatField(required=False, help_text="Some models reject it.")
    top_p = forms.FloatField(required=False)
    seed = forms.IntegerField(required=False)
    max_tokens = forms.IntegerField(required=False, help_text="Leave room for reasoning.")
    reasoning_effort = forms.CharField(required=False)
    input_price = forms.DecimalField(
        required=False, help_text="US dollars per million tokens. Empty for the listed price."
    )
    output_price = forms.DecimalField(required=False)
    context_tokens = forms.IntegerField(required=False, help_text="The longest prompt it can read.")
    concurrency = forms.IntegerField(required=False, help_text="Calls at once.")
    per_minute = forms.IntegerField(label="Calls a minute", required=False)
    timeout = forms.IntegerField(required=False, help_text="Seconds to wait for one reply.")
    retires_on = date_field()

    @property
    def sections(self) -> list[Section]:
        folded = {
            "Endpoint": ("api_base", "api_version", "aws_region_name", "vertex_location"),
            "Sampling": ("temperature", "top_p", "seed", "max_tokens", "reasoning_effort"),
            "Prices and limits": (*_PROFILE[2:], "concurrency", "per_minute", "timeout"),
        }
        return [
            self.section("", "name", "model_id", "api_key_env", "prompt", "reply_format"),
            *(self.section(legend, *names, is_optional=True) for legend, names in folded.items()),
        ]

    def values_of(self, base: Judge) -> dict[str, Any]:
        spec, lane = base.spec, base.profile.lane
        return {
            "model_id": spec.model,
            "prompt": spec.prompt or DEFAULT_PROMPT,
            "reply_format": spec.reply_format,
            **spec.endpoint,
            **spec.sampling,
            **{name: getattr(base.profile, name) for name in _PROFILE},
            "concurrency": lane.concurrency,
            "per_minute": lane.per_minute,
        }

    def entry_values(self) -> dict[str, Any]:
        values = super().entry_values()
        values["model"] = values.pop("model_id")
        # Browsers send CRLF, which would give the same prompt another hash.
        values["prompt"] = values["prompt"].replace("\r\n", "\n")
        if self.base and values["model"] != self.base.spec.model:
            # What was filled in for the old model is not true of the new one.
            stale = set(_PROFILE[2:]) - set(self.changed_data)
            if not stale >= {"input_price", "output_price"}:
                stale -= {"input_price", "output_price"}
            values = {name: value for name, value in values.items() if name not in stale}
        return values

    def field_at(self, place: tuple[int | str, ...]) -> str | None:
        return "model_id" if place == ("model",) else super().field_at(place)

    def save(self, by: User) -> tuple[Judge, bool]:
        return load_judge(self.entry)

    def unsaved_judge(self) -> Judge | None:
        """Exactly what saving would store, for a trial. A judge, once stored, is there for good."""
        if not self.is_valid():
            return None
        try:
            with transaction.atomic():
                judge = load_judge(self.entry)[0]
                transaction.set_rollback(True)
        except Refused as refusal:
            self.add_error(None, str(refusal))
            return None
        return judge


class JudgeProfileForm(forms.ModelForm):
    class Meta:
        model = JudgeProfile
        fields = _PROFILE

    def clean_api_key_env(self) -> str:
        name: str = self.cleaned_data["api_key_env"]
        if name and "api_key_env" in self.changed_data:
            validate_key_variable(name)
        return name

    def clean(self) -> None:
        prices = [self.cleaned_data.get(name) for name in ("input_price", "output_price")]
        if prices.count(None) == 1:
            raise forms.ValidationError("Give both prices, or neither.")
