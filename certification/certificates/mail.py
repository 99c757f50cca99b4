"""Telling an operator of each review and decision, in the transaction that records it."""

from typing import Any

from certification.certificates.models import Certificate, Decision, Review
from evaluations.programme.outbox import mail_operator

# The operator asked for the one, and is told of the other with the decision.
_ALREADY_KNOWN = (Review.Cause.RENEWAL, Review.Cause.EVIDENCE)


def tell_of_review(review: Review, **signal: Any) -> None:
    if review.cause not in _ALREADY_KNOWN:
        context = {"review": review, "event": review.event, "certificate": review.certificate}
        operator = review.agent.operator
        mail_operator(f"review:{review.pk}", operator, "staff/mail/review.txt", context)


def tell_of_decision(decision: Decision, **signal: Any) -> None:
    waiting = decision.agent.reviews.open().filter(suite=decision.suite, cause__in=Review.ADVERSE)
    context = {"decision": decision, "event": decision.event, "waiting": waiting.order_by("due_at")}
    operator = decision.agent.operator
    mail_operator(f"decision:{decision.pk}", operator, "staff/mail/decision.txt", context)


def tell_of_ending(certificate: Certificate) -> None:
    """Give it `with_state`. Telling twice sends nothing more."""
    context = {"certificate": certificate, "event": certificate.event}
    operator = certificate.agent.operator
    mail_operator(f"ending:{certificate.pk}", operator, "staff/mail/ending.txt", context)
