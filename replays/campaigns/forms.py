from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.utils import timezone

from evaluations.errors import Refused
from evaluations.ledger.forms import StaffForm, date_field, prose_field
from evaluations.scoring.models import Judge, Panel, Suite
from evaluations.work.calls import Usage
from replays.campaigns import planning, withdrawals
from replays.judges.models import Withdrawal


class AdoptionForm(StaffForm):
    """Sent first for its cost, and then to preview or to adopt."""

    panel = forms.ModelChoiceField(Panel.objects.exclude(seats=None).order_by("name", "-version"))
    note = prose_field(required=False, help_text="Public: why the panel is changing.")

    def __init__(self, data: Any, suite: Suite, **options: Any) -> None:
        super().__init__(data, **options)
        self.suite = suite

    def save(self, by: User) -> dict[str, Any]:
        suite, panel = self.suite, self.cleaned_data["panel"]
        # What was costed must be what is started.
        step = self.data.get("step") if self.data.get("costed") == str(panel.pk) else None
        if step == "preview":
            return {"campaign": planning.preview_panel(suite, panel, by=by)}
        if step == "adopt":
            note = self.cleaned_data["note"]
            return {"campaign": planning.adopt_panel(suite, panel, note=note, by=by)}
        planning.check_adoptable(suite, panel)
        events = planning.outstanding(suite, panel)
        sample, everyone = planning.choose_sample(events, panel), events.count()
        cost: Usage = planning.likely_cost(sample, panel)
        return {
            "panel": panel,
            "sampled": len(sample),
            "sample_cost": cost,
            "everyone": everyone,
            "full_cost": planning.scaled(cost, len(sample), everyone),
        }


class WithdrawalForm(StaffForm):
    judge = forms.ModelChoiceField(Judge.objects.order_by("name", "-version"))
    cause = forms.ChoiceField(
        widget=forms.RadioSelect,
        choices=[
            (Withdrawal.Cause.RETIRED, "Retired: its past verdicts stand"),
            (Withdrawal.Cause.COMPROMISED, "Compromised: flag and replay every verdict it touched"),
        ],
    )
    substitute = forms.ModelChoiceField(
        Judge.objects.order_by("name", "-version"),
        required=False,
        help_text="Without one, its panels lose a seat. A certifying panel needs three.",
    )
    day = date_field(help_text="For a retirement that is still to come. Empty means now.")
    reason = prose_field(
        max_length=1000, required=False, help_text="Needed when it is withdrawn now. Public."
    )

    def save(self, by: User) -> str:
        data = self.cleaned_data
        judge, cause, day = data["judge"], data["cause"], data.pop("day")
        if day and day > timezone.now().date():
            if cause != Withdrawal.Cause.RETIRED:
                raise Refused("A compromised judge is withdrawn at once. Leave the day empty.")
            withdrawals.schedule_retirement(judge, day, substitute=data["substitute"])
            return f"Judge {judge} retires on {day}."
        withdrawals.withdraw_judge(**data, by=by)
        return f"Judge {judge} is marked {cause}."
