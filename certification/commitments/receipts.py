"""Recording a commitment, and its holder's address."""

from datetime import timedelta

from django.core import signing as links
from django.db import transaction
from django.utils import timezone

from certification.certificates.models import Certificate
from certification.commitments.models import Commitment
from certification.proofs import signing
from certification.proofs.bundles import proven_entry
from certification.proofs.notes import RECEIPT
from certification.site.limits import Limit
from evaluations.errors import Refused, plain_text
from evaluations.events.models import Event
from evaluations.ledger import canonical, log
from evaluations.ledger.locks import shared_now
from evaluations.programme.outbox import queue_mail

CONFIRM_WITHIN = timedelta(days=7)
FROM_ONE_CLIENT = Limit("commitments from your network", 120, timedelta(hours=1))
TO_ONE_ADDRESS = Limit("commitments for this e-mail address", 20, timedelta(days=1))

_SALT = "commitment confirmation"


def commit(event: Event, *, client: str, reference: str = "", email: str = "") -> Commitment:
    """Pin a public event. `client` is whom the rate limit counts."""
    if not event.counts:
        raise Refused("A deal can rely only on a conclusive, official verdict.")
    reference = plain_text(reference, "Your reference", 200)
    FROM_ONE_CLIENT.spend(client)
    if email:
        TO_ONE_ADDRESS.spend(email.casefold())
    now = shared_now()
    log.settle(now)
    series = {"agent": event.agent_id, "suite": event.suite_id}
    live = Certificate.objects.filter(**series).live(now)
    commitment = Commitment(
        event=event,
        certificate=live.in_series_of(event).first(),
        was_canonical=Event.objects.filter(**series).counting(now).first() == event,
        reference=reference,
        committed_at=now,
        email=email,
    )
    commitment.receipt = _signed_receipt(commitment)
    with transaction.atomic():
        commitment.save(force_insert=True)
        if email:
            # Not the page's token, or its holder could confirm somebody else's address.
            code = links.dumps(str(commitment.pk), salt=_SALT)
            context = {"event": event, "code": code, "days": CONFIRM_WITHIN.days}
            queue_mail(
                f"commitment {commitment.pk}", [email], "commitments/mail/confirm.txt", context
            )
    return commitment


def awaiting_confirmation(code: str) -> Commitment | None:
    try:
        pk = links.loads(code, salt=_SALT, max_age=CONFIRM_WITHIN)
    except links.BadSignature:
        return None
    return Commitment.objects.exclude(email="").filter(pk=pk).first()


def confirm_address(commitment: Commitment) -> None:
    unconfirmed = Commitment.objects.filter(pk=commitment.pk, confirmed_at=None).exclude(email="")
    unconfirmed.update(confirmed_at=timezone.now())


def forget_address(commitment: Commitment) -> None:
    Commitment.objects.filter(pk=commitment.pk).update(email="", confirmed_at=None)


def _signed_receipt(commitment: Commitment) -> str:
    held, checkpoint = commitment.certificate, signing.sign_checkpoint()
    statement = {
        "id": str(commitment.pk),
        "committed_at": canonical.timestamp(commitment.committed_at),
        "reference": commitment.reference,
        "was_canonical": commitment.was_canonical,
        "certificate": held
        and {
            "id": str(held.pk),
            "tier": held.tier,
            "state": held.state,
            "expires_at": canonical.timestamp(held.expires_at),
        },
        "event": proven_entry(commitment.event.leaf, checkpoint),
        "checkpoint": checkpoint.note,
    }
    return signing.signing_key().sign_statement(RECEIPT, canonical.encode(statement).decode())
