import logging
from datetime import timedelta

from django.utils import timezone

from certification.certificates import rules
from certification.certificates.models import Certificate, Review
from certification.certificates.reviews import open_review
from evaluations.errors import Refused
from evaluations.events.models import Reason
from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.programme.models import Programme
from evaluations.work import jobs
from evaluations.work.models import Job
from evaluations.work.schedule import every
from replays.judges.requests import request_replay

logger = logging.getLogger(__name__)


@every(timedelta(minutes=10))
def open_renewals() -> None:
    """Ahead of each expiry, open a review and queue the fresh judging that a renewal needs."""
    horizon = timezone.now() + timedelta(days=Programme.current().renewal_notice_days)
    due = Certificate.objects.live().filter(expires_at__lte=horizon)
    due = due.exclude(reviews__cause=Review.Cause.EXPIRY)
    for pk in list(due.values_list("pk", flat=True)):
        with locked(Lock.LOG):
            certificate = due.filter(pk=pk).first()
            if certificate and not rules.has_successor(certificate):
                _open_renewal(certificate)
    jobs.wake_workers()


def _open_renewal(certificate: Certificate) -> None:
    event = certificate.event
    open_review(
        Review.Cause.EXPIRY, event, certificate, at=shared_now(), due_at=certificate.expires_at
    )
    canonical = rules.canonical_event(event.agent, event.suite) or event
    try:
        request_replay(
            canonical,
            Reason.PERIODIC_REFRESH,
            note="Judged again ahead of the certificate's expiry.",
            priority=Job.Priority.BACKGROUND,
        )
    except Refused as refusal:
        logger.warning("%s is due for renewal, and cannot be replayed: %s", certificate, refusal)
