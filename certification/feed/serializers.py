from rest_framework import serializers

from certification.feed.forms import SOURCES
from replays.diagnosis.models import Cluster, Failure, Inquest, ReleaseRecord


class ClusterQuery(serializers.Serializer):
    state = serializers.CharField(
        required=False, help_text="open, recurred, resolved or all. Left out: the first two."
    )
    layer = serializers.ChoiceField(SOURCES, required=False)
    code = serializers.CharField(required=False)
    release = serializers.CharField(required=False, help_text="Only clusters seen in it.")

    def validate_state(self, state: str) -> str:
        if state not in (*Cluster.State.values, "all"):
            raise serializers.ValidationError("Give open, recurred, resolved or all.")
        return state


class ClusterSerializer(serializers.ModelSerializer):
    title = serializers.CharField()
    state = serializers.CharField(help_text="open, resolved or recurred.")
    representative = serializers.CharField(source="representative.otel_id", allow_null=True)

    class Meta:
        model = Cluster
        fields = [
            *("key", "title", "layer", "code", "tool", "field", "error"),
            *("first_seen", "first_release", "last_seen", "representative", "case"),
            *("state", "resolved_at", "fixed_in", "recurred_at", "recurred_in"),
        ]


class FeedEntrySerializer(serializers.Serializer):
    cluster = ClusterSerializer()
    count = serializers.IntegerField(help_text="Among the traces that are still kept.")
    daily = serializers.ListField(
        child=serializers.IntegerField(), help_text="Fourteen days, ending today."
    )
    trend = serializers.CharField(help_text="new, rising, steady, falling or quiet.")
    tools = serializers.ListField(
        child=serializers.CharField(), help_text="Where it showed, the most frequent first."
    )


class FailureSerializer(serializers.ModelSerializer):
    trace_id = serializers.CharField(source="trace.otel_id")

    class Meta:
        model = Failure
        fields = ["trace_id", "day", "release", "step", "tool", "message"]


class ResolutionSerializer(serializers.Serializer):
    fixed_in = serializers.CharField(
        default="", allow_blank=True, help_text="The release with the fix, if it took one."
    )


class InquestSerializer(serializers.ModelSerializer):
    judge = serializers.CharField(source="judge.name")
    state = serializers.CharField(source="job.state")
    paused_because = serializers.CharField(source="job.pause_message")
    review = serializers.JSONField(
        allow_null=True, help_text="Its `causes` and those `overturned`, or its `trouble`."
    )

    class Meta:
        model = Inquest
        fields = ["judge", "state", "paused_because", "review"]


class DiagnosisSerializer(serializers.Serializer):
    causes = serializers.ListField(
        child=serializers.JSONField(), help_text="By checks alone, as in `rejudge diagnose`."
    )
    inquest = InquestSerializer(allow_null=True)


class AskJudgeSerializer(serializers.Serializer):
    judge = serializers.CharField(help_text="The name of a judge on a panel that you may use.")


class ReleaseRecordSerializer(serializers.ModelSerializer):
    release = serializers.CharField(source="result.release", read_only=True)
    rubric = serializers.CharField(source="result.rubric", read_only=True)

    class Meta:
        model = ReleaseRecord
        read_only_fields = ["result", "blocked", "layers", "changes", "clusters", "validation"]
        read_only_fields += ["created_at"]
        fields = ["id", "release", "rubric", "note", *read_only_fields]
        extra_kwargs = {"note": {"required": True}}
