from datetime import timedelta

import pytest
import time_machine
from django.urls import reverse
from django.utils import timezone

from evaluations.errors import Refused
from evaluations.events.models import Event
from evaluations.programme.models import Mail
from evaluations.scoring.models import Judge, JudgeProfile
from replays.campaigns import tasks
from replays.campaigns.models import Campaign
from replays.campaigns.running import run_to_end
from replays.campaigns.withdrawals import withdraw_judge
from replays.judges.disclosure import disclose
from replays.judges.integrity import flag_on
from replays.judges.models import Flag, Withdrawal
from replays.judges.requests import request_replay


def finish_campaigns():
    for campaign in Campaign.objects.open():
        run_to_end(campaign)


def compromise(world, **options):
    usual = {"substitute": world.judge("stand-in"), "reason": "Its prompt leaked."}
    return withdraw_judge(Judge.named("spring-0"), "compromised", **usual | options)


def test_a_compromised_judge_flags_its_events_until_each_evidence_is_replayed(world, admin_client):
    old, new = world.evaluate(6), world.evaluate(8)
    again = world.replay(new, world.spring)
    untouched = world.evaluate(7, agent="other", suite=world.add_suite("more"), panel=world.autumn)
    data = {"judge": Judge.named("spring-0").pk, "substitute": world.judge("stand-in").pk}
    data |= {"cause": "compromised", "reason": "Its prompt leaked."}
    admin_client.post(reverse("admin:replays_withdrawal_add"), data)

    assert [bool(flag_on(e)) for e in (old, new, again, untouched)] == [True, True, True, False]
    assert flag_on(again, at=again.recorded_at) is None
    with pytest.raises(Refused, match="spring-0, which is compromised"):
        request_replay(new, "judge_update", panel=world.spring)

    tasks.correct_flagged_events()
    run_to_end(Campaign.objects.get())
    corrections = Event.objects.filter(reason="integrity")
    assert sorted(event.composite for event in corrections) == [60, 80]
    assert not Flag.objects.open().exists()
    assert flag_on(new, at=Flag.objects.first().raised_at)
    assert [str(change) for change in disclose(corrections.first()).panel_changes] == [
        "spring-0 (openai/spring-0) was withdrawn, and stand-in (openai/stand-in) took its seat."
    ]
    assert "Its prompt leaked." in admin_client.get(reverse("stability")).text


def test_a_run_that_ends_after_the_marking_is_flagged_and_corrected_too(world):
    run = world.submit(8)
    compromise(world)
    late = world.finish(run)
    assert flag_on(late)
    tasks.correct_flagged_events()
    finish_campaigns()
    assert flag_on(late) is None


def test_a_withdrawal_that_would_leave_too_few_judges_stores_nothing(world):
    world.evaluate(8)
    with pytest.raises(Refused, match="needs 3 judges"):
        compromise(world, substitute=None)
    assert not Withdrawal.objects.exists()
    assert not Flag.objects.exists()


def test_staff_are_warned_of_a_retirement_and_each_substitute_takes_its_own_seat(
    world, staff, admin_client
):
    original, day = world.evaluate(8), timezone.now().date() + timedelta(days=30)
    for seat, name in (("spring-0", "zed"), ("spring-1", "abe")):
        data = {"judge": Judge.named(seat).pk, "substitute": world.judge(name).pk}
        admin_client.post(
            reverse("admin:replays_withdrawal_add"), data | {"cause": "retired", "day": day}
        )
    for _ in range(2):
        tasks.watch_retirements()
    assert sorted(mail.subject[:25] for mail in Mail.objects.filter(to=staff.email)) == [
        "Judge spring-0 retires on",
        "Judge spring-1 retires on",
    ]
    assert world.suite.adoption().panel == world.spring

    JudgeProfile.objects.exclude(substitute=None).update(retires_on=timezone.now().date())
    tasks.watch_retirements()
    finish_campaigns()
    assert [str(change) for change in disclose(original.replays.get()).panel_changes] == [
        "spring-0 (openai/spring-0) was retired, and zed (openai/zed) is its substitute.",
        "spring-1 (openai/spring-1) was retired, and abe (openai/abe) is its substitute.",
    ]
    assert flag_on(original) is None


def test_a_judge_that_retires_with_no_substitute_keeps_its_seat_and_staff_are_told(world, staff):
    world.evaluate(8)
    world.judge("spring-0", retires_on=str(timezone.now().date() + timedelta(days=100)))
    tasks.watch_retirements()
    assert not Mail.objects.filter(to=staff.email).exists()
    with time_machine.travel(timezone.now() + timedelta(days=101)):
        tasks.watch_retirements()
    assert "It has no substitute" in Mail.objects.get(to=staff.email).body
    assert world.suite.adoption().panel == world.spring
