"""What staff may decide. Each decision is a leaf in the log, with who and why."""

import uuid
from datetime import date, timedelta
from typing import Any

from dateutil.relativedelta import relativedelta
from django.contrib.auth.models import User
from django.dispatch import Signal
from django.utils import timezone

from certification.certificates.models import (
    Certificate,
    Decision,
    PolicyVersion,
    Resolution,
    Review,
    ReviewQuerySet,
    Tier,
)
from certification.certificates.reviews import open_review
from evaluations.errors import Refused, plain_text
from evaluations.events.models import Event
from evaluations.ledger import canonical, log
from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.programme.models import Programme
from evaluations.scoring.arithmetic import shown

JUDGES_TO_CERTIFY = 3

# Sent inside the transaction, with `decision`.
decision_recorded = Signal()


@locked(Lock.LOG)
def grant(
    event: Event, *, reason: str, by: User | None = None, tier: Tier | None = None
) -> Certificate:
    """Certify the canonical event, at the highest tier that it holds unless given a lower one."""
    programme = Programme.current()
    previous = Certificate.objects.in_series_of(event).live().first()
    _check_certifiable(event, previous, programme)
    tier = _check_tier(event, tier)
    if previous and previous.event_id == event.pk and previous.tier == tier.name:
        if _open_reviews(event).filter(cause__in=Review.ADVERSE).exists():
            raise Refused(f"This event already holds its {tier} certificate, now under review.")
        return previous

    kind = Decision.Kind.GRANT
    if previous:
        kind = Decision.Kind.RENEW if previous.tier == tier.name else Decision.Kind.CHANGE_TIER
    certificate = Certificate(
        id=uuid.uuid4(),
        agent=event.agent,
        suite=event.suite,
        event=event,
        tier=tier.name,
        threshold=tier.threshold,
        floors=tier.floors,
        policy=PolicyVersion.objects.latest(),
        expires_at=shared_now() + relativedelta(months=programme.certificate_months),
    )
    waiting = list(_open_reviews(event))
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
    _check_canonical(event)
    waiting = list(_open_reviews(event))
    if not waiting:
        raise Refused("No review is open for this agent and suite.")
    live = Certificate.objects.in_series_of(event).live().first()
    if live and (live.new_version_pending or not live.terms.is_met_by(event)):
        raise Refused(
            f"Rejecting would leave the {live.tier} certificate active, though the agent's "
            "present score or version does not support it. Change its tier, or revoke it."
        )
    return _record(Decision.Kind.REJECT, event, reason, by, waiting)


@locked(Lock.LOG)
def request_evidence(event: Event, *, due: date, reason: str, by: User | None = None) -> Decision:
    """Ask the operator for new evidence. Reviews stay open, and their clocks keep running."""
    _check_canonical(event)
    if due <= timezone.now().date():
        raise Refused("The date for new evidence must be in the future.")
    return _record(Decision.Kind.REQUEST_EVIDENCE, event, reason, by, [], evidence_due=due)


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


def _open_reviews(event: Event) -> ReviewQuerySet:
    """Those that a decision on this event answers: not those of a live, older suite version."""
    elsewhere = Certificate.objects.filter(agent=event.agent, suite=event.suite).live()
    elsewhere = elsewhere.exclude(event__evidence__suite_version=event.evidence.suite_version_id)
    reviews = Review.objects.filter(agent=event.agent, suite=event.suite).open()
    return reviews.exclude(certificate__in=list(elsewhere.values_list("pk", flat=True)))


def _check_canonical(event: Event) -> None:
    current = event.agent.events.filter(suite=event.suite).counting().first()
    if current != event:
        moved = f" That is now event {current.pk}." if current else ""
        raise Refused(f"Decisions rest on the canonical event only.{moved}")


def _check_certifiable(event: Event, previous: Certificate | None, programme: Programme) -> None:
    evidence, now = event.evidence, timezone.now()
    if not event.suite.certifying:
        raise Refused(f"{event.suite} is a practice suite, which grants no certificates.")
    if event.status != "conclusive":
        raise Refused(
            f"This event is inconclusive: {event.scored_cases} of {event.cases} cases were scored."
        )
    if not event.counts:
        raise Refused(f"This is a {event.standing} event, and only official ones can be certified.")
    _check_canonical(event)
    seats = len(event.panel.spec.judges)
    if evidence.suite_version.rubric.spec.judged and seats < JUDGES_TO_CERTIFY:
        raise Refused(
            f"A certificate needs a panel of at least {JUDGES_TO_CERTIFY} judges, and "
            f"{event.panel.name} has {seats}. Replay the event under a larger one."
        )
    if event.recorded_at <= now - timedelta(days=programme.max_judging_age_days):
        raise Refused(f"This judging is over {programme.max_judging_age_days} days old. Replay it.")
    if evidence.submitted_at <= now - relativedelta(months=programme.max_evidence_age_months):
        months = programme.max_evidence_age_months
        raise Refused(f"This evidence is over {months} months old. Ask for new evidence.")
    # A live certificate can still be corrected on its own evidence.
    if previous and previous.event.evidence_id == evidence.pk and previous.event_id != event.pk:
        return
    if evidence.is_outdated:
        raise Refused(f"{event.agent} has changed since this evidence. Ask for new evidence.")
    if evidence.suite_version != event.suite.adoption().version:
        raise Refused(f"{event.suite} has changed since this evidence. Ask for new evidence.")


def _check_tier(event: Event, wanted: Tier | None) -> Tier:
    tier = wanted or Tier.earned_by(event)
    if tier and tier.is_met_by(event):
        return tier
    missed = wanted or Tier.objects.last()
    if missed is None:
        raise Refused("The programme has no tiers.")
    floors = " and its floors" if missed.floors else ""
    raise Refused(
        f"This event does not reach {missed} ({missed.threshold}{floors}). With its unscored "
        f"cases counted as 0, it scores {shown(event.assured_composite or 0)}."
    )
