from django.utils import timezone

from evaluations.agents.models import Operator
from evaluations.ledger.locks import Lock, locked
from evaluations.programme.outbox import mail_operator


@locked(Lock.LOG)
def approve_operator(operator: Operator) -> bool:
    """False if it was approved already. There is no way back: its results must stay public."""
    operator.refresh_from_db()
    if operator.approved_at:
        return False
    operator.approved_at = timezone.now()
    operator.save(update_fields=["approved_at"])
    context = {"operator": operator}
    mail_operator(f"approval:{operator.pk}", operator, "staff/mail/approval.txt", context)
    return True
