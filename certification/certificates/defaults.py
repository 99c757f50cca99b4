from typing import Any

from certification.certificates.models import PolicyVersion, Tier
from certification.certificates.policy import FIRST_CLAUSES, publish_policy
from evaluations.ledger.locks import Lock, locked

TIERS = {"Bronze": 60, "Silver": 75, "Gold": 85, "Platinum": 95}


@locked(Lock.LOG)
def create_defaults(**signal: Any) -> None:
    """Only in a new database: after that, the tiers are the staff's."""
    if not PolicyVersion.objects.exists():
        publish_policy(FIRST_CLAUSES)
        for name, threshold in TIERS.items():
            Tier.objects.create(name=name, threshold=threshold)
