"""The JSON of events, certificates and scores, the same from the API and from commands."""

from typing import Any
from urllib.parse import quote

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from certification.certificates.models import Certificate, State
from certification.drift.serializers import DriftField
from certification.oracle.freshness import STATES
from certification.oracle.scores import Score
from evaluations.events.models import Event
from replays.drift.accounts import account_for
from replays.judges.disclosure import disclose

VIEWS = ["canonical", "point_in_time"]
_FLAG = "A warning, while a compromised judge's verdict awaits correction."
_DRIFT = DriftField()


class PageField(serializers.CharField):
    """The path of an object's page. DRF would inspect a method's signature on every read."""

    def to_representation(self, value: Any) -> str:
        return str(value.get_absolute_url())


class LineageSerializer(serializers.Serializer):
    event = serializers.UUIDField(source="pk")
    recorded_at = serializers.DateTimeField()
    panel = serializers.CharField(source="panel.name")
    panel_hash = serializers.CharField(source="panel.digest")
    kind = serializers.ChoiceField(["original", "replay"])
    replay_of = serializers.UUIDField(source="replay_of_id", allow_null=True)
    url = PageField(source="*")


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
    url = PageField(source="*")
    replay_of = serializers.UUIDField(source="replay_of_id", allow_null=True)
    delta = serializers.FloatField(allow_null=True)
    reason = serializers.CharField()
    note = serializers.CharField()
    disclosure = DisclosureSerializer(source="*", allow_null=True)
    judges_on_agents_model = serializers.ListField(
        child=serializers.CharField(), help_text="Judges that run on the model the agent declares."
    )
    drift = DriftField(source="*")
    integrity_flag = serializers.SerializerMethodField(help_text=_FLAG)

    def get_integrity_flag(self, event: Event) -> str | None:
        # Read through the relation, which a list prefetches.
        return next((str(flag) for flag in event.flags.all() if not flag.correction_id), None)


class ReplaySerializer(serializers.Serializer):
    lineage = LineageSerializer(source="*")
    suite = serializers.CharField(source="suite.name")
    standing = serializers.CharField()
    reason = serializers.CharField()
    before = serializers.FloatField(source="replay_of.composite", allow_null=True)
    after = serializers.FloatField(source="composite", allow_null=True)
    delta = serializers.FloatField(allow_null=True)
    dimension_deltas = serializers.SerializerMethodField()
    disclosure = DisclosureSerializer(source="*")

    def get_dimension_deltas(self, replay: Event) -> dict[str, float]:
        before, after = replay.original.dimensions, replay.dimensions
        return {name: after[name] - before[name] for name in after if name in before}


class AgeSerializer(serializers.Serializer):
    since = serializers.DateTimeField()
    days = serializers.IntegerField()
    state = serializers.CharField(help_text=f"One of {', '.join(STATES)}.")


class FreshnessSerializer(serializers.Serializer):
    state = serializers.CharField(help_text="The worse of the two.")
    judging = AgeSerializer()
    evidence = AgeSerializer()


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
    url = PageField(source="*")

    def get_tier(self, certificate: Certificate) -> str:
        return certificate.tier.lower()


class ListingSerializer(ResultSerializer):
    """A canonical event's result, with the fields of the `Listing` or `Score` around it."""

    view = serializers.ChoiceField(VIEWS, default="canonical")
    lineage = LineageSerializer(source="event")
    certificate = CertificateSerializer(allow_null=True)
    freshness = FreshnessSerializer()
    integrity_flag = serializers.CharField(source="flag", allow_null=True, help_text=_FLAG)
    history_url = PageField(source="event.agent")
    events_url = serializers.SerializerMethodField()

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        for name in ResultSerializer._declared_fields:
            fields[name].source = f"event.{fields[name].source or name}"
        return fields

    def get_events_url(self, score: Score) -> str:
        event = score.event
        return f"/api/v1{event.agent.get_absolute_url()}events?suite={quote(event.suite.name)}"


class ScoreSerializer(ListingSerializer):
    as_of = serializers.DateTimeField(allow_null=True)
    attempts = serializers.IntegerField(help_text="Submissions by this agent to this suite.")
    drift = serializers.SerializerMethodField()

    @extend_schema_field(DriftField())
    def get_drift(self, score: Score) -> Any:
        # A bound `DriftField` remembers its answers, and the API keeps one `ScoreSerializer`.
        account = None if score.as_of else account_for(score.event)
        return account and _DRIFT.to_representation(account)


class ScoreFreshnessSerializer(serializers.Serializer):
    view = serializers.ChoiceField(VIEWS)
    as_of = serializers.DateTimeField(allow_null=True)
    freshness = FreshnessSerializer()
    lineage = LineageSerializer(source="event")


class EligibilitySerializer(serializers.Serializer):
    view = serializers.ChoiceField(VIEWS, default="canonical")
    eligible = serializers.BooleanField()
    summary = serializers.CharField()
    reasons = serializers.ListField(
        child=serializers.CharField(), help_text="Why not, in words. Empty for a yes."
    )
    codes = serializers.ListField(
        child=serializers.CharField(), help_text="A fixed name for each reason, in the same order."
    )
    certificate = CertificateSerializer(allow_null=True)
    lineage = LineageSerializer(
        source="event", allow_null=True, help_text="The latest judging of the certified evidence."
    )
    freshness = FreshnessSerializer(allow_null=True)
    request_url = serializers.CharField(help_text="Where to ask for a replay or fresh evidence.")
