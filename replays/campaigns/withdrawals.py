"""Taking a judge off every adopted panel, because it retires or is compromised."""

import logging
from datetime import date, timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from evaluations.errors import Refused, plain_text
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring import definitions
from evaluations.scoring.models import Judge, JudgeProfile, Panel, Suite
from replays.campaigns import planning
from replays.drift.models import DriftSettings
from replays.judges.integrity import flag_touched_events
from replays.judges.mail import mail_staff
from replays.judges.models import Withdrawal

# Staff are reminded this many days ahead, after the first warning.
_REMINDER_DAYS = (7, 0)

logger = logging.getLogger(__name__)


@locked(Lock.LOG)
def withdraw_judge(
    judge: Judge, cause: str, *, substitute: Judge | None, reason: str, by: User | None = None
) -> Withdrawal:
    """Each suite that it serves adopts the same panel with the substitute in its seat."""
    reason = plain_text(reason, "A reason", most=1000)
    if not reason:
        raise Refused("Give a reason. It is public.")
    _check_substitute(judge, substitute)
    suites = suites_served(judge)
    if Withdrawal.objects.filter(judge__digest=judge.digest, cause=cause).exists() and not suites:
        raise Refused(f"Judge {judge} is already marked {cause}.")
    withdrawal = Withdrawal.objects.create(
        judge=judge, cause=cause, substitute=substitute, reason=reason, decided_by=by
    )
    today = timezone.now().date()
    for profile in JudgeProfile.objects.filter(judge__digest=judge.digest):
        profile.substitute = substitute
        if cause == Withdrawal.Cause.RETIRED:
            profile.retires_on = min(profile.retires_on or today, today)
        profile.save()
    if cause == Withdrawal.Cause.COMPROMISED:
        flag_touched_events(withdrawal)
    for suite, panel in suites.items():
        note = f"Judge {judge.name} was marked {cause}. {reason}"
        planning.adopt_panel(suite, _reseated(panel, judge, substitute), note=note, by=by)
    planning.start_corrections(by=by)
    return withdrawal


def schedule_retirement(judge: Judge, day: date, *, substitute: Judge | None) -> None:
    _check_substitute(judge, substitute)
    judge.profile.retires_on, judge.profile.substitute = day, substitute
    judge.profile.save()


def suites_served(judge: Judge) -> dict[Suite, Panel]:
    """The suites whose adopted panel seats this judge."""
    suites = Suite.objects.filter(adoptions__panel__judges__digest=judge.digest).distinct()
    adopted = {suite: suite.adoption().panel for suite in suites}
    return {s: panel for s, panel in adopted.items() if panel and judge.digest in panel.spec.judges}


def watch_retirements() -> None:
    """Warn staff ahead of each date, and on the day seat the substitute that they named."""
    today, notice = timezone.now().date(), DriftSettings.current().retirement_warning_days
    retiring = JudgeProfile.objects.filter(retires_on__lte=today + timedelta(days=notice))
    for profile in retiring.select_related("judge", "substitute"):
        with locked(Lock.LOG):
            if profile.retires_on and (suites := suites_served(profile.judge)):
                days_left = (profile.retires_on - today).days
                obstacle = _substitute(profile) if days_left <= 0 else ""
                stage = min((d for d in _REMINDER_DAYS if days_left <= d), default="first")
                mail_staff(
                    f"retirement:{profile.pk}:{profile.retires_on}:{stage}:{bool(obstacle)}",
                    "drift/mail/retirement.txt",
                    {
                        "profile": profile,
                        "suites": suites,
                        "is_due": days_left <= 0,
                        "obstacle": obstacle,
                    },
                )


def _check_substitute(judge: Judge, substitute: Judge | None) -> None:
    if substitute and substitute.digest == judge.digest:
        raise Refused("A judge cannot be its own substitute.")


def _substitute(profile: JudgeProfile) -> str:
    """Why it could not be done, if it could not."""
    if profile.substitute is None:
        return "It has no substitute."
    reason = f"It reached its retirement date, {profile.retires_on}."
    try:
        withdraw_judge(
            profile.judge, Withdrawal.Cause.RETIRED, substitute=profile.substitute, reason=reason
        )
    except Refused as refusal:
        logger.warning("Judge %s has retired, and keeps its seats: %s", profile, refusal)
        return str(refusal)
    return ""


def _reseated(panel: Panel, leaver: Judge, substitute: Judge | None) -> Panel:
    judges = [judge for judge in panel.seated if judge.digest != leaver.digest]
    if substitute is None:
        return definitions.define_panel(panel.name, judges, trim=panel.spec.trim)[0]
    if substitute.digest in panel.spec.judges:
        raise Refused(f"{substitute.name} already sits on panel {panel}. Name another substitute.")
    return definitions.define_panel(
        panel.name, [*judges, substitute], trim=panel.spec.trim, quorum=panel.spec.quorum
    )[0]
