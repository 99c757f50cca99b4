"""When a review opens. Nothing here changes a certificate."""

from datetime import datetime, timedelta
from typing import Any

from django.dispatch import Signal

from certification.certificates import rules
from certification.certificates.models import Certificate, Review, State, Tier
from evaluations.agents.models import AgentVersion
from evaluations.errors import Refused
from evaluations.events.models import Event, Reason
from evaluations.evidence.models import Evidence
from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.programme.models import Programme
from evaluations.work import jobs
from replays.judges.requests import request_replay

# Sent inside the transaction, with `review`.
review_opened = Signal()


def review_event(event: Event, **signal: Any) -> None:
    if not (event.counts and event.suite.certifying):
        return
    is_canonical = rules.canonical_event(event.agent, event.suite) == event
    certificate = Certificate.objects.in_series_of(event).live().first()
    if certificate and not certificate.terms.is_met_by(event):
        if is_canonical or event.evidence_id == certificate.event.evidence_id:
            open_review(Review.Cause.LOWER_TIER, event, certificate, at=event.recorded_at)
        return
    earned = Tier.earned_by(event) if is_canonical else None
    if not earned or (certificate and earned.threshold <= certificate.threshold):
        return
    if certificate and earned.name == certificate.tier:
        return  # staff raised this tier's threshold, and the score still meets it
    cause = Review.Cause.HIGHER_TIER if certificate else Review.Cause.ELIGIBLE
    asked = event.agent.reviews.filter(suite=event.suite, cause=cause, certificate=certificate)
    if not asked.open().exists():
        open_review(cause, event, certificate, at=event.recorded_at)


def review_version(version: AgentVersion, **signal: Any) -> None:
    for certificate in Certificate.objects.filter(agent=version.agent).live():
        cause = Review.Cause.NEW_VERSION
        open_review(cause, certificate.event, certificate, version=version, at=version.declared_at)


@locked(Lock.LOG)
def request_renewal(certificate: Certificate) -> Review:
    """The operator asks, once a certificate, and pays for the fresh judging if one is needed."""
    certificate = Certificate.objects.with_state().get(pk=certificate.pk)
    if certificate.state in (State.REVOKED, State.SUPERSEDED):
        raise Refused(f"This certificate was {certificate.state}, so it cannot be renewed.")
    if rules.has_successor(certificate):
        raise Refused("A later certificate was issued on this suite. Ask to renew that one.")
    asked = certificate.reviews.filter(cause__in=Review.RENEWALS)
    if waiting := asked.open().first():
        return waiting
    if asked.filter(cause=Review.Cause.RENEWAL).exists():
        raise Refused("Staff have already decided on this renewal. Submit new evidence.")

    programme = Programme.current()
    event = rules.canonical_event(certificate.agent, certificate.suite) or certificate.event
    rules.check_evidence_age(event, programme)
    if staleness := rules.staleness(event):
        raise Refused(staleness)
    if event == certificate.event or rules.is_judging_old(event, programme):
        note = "Judged again for the certificate's renewal."
        request_replay(event, Reason.OPERATOR_REQUEST, note=note, payer=event.agent.operator)
        jobs.wake_workers()
    now = shared_now()
    due_at = now + timedelta(days=programme.review_days)
    if certificate.is_live:
        due_at = min(due_at, certificate.expires_at)
    return open_review(Review.Cause.RENEWAL, event, certificate, at=now, due_at=due_at)


def holds_live_certificate(evidence: Evidence, **signal: Any) -> bool:
    return Certificate.objects.filter(event__evidence=evidence).live().exists()


def open_review(
    cause: str,
    event: Event,
    certificate: Certificate | None,
    *,
    at: datetime,
    version: AgentVersion | None = None,
    due_at: datetime | None = None,
    occasion: str = "",
) -> Review:
    about = f"{event.pk}:{certificate and certificate.pk}:{version and version.pk}"
    review, is_new = Review.objects.get_or_create(
        key=f"{cause}:{about}{occasion}",
        defaults={
            "cause": cause,
            "agent": event.agent,
            "suite": event.suite,
            "event": event,
            "certificate": certificate,
            "version": version,
            "opened_at": at,
            "due_at": due_at or at + timedelta(days=Programme.current().review_days),
        },
    )
    if is_new:
        review_opened.send(Review, review=review)
    return review
