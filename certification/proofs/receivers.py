from typing import Any

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from evaluations.ledger import tree
from evaluations.ledger.models import Leaf
lazy from certification.proofs import signing


@receiver(post_save, sender=Leaf)
def sign_after_commit(instance: Leaf, **signal: Any) -> None:
    """At once, because an entry that no checkpoint covers could be cut off without trace."""
    index = instance.index
    transaction.on_commit(lambda: _sign(index), robust=True)


def _sign(index: int) -> None:
    # An import commits many entries together, and signing the last covers them all.
    if index + 1 == tree.size():
        signing.sign_quietly()
