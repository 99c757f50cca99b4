"""What staff may decide, and when. Nothing here writes, so a screen can ask before it offers."""

from collections.abc import Sequence
from datetime import timedelta

from dateutil.relativedelta import relativedelta
from django.utils import timezone

from certification.certificates.models import Certificate, Decision, Review, ReviewQuerySet, Tier
from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.events.models import Event
from evaluations.programme.models import Programme
from evaluations.scoring.arithmetic import shown
from evaluations.scoring.models import Suite
from evaluations.scoring.specs import JUDGES_TO_CERTIFY
from replays.judges.integrity import flag_on


def canonical_event(agent: Agent, suite: Suite) -> Event | None:
    return agent.events.filter(suite=suite).counting().with_lineage().first()


def reviews_answered_by(event: Event) -> ReviewQuerySet:
    """The open ones that a decision on this event closes: not those of a live, older series."""
    elsewhere = Certificate.objects.filter(agent=event.agent, suite=event.suite).live()
    elsewhere = elsewhere.exclude(event__evidence__suite_version=event.evidence.suite_version_id)
    reviews = Review.objects.filter(agent=event.agent, suite=event.suite).open()
    return reviews.exclude(certificate__in=list(elsewhere.values_list("pk", flat=True)))


def has_successor(certificate: Certificate) -> bool:
    later = Certificate.objects.filter(issued_at__gt=certificate.issued_at)
    return later.filter(agent=certificate.agent_id, suite=certificate.suite_id).exists()


def is_judging_old(event: Event, programme: Programme) -> bool:
    return event.recorded_at <= timezone.now() - timedelta(days=programme.max_judging_age_days)


def staleness(event: Event) -> str:
    """Why the evidence no longer speaks for the agent on this suite. Empty if it does."""
    if event.evidence.is_outdated:
        return f"{event.agent} has changed since this evidence. New evidence is needed."
    if event.evidence.suite_version != event.suite.adoption().version:
        return f"{event.suite} has changed since this evidence. New evidence is needed."
    return ""


def is_repeat(event: Event, tier: Tier, previous: Certificate | None) -> bool:
    return previous is not None and (previous.event_id, previous.tier) == (event.pk, tier.name)


def kind_of_grant(tier: Tier, previous: Certificate | None) -> Decision.Kind:
    if previous is None:
        return Decision.Kind.GRANT
    return Decision.Kind.RENEW if previous.tier == tier.name else Decision.Kind.CHANGE_TIER


def tier_held(event: Event, wanted: Tier | None = None) -> Tier:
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


def check_public(event: Event) -> None:
    if not event.suite.certifying:
        raise Refused(f"{event.suite} is a practice suite, which grants no certificates.")


def check_canonical(event: Event) -> None:
    current = canonical_event(event.agent, event.suite)
    if current != event:
        moved = f" That is now event {current.pk}." if current else ""
        raise Refused(f"Decisions rest on the canonical event only.{moved}")


def check_unflagged(event: Event) -> None:
    if flag_on(event):
        raise Refused(
            "A judge of this event was found to be compromised. Wait for the corrected replay."
        )


def check_evidence_age(event: Event, programme: Programme) -> None:
    months = programme.max_evidence_age_months
    if event.evidence.submitted_at <= timezone.now() - relativedelta(months=months):
        raise Refused(f"This evidence is over {months} months old. New evidence is needed.")


def check_certifiable(event: Event, programme: Programme) -> None:
    """What holds for every tier."""
    check_public(event)
    if event.status != "conclusive":
        raise Refused(
            f"This event is inconclusive: {event.scored_cases} of {event.cases} cases were scored."
        )
    if not event.counts:
        raise Refused(f"This is a {event.standing} event, and only official ones can be certified.")
    check_canonical(event)
    check_unflagged(event)
    seats = len(event.panel.spec.judges)
    if event.evidence.suite_version.rubric.spec.judged and seats < JUDGES_TO_CERTIFY:
        raise Refused(
            f"A certificate needs a panel of at least {JUDGES_TO_CERTIFY} judges, and "
            f"{event.panel.name} has {seats}. Replay the event under a larger one."
        )
    check_evidence_age(event, programme)
    if is_judging_old(event, programme):
        raise Refused(f"This judging is over {programme.max_judging_age_days} days old. Replay it.")


def check_grant(tier: Tier, previous: Certificate | None, staleness: str) -> None:
    """Stale evidence can still lower a live certificate, or a new version would shield it."""
    lowers = previous and previous.tier != tier.name and tier.threshold < previous.threshold
    if staleness and not lowers:
        raise Refused(staleness)


def check_reject(event: Event, waiting: Sequence[Review], live: Certificate | None) -> None:
    if not waiting:
        raise Refused("No review is open for this agent and suite.")
    if live and (live.new_version_pending or not live.terms.is_met_by(event)):
        raise Refused(
            f"Rejecting would leave the {live.tier} certificate active, though the agent's "
            "present score or version does not support it. Change its tier, or revoke it."
        )
    if live and live.lower_score_pending:
        check_unflagged(event)
