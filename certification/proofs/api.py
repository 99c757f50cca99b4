"""The log's public API: checkpoints, keys and proofs."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import negotiation, permissions, serializers, views
from rest_framework.request import Request
from rest_framework.response import Response

from certification.proofs import signing
from certification.proofs.models import Rotation
from certification.proofs.notes import to_base64
from evaluations.errors import Refused
from evaluations.events.models import Event
from evaluations.ledger import merkle, tree
from evaluations.ledger.models import Leaf

# Of any other entry, only the hash is given: it may be a practice run, or about private text.
PUBLIC_KINDS = ("decision", "policy", "key")


class InclusionQuery(serializers.Serializer):
    index = serializers.IntegerField(min_value=0, help_text="The entry, counted from 0.")
    size = serializers.IntegerField(min_value=1, help_text="The size in your checkpoint.")


class ConsistencyQuery(serializers.Serializer):
    old_size = serializers.IntegerField(min_value=1, help_text="The size in the older checkpoint.")
    size = serializers.IntegerField(min_value=1, help_text="The size in the newer checkpoint.")


class ProofSerializer(serializers.Serializer):
    proof = serializers.ListField(child=serializers.CharField(), help_text="Hashes, in base64.")


class InclusionSerializer(ProofSerializer):
    leaf_hash = serializers.CharField()
    leaf = serializers.JSONField(allow_null=True, help_text="Null where the entry is private.")


class LogKeysSerializer(serializers.Serializer):
    key = serializers.CharField(help_text="The public key now in use.")
    retired = serializers.ListField(child=serializers.CharField())
    handovers = serializers.ListField(
        child=serializers.CharField(), help_text="Notes in which each key names its successor."
    )


class AnyAccept(negotiation.DefaultContentNegotiation):
    """Log clients ask for text/plain, and errors are JSON all the same."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class LogView(views.APIView):
    authentication_classes: Any = []
    permission_classes = [permissions.AllowAny]
    content_negotiation_class: Any = AnyAccept

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, tree.BrokenLog):
            return Response({"detail": str(exc)}, status=409)
        return super().handle_exception(exc)

    def query(self, shape: type[serializers.Serializer]) -> Any:
        query = shape(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        if query.validated_data["size"] > (size := tree.size()):
            raise Refused(f"The log has only {size} entries.")
        return query.validated_data


class CheckpointView(LogView):
    @extend_schema(responses={(200, "text/plain"): OpenApiTypes.STR})
    def get(self, request: Request) -> HttpResponse:
        """The log's size and root, as a signed note (C2SP tlog-checkpoint)."""
        note = signing.sign_checkpoint().note
        return HttpResponse(
            note, "text/plain; charset=utf-8", headers={"Cache-Control": "no-store"}
        )


class KeysView(LogView):
    @extend_schema(responses=LogKeysSerializer)
    def get(self, request: Request) -> Response:
        """The log's public key, and those that it has retired, oldest first."""
        key, rotations = signing.signing_key().public, Rotation.objects.exclude(retired="")
        return Response(
            {
                "key": str(key),
                "retired": [rotation.retired for rotation in rotations],
                "handovers": [rotation.handover for rotation in rotations],
            }
        )


class InclusionView(LogView):
    @extend_schema(parameters=[InclusionQuery], responses=InclusionSerializer)
    def get(self, request: Request) -> Response:
        """Proof that an entry is in the log of a given size (RFC 6962)."""
        query = self.query(InclusionQuery)
        if query["index"] >= query["size"]:
            raise Refused("The index must be less than the size.")
        leaf = Leaf.objects.filter(index=query["index"]).first()
        if leaf is None:
            raise tree.BrokenLog(f"Entry {query['index']} is missing from the log.")
        is_public = leaf.kind in PUBLIC_KINDS or Event.objects.public().filter(leaf=leaf).exists()
        return Response(
            {
                "leaf": leaf.document if is_public else None,
                "leaf_hash": to_base64(merkle.leaf_hash(bytes(leaf.body))),
                "proof": [to_base64(node) for node in tree.inclusion_proof(**query)],
            }
        )


class ConsistencyView(LogView):
    @extend_schema(parameters=[ConsistencyQuery], responses=ProofSerializer)
    def get(self, request: Request) -> Response:
        """Proof that the log of one size is the start of the log of another (RFC 6962)."""
        query = self.query(ConsistencyQuery)
        if query["old_size"] > query["size"]:
            raise Refused("The old size must not be greater than the size.")
        return Response({"proof": [to_base64(node) for node in tree.consistency_proof(**query)]})
