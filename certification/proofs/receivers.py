from typing import Any

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from evaluations.ledger.models import Leaf


@receiver(post_save, sender=Leaf)
def sign_after_commit(**signal: Any) -> None:
    """At once, because an entry that no checkpoint covers could be cut off without trace."""
    transaction.on_commit(_sign, robust=True)


def _sign() -> None:
    from certification.proofs import signing  # commands that only read do without it

    signing.sign_quietly()
