from datetime import timedelta

from evaluations.work import jobs
from evaluations.work.schedule import every
from replays.campaigns import planning, running, withdrawals
from replays.campaigns.models import Campaign


@every(timedelta(seconds=2))
def advance_campaigns() -> None:
    for campaign in Campaign.objects.open().filter(paused_because="").order_by("pk"):
        running.advance(campaign)
        jobs.wake_workers()


@every(timedelta(minutes=10))
def correct_flagged_events() -> None:
    planning.start_corrections()


@every(timedelta(hours=1))
def refresh_old_scores() -> None:
    planning.start_refreshes()


@every(timedelta(minutes=10))
def watch_retirements() -> None:
    withdrawals.watch_retirements()
