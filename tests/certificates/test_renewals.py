from datetime import timedelta

import pytest
import time_machine

from certification.certificates import decisions, tasks
from certification.certificates.models import Review, Tier
from certification.certificates.reviews import request_renewal
from evaluations.agents.models import Agent
from evaluations.agents.versions import Declaration, declare_version
from evaluations.errors import Refused
from evaluations.events.models import Run
from evaluations.programme.models import Mail
from replays.judges.models import Flag, Withdrawal
from tests.support.console import person

REPLAYS = Run.objects.exclude(replay_of=None)


def test_asking_twice_opens_one_review_and_queues_one_replay(world):
    certificate = world.certify(world.evaluate(9))
    assert request_renewal(certificate) == request_renewal(certificate)
    renewed = world.certify(world.finish(REPLAYS.get()))
    assert renewed.granted_by.kind == "renew"
    assert renewed.expires_at > certificate.expires_at
    assert not certificate.reviews.open().exists()


def test_a_fresh_later_judging_needs_no_replay(world):
    certificate = world.certify(world.evaluate(9))
    world.evaluate(9.1)
    assert request_renewal(certificate).cause == "renewal"
    assert not REPLAYS.exists()


def test_what_could_not_be_renewed_is_refused_before_money_is_spent(world):
    revoked, changed = (world.certify(world.evaluate(9, agent=name)) for name in "ab")
    decisions.revoke(revoked, reason="Misconduct.")
    declare_version(changed.agent, Declaration(model="other"))
    for certificate, message in ((revoked, "was revoked"), (changed, "has changed since")):
        with pytest.raises(Refused, match=message):
            request_renewal(certificate)
    assert not REPLAYS.exists()


@pytest.mark.parametrize("changed", ["agent", "suite"])
def test_stale_evidence_can_lower_a_certificate_and_never_prolong_it(world, changed):
    original = world.evaluate(9)
    gold = world.certify(original)
    if changed == "agent":
        declare_version(original.agent, Declaration(model="other"))
    else:
        world.add_suite("basics", 11)
    with pytest.raises(Refused, match="has changed since"):
        world.certify(world.replay(original, world.spring))
    silver = world.certify(world.replay(original))
    assert (silver.tier, silver.expires_at) == ("Silver", gold.expires_at)


def test_a_new_version_does_not_shield_a_certificate_from_lower_evidence(world):
    world.certify(world.evaluate(9))
    lower = world.evaluate(7)
    declare_version(lower.agent, Declaration(model="other"))
    assert world.certify(lower).tier == "Bronze"


def test_another_tier_on_the_same_event_keeps_the_expiry(world):
    gold = world.certify(world.evaluate(9))
    silver = decisions.grant(gold.event, reason="Doubt.", tier=Tier.objects.get(name="Silver"))
    assert silver.expires_at == gold.expires_at


def test_a_certificate_with_a_successor_is_left_to_expire(world):
    world.certify(world.evaluate(9))
    world.add_suite("basics", 11)
    new = world.certify(world.evaluate(9))
    with time_machine.travel(new.expires_at - timedelta(days=9)):
        tasks.open_renewals()
    assert Review.objects.open().get().certificate == new


def test_a_flagged_event_cannot_be_certified(world):
    event = world.evaluate(9)
    withdrawal = Withdrawal.objects.create(judge=world.spring.seated[0], cause="compromised")
    Flag.objects.create(event=event, withdrawal=withdrawal)
    with pytest.raises(Refused, match="compromised"):
        world.certify(event)


@pytest.mark.parametrize("ending", ["lapsed", "expired"])
def test_the_operator_is_told_once_when_a_certificate_ends_by_the_clock(world, operator, ending):
    person("owner", operator)
    original = world.evaluate(9, agent=Agent.objects.create(slug="a", name="A", operator=operator))
    ends_at = world.certify(original).expires_at
    if ending == "lapsed":
        ends_at = world.replay(original).reviews.get().due_at
    told = Mail.objects.filter(subject__endswith=f"Gold certificate of A has {ending}")
    for minutes, mails in ((-1, 0), (1, 1), (11, 1)):
        with time_machine.travel(ends_at + timedelta(minutes=minutes)):
            tasks.tell_of_endings()
        assert told.count() == mails
