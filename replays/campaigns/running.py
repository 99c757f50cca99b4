"""Moving a campaign on. All its state is in rows, so any process can take the next step."""

from dataclasses import asdict
from decimal import Decimal
from typing import Any

from django.db.models import F, QuerySet, Sum
from django.db.models.functions import Greatest
from django.dispatch import Signal

from evaluations.errors import Refused
from evaluations.events.estimates import Estimate
from evaluations.events.models import Run
from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.work import jobs
from evaluations.work.calls import Cause, Usage
from evaluations.work.models import Job
from replays.campaigns import mail, planning
from replays.campaigns.models import Campaign, Finding, Item, ItemQuerySet
from replays.drift.curve import Population
from replays.drift.intervals import Interval
from replays.drift.models import DriftSettings
from replays.drift.sampling import tier_change_chance, weigh_sample
from replays.judges.mail import mail_staff
from replays.judges.requests import estimate_replay, request_replay
lazy from evaluations.work.worker import work_until_done

# A receiver answers with the scores at which tiers begin.
tier_thresholds = Signal()


def advance(campaign: Campaign) -> None:
    """Start as many replays as there is room for, and conclude whatever is complete."""
    while _step(campaign):
        pass


def run_to_end(campaign: Campaign) -> None:
    """Do the work in this process. Returns when the campaign has ended or cannot go on."""
    while True:
        advance(campaign)
        running = Job.objects.filter(run__campaign_items__campaign=campaign, state="running")
        if not (pks := list(running.values_list("pk", flat=True))):
            return
        work_until_done(Job.objects.filter(pk__in=pks))


def pause(campaign: Campaign, because: str = "Staff paused it.") -> None:
    with locked(Lock.LOG):
        campaign.refresh_from_db()
        if not campaign.is_open:
            raise Refused(f"{campaign} is {campaign.state}, so there is nothing to pause.")
        campaign.paused_because = because
        campaign.save(update_fields=["paused_because"])
        own = _own_jobs(campaign)
        jobs.resume(own)  # or the sweeper would, for those paused by an outage
        jobs.pause(own, Cause.STAFF, f"{campaign} is paused.")


def resume(campaign: Campaign) -> None:
    """Also replays the rest after all, where the sample had deferred them."""
    with locked(Lock.LOG):
        campaign.refresh_from_db()
        if campaign.state == Campaign.State.DEFERRED:
            _launch(campaign)
        elif not campaign.is_open:
            raise Refused(f"{campaign} is {campaign.state}, so there is nothing to resume.")
        campaign.paused_because = ""
        campaign.save()
        jobs.resume(_own_jobs(campaign))
        jobs.send_task(planning.ADVANCE_TASK)


def _own_jobs(campaign: Campaign) -> QuerySet[Job]:
    """Not those that somebody is waiting for."""
    own = campaign.items.filter(is_own_run=True).values("run")
    return Job.objects.filter(pk__in=own, priority=Job.Priority.BACKGROUND)


def _step(campaign: Campaign) -> bool:
    """Whether it made progress. Evidence is read before the log is locked."""
    if not _has_room(campaign):
        return False
    item, panel = _due(campaign).waiting().first(), campaign.panel
    planned: Estimate | Refused | None = None
    if item:
        try:
            planned = estimate_replay(item.event.evidence, panel)
        except Refused as refusal:
            planned = refusal
    with locked(Lock.LOG):
        if not _has_room(campaign):
            return False
        if item != _due(campaign).waiting().first() or panel != campaign.panel:
            return True  # another process got there first
        if item is None or planned is None:
            return not campaign.items.under_way().exists() and _conclude_stage(campaign)
        try:
            if isinstance(planned, Refused):
                raise planned
            return _start_replay(campaign, item, planned)
        except Refused as refusal:
            item.skipped_because = str(refusal)
            item.save()
            return True


def _has_room(campaign: Campaign) -> bool:
    campaign.refresh_from_db()
    return (
        campaign.is_open
        and not campaign.paused_because
        and campaign.items.under_way().count() < DriftSettings.current().replays_at_once
    )


def _due(campaign: Campaign) -> ItemQuerySet:
    items = campaign.items.all()
    return items.filter(in_sample=True) if campaign.state == Campaign.State.SAMPLING else items


def _start_replay(campaign: Campaign, item: Item, planned: Estimate) -> bool:
    event = item.event
    alike = Run.objects.filter(
        evidence=event.evidence_id, panel__digest=campaign.panel.digest, standing=campaign.standing
    )
    if done := alike.filter(event__recorded_at__gte=campaign.started_at).last():
        item.run = done
        item.save()
        return True
    newer = event.agent.events.filter(suite=event.suite_id, evidence__gt=event.evidence_id)
    if campaign.kind != Campaign.Kind.INTEGRITY and newer.counting().exists():
        raise Refused("The agent has been scored on newer evidence since.")
    item.is_own_run = not alike.filter(job__state__in=["running", "paused"]).exists()
    if item.is_own_run and not _can_pay(campaign, planned.most):
        return False
    item.run = request_replay(
        event,
        campaign.reason,
        panel=campaign.panel,
        note=campaign.note,
        standing=campaign.standing,
        priority=Job.Priority.BACKGROUND,
        requested_by=campaign.started_by,
        planned=planned,
    )
    item.most_cost, item.most_unpriced_tokens = planned.most.cost, planned.most.unpriced_tokens
    item.save()
    return True


