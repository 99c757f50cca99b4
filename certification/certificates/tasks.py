import logging
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from certification.certificates import mail, rules
from certification.certificates.models import Certificate, Review, State
from certification.certificates.reviews import open_review
from evaluations.errors import Refused
from evaluations.events.models import Reason
from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.programme.models import Programme
from evaluations.work import jobs
from evaluations.work.models import Job
from evaluations.work.schedule import every
from replays.judges.requests import request_replay

# How long workers can be down without an ending going untold.
LOOK_BACK = timedelta(days=14)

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


@every(timedelta(minutes=10))
def tell_of_endings() -> None:
    """A lapse or an expiry comes by the clock, so there is no write to send its mail with."""
    now = timezone.now()
    since = now - LOOK_BACK
    overran = Review.objects.overran(now).filter(due_at__gt=since).values("certificate")
    recent = Certificate.objects.filter(Q(expires_at__range=(since, now)) | Q(pk__in=overran))
    for certificate in recent.with_state().filter(Q(state=State.EXPIRED)).with_lineage():
        if not rules.has_successor(certificate):
            mail.tell_of_ending(certificate)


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
