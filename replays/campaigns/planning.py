"""Starting campaigns: previews, adoptions, corrections and refreshes."""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter

from dateutil.relativedelta import relativedelta
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef
from django.utils import timezone

from evaluations.errors import Refused, plain_text
from evaluations.events import runs
from evaluations.events.estimates import estimate
from evaluations.events.models import Event, EventQuerySet, Reason, Run
from evaluations.ledger.locks import Lock, locked, shared_now
from evaluations.scoring import definitions
from evaluations.scoring.models import Panel, Suite
from evaluations.scoring.specs import JUDGES_TO_CERTIFY
from evaluations.work import jobs
from evaluations.work.calls import Usage
from replays.campaigns import mail
from replays.campaigns.models import Campaign, Item
from replays.drift.curve import MIN_AGENTS
from replays.drift.models import DriftSettings
from replays.drift.sampling import spread_out
from replays.judges.integrity import check_sound
from replays.judges.models import Flag
from replays.judges.requests import check_replayable, estimate_replay

ADVANCE_TASK = "replays.campaigns.tasks.advance_campaigns"
# A sample is drawn from this many times its size, of the most recent evaluations.
_RECENT = 10
_COSTED_EVENTS = 3


def preview_panel(suite: Suite, panel: Panel, *, by: User | None = None) -> Campaign:
    """Replay a sample as trials, which never count."""
    check_adoptable(suite, panel)
    with locked(Lock.LOG):
        previews = suite.campaigns.filter(kind=Campaign.Kind.PREVIEW, panel=panel)
        if under_way := previews.open().first():
            return under_way
        sample = choose_sample(outstanding(suite, panel), panel)
        if not sample:
            raise Refused(f"Suite {suite} has no evaluation that panel {panel} could replay.")
        note = "A preview of a panel that is not adopted."
        return _start(Campaign.Kind.PREVIEW, suite, panel, sample, sample=sample, note=note, by=by)


def adopt_panel(
    suite: Suite, panel: Panel, *, note: str = "", by: User | None = None
) -> Campaign | None:
    """Make this the suite's panel, and sample its drift. None where nothing needs replaying."""
    note = plain_text(note, "A note")
    with locked(Lock.LOG):
        check_adoptable(suite, panel)
        definitions.adopt_panel(suite, panel)
        _redirect_campaigns(suite, panel)
        events = outstanding(suite, panel)
        if not events.exists():
            return None
        sample = choose_sample(events, panel)
        kind = Campaign.Kind.ADOPTION
        return _start(kind, suite, panel, list(events), sample=sample, note=note, by=by)


def check_adoptable(suite: Suite, panel: Panel) -> None:
    adoption = suite.adoption()
    if adoption.panel == panel:
        raise Refused(f"Suite {suite} already uses panel {panel}.")
    check_sound(panel)
    rubric = adoption.version.rubric.spec
    estimate([], rubric, panel)  # refuses a panel that cannot judge
    if suite.certifying and rubric.judged and len(panel.seated) < JUDGES_TO_CERTIFY:
        raise Refused(
            f"Suite {suite} certifies, so its panel needs {JUDGES_TO_CERTIFY} judges. "
            f"Panel {panel.name} would have {len(panel.seated)}."
        )


def outstanding(suite: Suite, panel: Panel) -> EventQuerySet:
    """Current scores from other judges. Flagged ones are left to their correction."""
    events = Event.objects.filter(suite=suite).canonical().exclude(panel__digest=panel.digest)
    return events.filter(~Exists(Flag.objects.open().filter(event=OuterRef("pk"))))