def _can_pay(campaign: Campaign, most: Usage) -> bool:
    """Even if every replay under way cost the most that it can. Pauses when no wait would help."""
    spent = campaign.items.progress().spent
    if not campaign.affords(spent + most):
        if not campaign.items.under_way().exists():
            _pause_for_budget(campaign, spent, "The next replay could cost up to", most)
        return False
    reserved = campaign.items.under_way().filter(is_own_run=True)
    # Lapsed leases can take a replay past its most, which frees nothing for the others.
    cost = Greatest(F("most_cost") - F("run__job__cost"), Decimal(0))
    tokens = Greatest(F("most_unpriced_tokens") - F("run__job__unpriced_tokens"), 0)
    unspent = reserved.aggregate(cost=Sum(cost, default=0), unpriced_tokens=Sum(tokens, default=0))
    return campaign.affords(spent + Usage(**unspent) + most)


def _pause_for_budget(campaign: Campaign, spent: Usage, need: str, usage: Usage) -> None:
    limit = Usage(campaign.budget, campaign.token_cap)
    pause(
        campaign,
        f"Its budget is {in_words(limit)}. It has spent {in_words(spent)}. "
        f"{need} {in_words(usage)}.",
    )
    key = f"campaign:{campaign.pk}:budget:{limit.cost}:{limit.unpriced_tokens}"
    mail_staff(key, "drift/mail/budget.txt", {"campaign": campaign})


def in_words(usage: Usage) -> str:
    tokens = f" and {usage.unpriced_tokens:,} unpriced tokens" if usage.unpriced_tokens else ""
    return f"${usage.cost:,.2f}{tokens}"


def _conclude_stage(campaign: Campaign) -> bool:
    if campaign.state == Campaign.State.SAMPLING:
        _decide(campaign)
    elif not _enlist_latecomers(campaign):
        _end(campaign, Campaign.State.FINISHED)
        mail.report(campaign)
    return True


def _decide(campaign: Campaign) -> None:
    result = weigh_sample(campaign.items.scores(), DriftSettings.current().threshold)
    Finding.objects.create(
        campaign=campaign,
        measured=asdict(result),
        objections=result.objections,
        found_at=shared_now(),
    )
    if campaign.kind == Campaign.Kind.PREVIEW:
        _end(campaign, Campaign.State.FINISHED)
    elif not result.objections:
        _end(campaign, Campaign.State.DEFERRED)
    else:
        _launch(campaign)
        if campaign.items.waiting().exists() and not campaign.affords(campaign.estimate):
            spent = campaign.items.progress().spent
            _pause_for_budget(campaign, spent, "All of it is estimated at", campaign.estimate)


def _launch(campaign: Campaign) -> None:
    """Cost the rest from what the sample really cost, and put likely changes of tier first."""
    waiting = list(campaign.items.waiting().select_related("event"))
    sample = campaign.items.filter(is_own_run=True).progress()
    if sample.done:
        cost = planning.scaled(sample.spent, sample.done, sample.done + len(waiting))
        campaign.estimated_cost = cost.cost
        campaign.estimated_unpriced_tokens = cost.unpriced_tokens
    population = Population.of(campaign.items.scores())
    answers: list[Any] = tier_thresholds.send(Campaign)
    thresholds = [threshold for _, answer in answers for threshold in answer]
    for item in waiting:
        before = item.event.composite or 0
        guess = Interval.around(before + (population.mean_change or 0), 10)
        item.urgency = tier_change_chance(before, population.predict(before) or guess, thresholds)
    Item.objects.bulk_update(waiting, ["urgency"], batch_size=500)
    campaign.state, campaign.ended_at = Campaign.State.RUNNING, None
    campaign.save()
    mail.announce(campaign)


def _enlist_latecomers(campaign: Campaign) -> bool:
    """Evaluations that the old panel was still judging when the new one was adopted."""
    if campaign.kind != Campaign.Kind.ADOPTION:
        return False
    late = planning.outstanding(campaign.suite, campaign.panel)
    late = late.exclude(evidence__in=campaign.items.values("event__evidence"))
    return bool(Item.objects.bulk_create(Item(campaign=campaign, event=event) for event in late))


def _end(campaign: Campaign, state: str) -> None:
    campaign.state, campaign.ended_at = state, shared_now()
    campaign.save()
