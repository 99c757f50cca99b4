"""Letting an operator in, and stopping it for a time."""

from datetime import datetime

from django.utils import timezone

from evaluations.agents.models import Operator
from evaluations.ledger.locks import Lock, locked
from evaluations.programme.outbox import mail_operator
from evaluations.work import jobs
from evaluations.work.calls import Cause
from evaluations.work.models import Job

_SUSPENDED = "Staff have suspended the operator that pays for this run."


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


@locked(Lock.LOG)
def suspend_operator(operator: Operator) -> bool:
    """Stop its spending and its tokens. Its scores and certificates stay as they are."""
    operator.refresh_from_db()
    if operator.suspended_at:
        return False
    _set_suspension(operator, timezone.now())
    paid_for = Job.objects.filter(payer=operator)
    # One that paused itself would otherwise start again by itself.
    jobs.resume(paid_for.exclude(pause_cause=Cause.STAFF))
    jobs.pause(paid_for, Cause.STAFF, _SUSPENDED)
    return True


@locked(Lock.LOG)
def reinstate_operator(operator: Operator) -> bool:
    """Its tokens work again, and the runs that the suspension paused carry on."""
    operator.refresh_from_db()
    if not operator.suspended_at:
        return False
    _set_suspension(operator, None)
    jobs.resume(Job.objects.filter(payer=operator, pause_message=_SUSPENDED))
    jobs.wake_workers()
    return True


def _set_suspension(operator: Operator, since: datetime | None) -> None:
    operator.suspended_at = since
    operator.save(update_fields=["suspended_at"])
    key = f"suspension:{operator.pk}:{timezone.now().isoformat()}"
    mail_operator(key, operator, "staff/mail/suspension.txt", {"operator": operator})
