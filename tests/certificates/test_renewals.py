import pytest

from certification.certificates import decisions
from certification.certificates.reviews import request_renewal
from evaluations.agents.versions import Declaration, declare_version
from evaluations.errors import Refused
from evaluations.events.models import Run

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
