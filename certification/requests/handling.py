"""A request's life: asked, confirmed, decided, and done."""

from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, Sum
from django.db.models.functions import Greatest
from django.utils import timezone

from certification.certificates.decisions import request_evidence
from certification.requests.models import (
    TIME_TO_CONFIRM,
    BuyerRequest,
    Kind,
    Requester,
    RequestSettings,
)
from certification.site.limits import Limit
from certification.staff.groups import addresses_of
from evaluations.errors import Refused, plain_text
from evaluations.events.models import Event, Reason
from evaluations.events.runs import adopted_panel
from evaluations.ledger.locks import Lock, locked
from evaluations.programme.budgets import this_month
from evaluations.programme.outbox import queue_mail
from evaluations.work import jobs
from replays.judges.requests import check_replayable, estimate_replay, request_replay

State = BuyerRequest.State


@transaction.atomic
def ask(event: Event, kind: str, *, email: str, note: str = "", address: str) -> Requester:
    """Send the link that confirms a request. Nothing else happens until it is used."""
    email, note = email.lower(), plain_text(note, "The note")
    rules, day = RequestSettings.current(), timedelta(days=1)
    if kind == Kind.REPLAY and not _open(kind, event):
        check_replayable(event.evidence, Reason.BUYER_REQUEST, adopted_panel(event.suite))
    Limit("requests from your network", rules.daily_per_address, day).spend(address)
    Limit("requests for this e-mail address", rules.daily_per_email, day).spend(email)
    requester = Requester.objects.create(email=email, note=note, kind=kind, event=event)
    context = {"requester": requester, "days": TIME_TO_CONFIRM.days}
    queue_mail(f"request-confirm:{requester.pk}", [email], "requests/mail/confirm.txt", context)
    return requester


@locked(Lock.LOG)
def confirm(requester: Requester) -> BuyerRequest:
    """Join the open request for the same work, or open one. Confirming twice does nothing more."""
    requester.refresh_from_db()
    if requester.request:
        return requester.request
    if requester.asked_at < timezone.now() - TIME_TO_CONFIRM:
        raise Refused("This link has expired. Please ask again.")
    event = _canonical(requester.event)
    merged = _open(requester.kind, event)
    request = requester.request = merged or BuyerRequest.objects.create(
        kind=requester.kind,
        event=event,
        evidence=event.evidence,
        due_at=timezone.now() + timedelta(days=RequestSettings.current().decision_days),
    )
    requester.save()
    if not merged:
        _start_or_refer(request)
    return request


@locked(Lock.LOG)
def accept(request: BuyerRequest, *, reason: str = "", by: User | None = None) -> None:
    """Start the replay, or ask the operator for evidence, with `reason` on the public record."""
    _check_state(request, State.WAITING)
    if request.kind == Kind.REPLAY:
        run = request_replay(request.event, Reason.BUYER_REQUEST, requested_by=by)
        # A replay that was already under way for another reason costs the buyer nothing.
        request.run = run if run.reason == Reason.BUYER_REQUEST else None
        jobs.wake_workers()
    else:
        days = RequestSettings.current().evidence_days
        request.evidence_due = due = timezone.now().date() + timedelta(days=days)
        why = reason or "A buyer asked for fresh evidence."
        request_evidence(_canonical(request.event), due=due, reason=why, by=by)
    _decide(request, State.ACCEPTED, reason, by)


@locked(Lock.LOG)
def refuse(request: BuyerRequest, *, reason: str, by: User | None = None) -> None:
    """Also ends a wait for evidence that never came. A replay, once started, runs to its end."""
    _check_state(request, *([State.WAITING] if request.kind == Kind.REPLAY else request.OPEN))
    if not reason.strip():
        raise Refused("A refusal needs a reason.")
    _decide(request, State.REFUSED, reason, by)


def close_answered(event: Event, **signal: Any) -> None:
    """Whoever set the work going, an event closes the requests that it answers."""
    if event.run is None:  # imported scores answer nothing
        return
    answered = Q(run=event.run)
    if event.counts:
        newer = Q(evidence__lt=event.evidence_id)
        replayed = Q(kind=Kind.REPLAY, evidence=event.evidence_id)
        answered |= (newer | replayed) & Q(run=None)
    elif event.run.standing == "official":
        # The replay that this request joined has ended, though with no score that counts.
        answered |= Q(kind=Kind.REPLAY, evidence=event.evidence_id, state=State.ACCEPTED, run=None)
    requests = BuyerRequest.objects.filter(
        answered, state__in=BuyerRequest.OPEN, event__agent=event.agent_id
    )
    for request in requests.filter(event__suite=event.suite_id).select_related("run__job"):
        request.state, request.result = State.DONE, event
        request.save()
        if request.run:
            job, shares = request.run.job, request.requesters.count()
            request.requesters.update(
                cost=job.cost / shares, unpriced_tokens=job.unpriced_tokens // shares
            )
        _tell_requesters(request)


def _start_or_refer(request: BuyerRequest) -> None:
    if request.kind == Kind.REPLAY:
        try:
            panel = adopted_panel(request.event.suite)
            check_replayable(request.evidence, Reason.BUYER_REQUEST, panel)
            likely = estimate_replay(request.evidence, panel).likely
            request.estimated_cost = likely.cost
            request.estimated_unpriced_tokens = likely.unpriced_tokens
            request.save()
            if _fits_budget(request):
                accept(request)
        except Refused as refusal:
            _decide(request, State.REFUSED, str(refusal), None)
    if request.state == State.WAITING:
        to = addresses_of("certification.change_buyerrequest")
        queue_mail(f"request-due:{request.pk}", to, "requests/mail/due.txt", {"asked": request})


def _fits_budget(request: BuyerRequest) -> bool:
    """A run counts at its estimate, or at what it has cost if that is more."""
    month = datetime.combine(this_month(), time.min, UTC)
    used = BuyerRequest.objects.filter(decided_by=None, decided_at__gte=month).aggregate(
        cost=Sum(Greatest("run__estimated_cost", "run__job__cost"), default=Decimal(0)),
        tokens=Sum(
            Greatest("run__estimated_unpriced_tokens", "run__job__unpriced_tokens"), default=0
        ),
    )
    rules, cost, tokens = (
        RequestSettings.current(),
        request.estimated_cost,
        request.estimated_unpriced_tokens,
    )
    return (not cost or used["cost"] + cost <= rules.monthly_budget) and (
        not tokens or used["tokens"] + tokens <= rules.monthly_token_cap
    )


def _open(kind: str, event: Event) -> BuyerRequest | None:
    alike = BuyerRequest.objects.filter(kind=kind, evidence=event.evidence_id)
    return alike.filter(state__in=BuyerRequest.OPEN).first()


def _canonical(event: Event) -> Event:
    return Event.objects.filter(agent=event.agent_id, suite=event.suite_id).counting()[0]


def _check_state(request: BuyerRequest, *allowed: str) -> None:
    request.refresh_from_db()
    if request.state not in allowed:
        raise Refused(f"This request is already {request.get_state_display().lower()}.")


def _decide(request: BuyerRequest, state: str, reason: str, by: User | None) -> None:
    request.state, request.reason = state, plain_text(reason, "The reason")
    request.decided_at, request.decided_by = timezone.now(), by
    request.save()
    _tell_requesters(request)


def _tell_requesters(request: BuyerRequest) -> None:
    for requester in request.requesters.all():
        queue_mail(
            f"request-{request.state}:{request.pk}",
            [requester.email],
            "requests/mail/news.txt",
            {"asked": request, "requester": requester},
        )
