"""Making an event's bundle. `checking` is the other half, and docs/verifying.md the format."""

from typing import Any

from django.db.models import Q

from certification.certificates.models import Decision
from certification.proofs import signing
from certification.proofs.checking import FORMAT, check_entry
from certification.proofs.notes import SEAL, Checkpoint, Invalid, to_base64
from evaluations.errors import Refused
from evaluations.events.models import Event
from evaluations.ledger import canonical, tree
from evaluations.ledger.locks import shared_now
from evaluations.ledger.models import Leaf


def make_bundle(event: Event) -> bytes:
    if not Event.objects.public().filter(pk=event.pk).exists():
        raise Refused("This event is private, and only public events have bundles.")
    # Taken before the checkpoint, so that no decision older than this can be left out.
    exported_at = shared_now()
    checkpoint = signing.sign_checkpoint()
    decisions = Decision.objects.filter(
        Q(event=event) | Q(ends__event=event), leaf__lt=checkpoint.size
    )
    judges = sorted(event.panel.seated, key=lambda judge: judge.digest)
    bundle = {
        "format": FORMAT,
        "exported_at": canonical.timestamp(exported_at),
        "checkpoint": checkpoint.note,
        "event": proven_entry(event.leaf, checkpoint),
        "decisions": [
            proven_entry(decision.leaf, checkpoint)
            for decision in decisions.select_related("leaf").order_by("leaf_id")
        ],
        "rubric": event.evidence.suite_version.rubric.document,
        "panel": event.panel.document,
        "judges": [judge.document for judge in judges],
        "scorecard": event.scorecard.lines,
    }
    seal = signing.signing_key().sign_statement(SEAL, canonical.digest(bundle))
    return canonical.encode(bundle | {"seal": seal})


def proven_entry(leaf: Leaf, checkpoint: Checkpoint) -> dict[str, Any]:
    proof = tree.inclusion_proof(leaf.index, checkpoint.size)
    entry = {"leaf": leaf.document, "proof": [to_base64(node) for node in proof]}
    try:
        check_entry(entry, leaf.kind, checkpoint)
    except Invalid as problem:
        raise tree.BrokenLog(f"{problem} Staff should run `rejudge verify`.") from problem
    return entry
