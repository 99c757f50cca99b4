"""The JSON of events, certificates and scores, the same from the API and from commands."""

from typing import Any

from rest_framework import serializers

from certification.certificates.models import Certificate, State
from evaluations.events.models import Event
from replays.judges.disclosure import disclose


class LineageSerializer(serializers.Serializer):
    event = serializers.UUIDField(source="pk")
    recorded_at = serializers.DateTimeField()
    panel = serializers.CharField(source="panel.name")
    panel_hash = serializers.CharField(source="panel.digest")
    kind = serializers.ChoiceField(["original", "replay"])
    replay_of = serializers.UUIDField(source="replay_of_id", allow_null=True)
    url = serializers.CharField(source="get_absolute_url")


class VerdictSerializer(serializers.Serializer):
    composite = serializers.FloatField(allow_null=True)
    interval = serializers.ListField(child=serializers.FloatField(), allow_null=True)
    dimensions = serializers.DictField(child=serializers.FloatField())
    cases = serializers.IntegerField()
    scored_cases = serializers.IntegerField()
    assured_composite = serializers.FloatField(
        allow_null=True, help_text="With every unscored case counted as 0. Tiers rest on this."
    )


class ResultSerializer(VerdictSerializer):
    agent = serializers.CharField(source="agent.slug")
    agent_version = serializers.CharField(source="evidence.agent_version.label")
    suite = serializers.CharField(source="suite.name")
    suite_version = serializers.IntegerField(source="evidence.suite_version.number")
    provenance = serializers.CharField(source="evidence.provenance")
    submitted_at = serializers.DateTimeField(source="evidence.submitted_at")
    notice = serializers.CharField()


class OriginalSerializer(VerdictSerializer):
    lineage = LineageSerializer(source="*")


class ChangeSerializer(serializers.Serializer):
    what = serializers.CharField()
    judge = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()
    text = serializers.CharField(source="__str__")


class DisclosureSerializer(serializers.Serializer):
    original = OriginalSerializer()
    panel_changes = ChangeSerializer(many=True)
    notice = serializers.CharField()

    def to_representation(self, event: Event) -> Any:
        disclosure = disclose(event)
        return disclosure and super().to_representation(disclosure)


class EventSerializer(ResultSerializer):
    id = serializers.UUIDField()
    kind = serializers.ChoiceField(["original", "replay"])
    status = serializers.ChoiceField(["conclusive", "inconclusive"])
    standing = serializers.CharField()
    recorded_at = serializers.DateTimeField()
    evidence_hash = serializers.CharField(source="evidence.digest")
    panel = serializers.CharField(source="panel.name")
    panel_hash = serializers.CharField(source="panel.digest")
    cost = serializers.FloatField(allow_null=True, help_text="US dollars, or null if unknown.")
    url = serializers.CharField(source="get_absolute_url")
    replay_of = serializers.UUIDField(source="replay_of_id", allow_null=True)
    delta = serializers.FloatField(allow_null=True)
    reason = serializers.CharField()
    note = serializers.CharField()
    disclosure = DisclosureSerializer(source="*", allow_null=True)


class CertificateSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    tier = serializers.SerializerMethodField()
    state = serializers.ChoiceField(State.choices)
    warnings = serializers.ListField(child=serializers.CharField())
    agent = serializers.CharField(source="agent.slug")
    agent_version = serializers.CharField(source="event.evidence.agent_version.label")
    suite = serializers.CharField(source="suite.name")
    suite_version = serializers.IntegerField(source="event.evidence.suite_version.number")
    event = serializers.UUIDField(source="event_id")
    composite = serializers.FloatField(source="event.composite")
    lineage = LineageSerializer(source="event")
    provenance = serializers.CharField(source="event.evidence.provenance")
    policy_version = serializers.IntegerField(source="policy_id")
    issued_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField()
    url = serializers.CharField(source="get_absolute_url")

    def get_tier(self, certificate: Certificate) -> str:
        return certificate.tier.lower()


class ScoreSerializer(ResultSerializer):
    """The canonical event's result, with the fields of the `Score` around it."""

    view = serializers.ChoiceField(["canonical", "point_in_time"])
    as_of = serializers.DateTimeField(allow_null=True)
    lineage = LineageSerializer(source="event")
    certificate = CertificateSerializer(allow_null=True)
    attempts = serializers.IntegerField(help_text="Submissions by this agent to this suite.")
    history_url = serializers.CharField(source="event.agent.get_absolute_url")

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        for name in ResultSerializer._declared_fields:
            fields[name].source = f"event.{fields[name].source or name}"
        return fields
