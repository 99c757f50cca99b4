"""What staff may decide. Each decision is a leaf in the log, with who and why."""

import uuid
from datetime import UTC, date, datetime, time
from typing import Any

from dateutil.relativedelta import relativedelta
from django.contrib.auth.models import User
from django.dispatch import Signal
from django.utils import timezone

from certification.certificates import rules
from certification.certificates.models import (
    Certificate,
    Decision,
    PolicyVersion,
    Resolution,
    Review,
    Tier,
)
from certification.certificates.reviews import open_review
from evaluations.errors import Refused, plain_text
from evaluations.events.models import Event
from evaluations.ledger import canonical, log
from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.programme.models import Programme

# Sent inside the transaction, with `decision`.
decision_recorded = Signal()


@locked(Lock.LOG)
def grant(
    event: Event, *, reason: str, by: User | None = None, tier: Tier | None = None
) -> Certificate:
    """Certify the canonical event, at the highest tier that it holds unless given a lower one."""
    programme = Programme.current()
    previous = Certificate.objects.in_series_of(event).live().first()
    rules.check_certifiable(event, programme)
    tier = rules.tier_held(event, tier)
    staleness = rules.staleness(event)
    rules.check_grant(tier, previous, staleness)
    waiting = list(rules.reviews_answered_by(event))
    if previous and rules.is_repeat(event, tier, previous):
        if any(review.is_adverse for review in waiting):
            raise Refused(f"This event already holds its {tier} certificate, now under review.")
        return previous

    expires_at = shared_now() + relativedelta(months=programme.certificate_months)
    if previous and (staleness or previous.event_id == event.pk):
        # Only a new judging of what is current earns a new term.
        expires_at = previous.expires_at
    certificate = Certificate(
        id=uuid.uuid4(),
        agent=event.agent,
        suite=event.suite,
        event=event,
        tier=tier.name,
        threshold=tier.threshold,
        floors=tier.floors,
        policy=PolicyVersion.objects.latest(),
        expires_at=expires_at,
    )
    kind = rules.kind_of_grant(tier, previous)
    decision = _record(kind, event, reason, by, waiting, grants=certificate, ends=previous)
    if event.evidence.is_outdated:
        # The new version is still uncertified, and its clock keeps running.
        clocks = [r.due_at for r in waiting if r.cause == Review.Cause.NEW_VERSION]
        open_review(
            Review.Cause.NEW_VERSION,
            event,
            certificate,
            version=event.agent.current_version(),
            at=decision.recorded_at,
            due_at=min(clocks, default=None),
        )
    return Certificate.objects.with_state().get(pk=certificate.pk)


@locked(Lock.LOG)
def revoke(certificate: Certificate, *, reason: str, by: User | None = None) -> Decision:
    current = Certificate.objects.with_state().get(pk=certificate.pk)
    if not current.is_live:
        raise Refused(f"This certificate is already {current.state_label.lower()}.")
    waiting = list(certificate.reviews.open())
    return _record(Decision.Kind.REVOKE, certificate.event, reason, by, waiting, ends=certificate)


@locked(Lock.LOG)
def reject(event: Event, *, reason: str, by: User | None = None) -> Decision:
    """Close the open reviews and grant nothing. A live certificate runs on to its expiry."""
    rules.check_canonical(event)
    waiting = list(rules.reviews_answered_by(event))
    rules.check_reject(event, waiting, Certificate.objects.in_series_of(event).live().first())
    return _record(Decision.Kind.REJECT, event, reason, by, waiting)


@locked(Lock.LOG)
def request_evidence(event: Event, *, due: date, reason: str, by: User | None = None) -> Decision:
    """Ask the operator for new evidence. Reviews stay open, and their clocks keep running."""
    rules.check_public(event)
    rules.check_canonical(event)
    if due <= timezone.now().date():
        raise Refused("The date for new evidence must be in the future.")
    decision = _record(Decision.Kind.REQUEST_EVIDENCE, event, reason, by, [], evidence_due=due)
    if not rules.reviews_answered_by(event).exists():
        # Without a review in the queue, the date would pass and nobody would notice.
        open_review(
            Review.Cause.EVIDENCE,
            event,
            Certificate.objects.in_series_of(event).live().first(),
            at=decision.recorded_at,
            due_at=datetime.combine(due, time(23, 59), UTC),
            occasion=f":{decision.pk}",
        )
    return decision


def leaf_content(decision: Decision) -> dict[str, Any]:
    granted = decision.grants
    return {
        "decision": decision.kind,
        "agent": decision.agent.slug,
        "suite": decision.suite.name,
        "event": str(decision.event_id),
        "reason": decision.reason,
        # An account's number, since a name could never be erased from here.
        "by": f"staff {decision.decided_by_id}" if decision.decided_by_id else "command line",
        "ends": decision.ends_id and str(decision.ends_id),
        "evidence_due": decision.evidence_due and decision.evidence_due.isoformat(),
        "grants": granted
        and {
            "id": str(granted.pk),
            "tier": granted.tier,
            "threshold": granted.threshold,
            "floors": granted.floors,
            "policy": granted.policy_id,
            "expires_at": canonical.timestamp(granted.expires_at),
        },
    }


def _record(
    kind: str, event: Event, reason: str, by: User | None, resolves: list[Review], **terms: Any
) -> Decision:
    reason = plain_text(reason, "A decision's reason")
    if not reason:
        raise Refused("A decision needs a reason.")
    decision = Decision(
        kind=kind,
        agent=event.agent,
        suite=event.suite,
        event=event,
        reason=reason,
        decided_by=by,
        **terms,
    )
    decision.leaf = log.append("decision", leaf_content(decision))
    decision.recorded_at = decision.leaf.recorded_at
    if decision.grants:
        decision.grants.issued_at = decision.recorded_at
        decision.grants.save(force_insert=True)
    decision.save()
    Resolution.objects.bulk_create(
        Resolution(review=review, decision=decision, at=decision.recorded_at) for review in resolves
    )
    decision_recorded.send(Decision, decision=decision)
    return decision
