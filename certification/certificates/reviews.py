"""When a review opens. Nothing here changes a certificate."""

from datetime import datetime, timedelta
from typing import Any

from certification.certificates.models import Certificate, Review, Tier
from evaluations.agents.models import AgentVersion
from evaluations.events.models import Event
from evaluations.evidence.models import Evidence
from evaluations.programme.models import Programme


def review_event(event: Event, **signal: Any) -> None:
    if not (event.counts and event.suite.certifying):
        return
    is_canonical = event.agent.events.filter(suite=event.suite).counting().first() == event
    certificate = Certificate.objects.in_series_of(event).live().first()
    earned = Tier.earned_by(event)
    cause = None
    if certificate is None:
        waiting = event.agent.reviews.open().filter(suite=event.suite, cause=Review.Cause.ELIGIBLE)
        if is_canonical and earned and not waiting.exists():
            cause = Review.Cause.ELIGIBLE
    elif not certificate.terms.is_met_by(event):
        if is_canonical or event.evidence_id == certificate.event.evidence_id:
            cause = Review.Cause.LOWER_TIER
    elif is_canonical and earned and earned.threshold > certificate.threshold:
        cause = Review.Cause.HIGHER_TIER
    if cause:
        open_review(cause, event, certificate, at=event.recorded_at)


def review_version(version: AgentVersion, **signal: Any) -> None:
    for certificate in Certificate.objects.filter(agent=version.agent).live():
        cause = Review.Cause.NEW_VERSION
        open_review(cause, certificate.event, certificate, version=version, at=version.declared_at)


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
) -> Review:
    return Review.objects.get_or_create(
        key=f"{cause}:{event.pk}:{certificate and certificate.pk}:{version and version.pk}",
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
    )[0]
