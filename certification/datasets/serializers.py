"""The JSON of the API for datasets, gate results and shadow mode."""

from rest_framework import serializers

from replays.agents.gate.posting import SHADOW_BATCH
from replays.datasets.models import GateResult


class TokenAgentsSerializer(serializers.Serializer):
    agents = serializers.ListField(child=serializers.CharField(), help_text="Their slugs.")


class LiveRulesSerializer(serializers.Serializer):
    rubric = serializers.CharField(help_text="The hash under which live traces are scored.")
    rules = serializers.JSONField()


class VersionQuery(serializers.Serializer):
    version = serializers.IntegerField(
        required=False, min_value=1, help_text="Default: the latest."
    )


class DatasetSerializer(serializers.Serializer):
    version = serializers.IntegerField(allow_null=True)
    cases = serializers.IntegerField()


class PromotionSerializer(serializers.Serializer):
    trace_ids = serializers.ListField(
        child=serializers.CharField(), min_length=1, max_length=500, write_only=True
    )
    even_if_alike = serializers.BooleanField(default=False, write_only=True)
    version = serializers.IntegerField(
        read_only=True, allow_null=True, help_text="Null if nothing was new."
    )
    added = serializers.ListField(child=serializers.CharField(), read_only=True)


class TermsSerializer(serializers.Serializer):
    """What should have happened. Fields that a change leaves out stay as they are."""

    expected_calls = serializers.ListField(child=serializers.DictField(), allow_null=True)
    must_not_recur = serializers.ListField(
        child=serializers.ListField(child=serializers.CharField()),
        help_text="Each is a finding's layer, code, tool and field.",
    )
    stubs = serializers.ListField(child=serializers.DictField())
    pinned = serializers.BooleanField()


class PostedFileSerializer(serializers.Serializer):
    file = serializers.FileField(help_text="JSON, gzipped or not, as `rejudge` writes it.")


class GateResultSerializer(serializers.ModelSerializer):
    dataset_version = serializers.IntegerField(source="version.number", allow_null=True)
    regressed = serializers.ListField(child=serializers.CharField())
    path = serializers.CharField(source="get_absolute_url")

    class Meta:
        model = GateResult
        fields = [
            *("id", "release", "dataset_version", "rubric", "verdict", "regressed"),
            *("created_at", "path"),
        ]

    verdict = serializers.CharField(help_text="pass, regression or inconclusive")


class ReleaseQuery(serializers.Serializer):
    release = serializers.CharField(max_length=100)


class SampleQuery(ReleaseQuery):
    percent = serializers.IntegerField(min_value=1, max_value=100, default=100)
    hours = serializers.IntegerField(min_value=1, max_value=3600, default=24)
    most = serializers.IntegerField(min_value=1, max_value=SHADOW_BATCH, default=SHADOW_BATCH)


class KeptSerializer(serializers.Serializer):
    kept = serializers.IntegerField()


class ShadowSerializer(serializers.Serializer):
    traces = serializers.IntegerField(default=0)
    worse_traces = serializers.IntegerField(default=0)
    better_traces = serializers.IntegerField(default=0)
    diverged_traces = serializers.IntegerField(default=0)
    unplayable_traces = serializers.IntegerField(default=0)
    decision = serializers.JSONField(
        default=None, allow_null=True, help_text="Over those played in full."
    )
    path = serializers.CharField(default=None, allow_null=True)
