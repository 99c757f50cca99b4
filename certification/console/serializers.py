"""The JSON of the operators' API. Events and certificates are as the oracle gives them."""

from typing import Any

from rest_framework import serializers

from certification.console.evidence import MAX_LINK_DAYS
from certification.oracle.serializers import CertificateSerializer, EventSerializer
from evaluations.agents.versions import Declaration
from evaluations.capture.captures import Target
from evaluations.evidence.trajectory import Step


class OwnAgentSerializer(serializers.Serializer):
    slug = serializers.CharField(read_only=True)
    name = serializers.CharField(max_length=100)
    description = serializers.CharField(max_length=2000, allow_blank=True, default="")


class AgentSummarySerializer(OwnAgentSerializer):
    version = serializers.CharField(allow_null=True)
    scores = EventSerializer(many=True, help_text="The canonical event on each suite.")
    certificates = CertificateSerializer(many=True)
    badge_url = serializers.CharField()


class OpenSuiteSerializer(serializers.Serializer):
    name = serializers.CharField()
    description = serializers.CharField()
    certifying = serializers.BooleanField()
    allows_uploads = serializers.BooleanField()


class EndpointSerializer(serializers.Serializer):
    endpoint_url = serializers.CharField(required=False)
    endpoint_model = serializers.CharField(default="", allow_blank=True)
    endpoint_key = serializers.CharField(default="", allow_blank=True, write_only=True)

    def target(self) -> Target | None:
        url, model, key = (self.validated_data.get(name) for name in EndpointSerializer().fields)
        return Target(url, model, key) if url else None


class SubmissionSerializer(EndpointSerializer):
    """Either `file` or `endpoint_url`. What is left out of the version stays as last declared."""

    suite = serializers.CharField()
    file = serializers.FileField(required=False)
    version = serializers.CharField(required=False)
    model = serializers.CharField(required=False, allow_blank=True)
    system_prompt = serializers.CharField(required=False, allow_blank=True)
    tools = serializers.JSONField(required=False, help_text="A list of tool schemas.")

    def validate_tools(self, tools: Any) -> Any:
        if not isinstance(tools, list):
            raise serializers.ValidationError("Give a list of tool schemas.")
        return tools

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if ("file" in given) == ("endpoint_url" in given):
            raise serializers.ValidationError("Give either a file or an endpoint_url.")
        return given

    def declaration(self) -> Declaration:
        names = ("version", "model", "system_prompt", "tools")
        return Declaration(*(self.validated_data.get(name) for name in names))


class QuoteSerializer(serializers.Serializer):
    cost = serializers.FloatField(source="estimate.likely.cost", help_text="US dollars.")
    unpriced_tokens = serializers.IntegerField(source="estimate.likely.unpriced_tokens")
    calls = serializers.IntegerField(source="estimate.call_count")
    version = serializers.CharField(source="version.label")
    attempts_left = serializers.IntegerField(allow_null=True)
    is_known = serializers.BooleanField(help_text="This evidence is on record already.")
    opens_review = serializers.BooleanField(help_text="It puts a certificate under review.")
    unanswered = serializers.ListField(
        child=serializers.CharField(), help_text="Cases with an empty answer, which would score 0."
    )


class ProgressSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="started.pk")
    suite = serializers.CharField(source="suite_version.suite.name")
    stage = serializers.ChoiceField(["capture", "judging"])
    state = serializers.CharField(help_text="running, paused, finished, failed or replaced")
    message = serializers.CharField()
    calls = serializers.IntegerField(source="job.calls")
    calls_done = serializers.IntegerField(source="job.calls_done")
    cost = serializers.FloatField(source="job.cost")
    event = serializers.UUIDField(source="event.pk", allow_null=True)


class OpinionSerializer(serializers.Serializer):
    judge = serializers.CharField()
    status = serializers.CharField()
    scores = serializers.DictField(child=serializers.FloatField())
    reasoning = serializers.CharField()


class StepDocument(serializers.DictField):
    def to_representation(self, step: Step) -> dict[str, Any]:  # type: ignore[override]
        return step.document()


class CaseReportSerializer(serializers.Serializer):
    case = serializers.CharField()
    score = serializers.FloatField(allow_null=True)
    steps = serializers.ListField(child=StepDocument())
    failure = serializers.CharField()
    opinions = OpinionSerializer(many=True)
    findings = serializers.ListField(child=serializers.CharField())
    is_withheld = serializers.BooleanField(
        help_text="Reasons that rest on a reference are left out."
    )
    is_erased = serializers.BooleanField()


class OwnReplaySerializer(serializers.Serializer):
    note = serializers.CharField(default="", allow_blank=True, help_text="Public.")


class EvidenceLinkSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    recipient = serializers.CharField(max_length=100)
    days = serializers.IntegerField(
        min_value=1, max_value=MAX_LINK_DAYS, default=7, write_only=True
    )
    expires_at = serializers.DateTimeField(read_only=True)
    url = serializers.CharField(read_only=True, allow_null=True, help_text="Given only once.")


class RenewalSerializer(serializers.Serializer):
    opened_at = serializers.DateTimeField()
    due_at = serializers.DateTimeField()


class SpendingSerializer(serializers.Serializer):
    month = serializers.DateField()
    cost = serializers.FloatField(help_text="US dollars.")
    budget = serializers.FloatField()
    unpriced_tokens = serializers.IntegerField()
    token_cap = serializers.IntegerField()