def choose_sample(events: EventQuerySet, panel: Panel) -> list[Event]:
    """Recent evaluations across the range of scores: half of them, within the limits."""
    most = DriftSettings.current().sample_size
    recent = []
    for event in events.with_lineage()[: most * _RECENT]:
        with suppress(Refused):
            check_replayable(event.evidence, Reason.JUDGE_UPDATE, panel)
            recent.append(event)
    size = min(most, max(MIN_AGENTS, len(recent) // 2))
    return spread_out(sorted(recent, key=attrgetter("composite")), size)


def likely_cost(events: Sequence[Event], panel: Panel) -> Usage:
    """Scaled up from a few, because costing evidence means reading all of it."""
    costs = []
    for event in spread_out(events, _COSTED_EVENTS):
        with suppress(Refused):
            costs.append(estimate_replay(event.evidence, panel).likely)
    return scaled(sum(costs, Usage()), len(costs), len(events))


def scaled(usage: Usage, replays: int, to: int) -> Usage:
    replays = replays or 1
    return Usage(usage.cost * to / replays, usage.unpriced_tokens * to // replays)


@locked(Lock.LOG)
def start_corrections(*, by: User | None = None) -> list[Campaign]:
    """One replay for each piece of evidence with a flag that no campaign has taken up."""
    taken_up = Item.objects.filter(
        campaign__kind=Campaign.Kind.INTEGRITY,
        campaign__started_at__gte=OuterRef("raised_at"),
        event__evidence=OuterRef("event__evidence"),
    )
    flags = Flag.objects.open().filter(~Exists(taken_up))
    campaigns = []
    for suite in Suite.objects.filter(pk__in=flags.values("event__suite")):
        its_flags = list(
            flags.filter(event__suite=suite)
            .select_related("event", "withdrawal__judge")
            .order_by("event__leaf_id")
        )
        events = list({flag.event.evidence_id: flag.event for flag in its_flags}.values())
        withdrawal = its_flags[-1].withdrawal
        note = f"Judge {withdrawal.judge.name} was compromised. {withdrawal.reason}"
        kind, panel = Campaign.Kind.INTEGRITY, runs.adopted_panel(suite)
        campaigns.append(_start(kind, suite, panel, events[::-1], note=note, by=by))
    return campaigns


def start_refreshes() -> None:
    """Judge old scores again. Each is tried once, so one that cannot be is not tried for ever."""
    months = DriftSettings.current().refresh_months
    if not months:
        return
    due = Event.objects.public().canonical()
    due = due.filter(recorded_at__lt=timezone.now() - relativedelta(months=months))
    due = due.exclude(campaign_items__campaign__kind=Campaign.Kind.REFRESH)
    for suite in Suite.objects.filter(pk__in=due.values("suite")):
        with locked(Lock.LOG):
            events = list(due.filter(suite=suite))
            if events and not suite.campaigns.open().filter(kind=Campaign.Kind.REFRESH).exists():
                note = f"The last judging was over {months} months old."
                _start(Campaign.Kind.REFRESH, suite, runs.adopted_panel(suite), events, note=note)


def _start(
    kind: str,
    suite: Suite,
    panel: Panel,
    events: Sequence[Event],
    *,
    sample: Sequence[Event] | None = None,
    note: str,
    by: User | None = None,
) -> Campaign:
    settings, cost = DriftSettings.current(), likely_cost(events, panel)
    campaign = Campaign.objects.create(
        kind=kind,
        suite=suite,
        panel=panel,
        note=note,
        state=Campaign.State.RUNNING if sample is None else Campaign.State.SAMPLING,
        budget=settings.campaign_budget,
        token_cap=settings.campaign_token_cap,
        estimated_cost=cost.cost,
        estimated_unpriced_tokens=cost.unpriced_tokens,
        started_by=by,
        started_at=shared_now(),
    )
    Item.objects.bulk_create(
        Item(campaign=campaign, event=event, in_sample=event in (sample or ())) for event in events
    )
    if kind == Campaign.Kind.INTEGRITY:
        mail.announce(campaign)
    jobs.send_task(ADVANCE_TASK)
    return campaign


def _redirect_campaigns(suite: Suite, panel: Panel) -> None:
    """Corrections and refreshes carry on under the new panel. An earlier adoption's work ends."""
    campaigns = suite.campaigns.exclude(kind=Campaign.Kind.PREVIEW)
    unfinished = campaigns.open() | campaigns.filter(state=Campaign.State.DEFERRED)
    items = Item.objects.filter(campaign__in=unfinished)
    stuck = Run.objects.filter(pk__in=items.filter(is_own_run=True).values("run"))
    runs.replace_stuck(stuck)
    items.filter(run__job__state="replaced").update(run=None, is_own_run=False)
    # A replay that is still running will end as a control, which corrects nothing.
    items.under_way().exclude(campaign__kind=Campaign.Kind.ADOPTION).update(run=None)
    unfinished.exclude(kind=Campaign.Kind.ADOPTION).update(panel=panel)
    unfinished.filter(kind=Campaign.Kind.ADOPTION).update(
        state=Campaign.State.SUPERSEDED, ended_at=shared_now()
    )
