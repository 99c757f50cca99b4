"""The JSON of the drift that stands beside a score."""

from collections.abc import Callable
from typing import Any

from rest_framework import serializers

from certification.drift import wording
from replays.drift.accounts import Account, accounts_for


class IntervalSerializer(serializers.Serializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {name: serializers.FloatField() for name in ("value", "low", "high")}


class DriftEstimateSerializer(serializers.Serializer):
    from_panel_hash = serializers.CharField(source="before.panel.digest")
    to_panel = serializers.CharField(source="to_panel.name")
    to_panel_hash = serializers.CharField(source="to_panel.digest")
    agents = serializers.IntegerField(help_text="The other agents whose replays it rests on.")
    expected = IntervalSerializer(
        allow_null=True,
        help_text="The likely score, with its 95% prediction interval. Null with too little data.",
    )
    drift = IntervalSerializer(allow_null=True, help_text="The same, less the old score.")


class SplitSerializer(serializers.Serializer):
    exact = serializers.BooleanField(source="is_exact", help_text="It rests on a control replay.")
    judge_effect = serializers.FloatField()
    agent_effect = IntervalSerializer()
    verdict = serializers.ChoiceField(["regressed", "improved", "cannot_tell"])


class ScoreChangeSerializer(serializers.Serializer):
    since = serializers.UUIDField(source="before.pk", help_text="The previous evidence's event.")
    control = serializers.UUIDField(source="control.pk", allow_null=True)
    total = serializers.FloatField()
    split = SplitSerializer(allow_null=True, help_text="Null with too little data.")


class DriftField(serializers.Serializer):
    """Did the agent change, or did the judges? Null in a point-in-time view: estimates move."""

    forecast = DriftEstimateSerializer(
        allow_null=True, help_text="Under the adopted panel, if that has not judged this evidence."
    )
    replay = DriftEstimateSerializer(
        allow_null=True, help_text="For a replay: what other agents' replays predict for it."
    )
    remainder = serializers.FloatField(
        allow_null=True, help_text="A replay's delta less its drift. It is never a regression."
    )
    change = ScoreChangeSerializer(allow_null=True, help_text="For new evidence.")
    text = serializers.SerializerMethodField()

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options.update(read_only=True, allow_null=True)
        super().__init__(*arguments, **options)
        self._accounts: dict[Any, Account | None] = {}

    def get_text(self, account: Account) -> str:
        return " ".join(wording.sentences(account))

    def get_attribute(self, instance: Any) -> Account | None:
        if getattr(instance, "as_of", None):
            return None
        event_of: Callable[[Any], Any] = super().get_attribute
        event = event_of(instance)
        if event.pk not in self._accounts:
            # In a list, the first row looks up all the others.
            events = [event, *map(event_of, self._rows())]
            self._accounts |= dict.fromkeys(each.pk for each in events) | accounts_for(events)
        return self._accounts[event.pk]

    def _rows(self) -> Any:
        holder = self.parent.parent
        return holder.instance or () if isinstance(holder, serializers.ListSerializer) else ()
