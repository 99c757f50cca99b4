import logging
from typing import Any

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from evaluations.errors import Refused
from evaluations.ledger.models import Leaf

logger = logging.getLogger(__name__)


@receiver(post_save, sender=Leaf)
def sign_after_commit(**signal: Any) -> None:
    """At once, because an entry that no checkpoint covers could be cut off without trace."""
    transaction.on_commit(_sign, robust=True)


def _sign() -> None:
    from certification.proofs.signing import sign_checkpoint  # commands that only read do without

    try:
        sign_checkpoint()
    except Refused as refusal:
        logger.error("%s", refusal)
