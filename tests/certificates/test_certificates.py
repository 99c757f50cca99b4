from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from certification.certificates import decisions, tasks
from certification.certificates.models import Certificate, Review, Tier
from evaluations.agents.versions import Declaration, declare_version
from evaluations.errors import Refused
from evaluations.events.models import Run


def state(certificate, days=0):
    at = timezone.now() + timedelta(days=days) if days else None
    return Certificate.objects.with_state(at).get(pk=certificate.pk).state


def open_causes():
    return list(Review.objects.open().order_by("pk").values_list("cause", flat=True))


def in_days(days):
    return time_machine.travel(timezone.now() + timedelta(days=days))


@pytest.mark.parametrize(
    ("worth", "tier"), [(6, "Bronze"), (8.4999, "Silver"), (8.5, "Gold"), (9.5, "Platinum")]
)
def test_tiers_use_the_unrounded_score(world, worth, tier):
    assert world.certify(world.evaluate(worth)).tier == tier


def test_a_tier_must_hold_with_unscored_cases_as_zero(world):
    event = world.evaluate(["unreadable"] + [9] * 9)
    assert (event.composite, world.certify(event).tier) == (90, "Silver")


def test_a_floor_on_a_dimension_can_hold_a_tier_back(world):
    Tier.objects.filter(name="Gold").update(floors={"quality": 91, "not-in-this-rubric": 99})
    assert world.certify(world.evaluate(9)).tier == "Silver"


def test_only_a_sound_canonical_event_can_be_certified(world):
    stale = world.evaluate(9, agent="moved")
    world.replay(stale)
    changed = world.evaluate(9, agent="changed")
    declare_version(changed.agent, Declaration(model="other"))
    practice = world.add_suite("practice", certifying=False)
    refusals = {
        "canonical event only": stale,
        "has changed since": changed,
        "does not reach Bronze": world.evaluate(5.9, agent="weak"),
        "inconclusive": world.evaluate(["unreadable"] * 2 + [9] * 8, agent="patchy"),
        "at least 3 judges": world.evaluate(9, agent="thin", panel=world.panel("pair", 2)),
        "practice suite": world.evaluate(9, agent="private", suite=practice),
    }
    for message, event in refusals.items():
        with pytest.raises(Refused, match=message):
            world.certify(event)
    assert not Certificate.objects.exists()


def test_an_old_judging_cannot_be_certified(world):
    event = world.evaluate(9)
    with in_days(91), pytest.raises(Refused, match="over 90 days old"):
        world.certify(event)


def test_a_first_eligible_score_opens_one_review_and_a_grant_closes_it(world):
    world.evaluate(5)
    assert open_causes() == []
    world.evaluate(8)
    event = world.evaluate(9)
    assert open_causes() == ["eligible"]
    certificate = world.certify(event)
    assert (open_causes(), state(certificate)) == ([], "active")
    assert world.certify(event) == certificate


def test_a_replay_in_the_same_tier_opens_nothing_and_a_higher_one_does(world):
    original = world.evaluate(8.4)
    world.certify(original)
    world.replay(original, world.spring)
    assert open_causes() == []
    world.evaluate(9)
    assert open_causes() == ["higher_tier"]


def test_a_change_of_tier_supersedes_and_the_past_reads_as_it_did(world):
    original = world.evaluate(9)
    gold = world.certify(original)
    replay = world.replay(original)
    silver = world.certify(replay)

    assert (state(gold), state(silver), silver.granted_by.kind) == (
        "superseded",
        "active",
        "change_tier",
    )
    for moment, expected in ((gold.issued_at, "active"), (replay.recorded_at, "under_review")):
        assert Certificate.objects.with_state(moment).get().state == expected


@pytest.mark.parametrize("news", ["lower score", "new version"])
def test_bad_news_left_waiting_lapses_the_certificate(world, news):
    original = world.evaluate(9)
    certificate = world.certify(original)
    if news == "lower score":
        world.replay(original)
    else:
        declare_version(original.agent, Declaration(model="other"))
    assert [state(certificate, days) for days in (59, 61)] == ["under_review", "expired"]


def test_changing_tier_on_old_evidence_leaves_the_new_version_under_review(world):
    original = world.evaluate(9)
    world.certify(original)
    declare_version(original.agent, Declaration(model="other"))
    due = Review.objects.open().get().due_at
    assert world.certify(world.replay(original)).new_version_pending
    assert Review.objects.open().get().due_at == due


def test_a_lower_score_cannot_be_waved_away(world):
    original = world.evaluate(9)
    certificate = world.certify(original)
    replay = world.replay(original)
    with pytest.raises(Refused, match="Change its tier, or revoke it"):
        decisions.reject(replay, reason="Ignore it.")

    next_week = timezone.now().date() + timedelta(days=7)
    decisions.request_evidence(replay, due=next_week, reason="Show us more.")
    assert state(certificate) == "under_review"
    decisions.revoke(certificate, reason="None came.")
    assert (state(certificate), open_causes()) == ("revoked", [])


def test_a_decision_needs_a_reason(world):
    with pytest.raises(Refused, match="needs a reason"):
        decisions.reject(world.evaluate(9), reason=" ")


def test_a_certificate_on_an_old_suite_version_runs_to_its_expiry(world):
    old = world.certify(world.evaluate(9))
    world.add_suite("basics", 11)
    new = world.certify(world.evaluate(7))
    assert [state(old), state(new), state(old, 367)] == ["active", "active", "expired"]


def test_before_expiry_a_review_opens_and_a_replay_is_queued_once(world):
    world.certify(world.evaluate(9))
    tasks.open_renewals()
    assert open_causes() == []
    with in_days(340):
        tasks.open_renewals()
        tasks.open_renewals()
    assert open_causes() == ["expiry"]
    assert Run.objects.filter(reason="periodic_refresh").count() == 1
