import pytest
import time_machine
from django.utils import timezone
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema

from certification.certificates.decisions import revoke
from evaluations.agents.versions import Declaration, declare_version
from evaluations.events.models import Event
from evaluations.scoring import definitions
from replays.campaigns.withdrawals import withdraw_judge
from replays.judges.models import Flag, Withdrawal

HELPER = "/api/v1/agents/helper"


@pytest.fixture
def obstacles(client):
    def ask(tier="gold", **terms):
        answer = client.get(f"{HELPER}/eligibility", {"tier": tier, **terms}).json()
        assert answer["eligible"] == (not answer["reasons"])
        assert client.get(answer["request_url"]).status_code == 200
        return answer["codes"]

    return ask


def test_eligibility_needs_a_live_certificate_of_the_tier_or_above(world, obstacles, later):
    event = world.evaluate(9)
    assert obstacles() == ["no_certificate"]
    certificate = world.certify(event)
    assert [obstacles(tier) for tier in ("Silver", "gold", "platinum")] == [
        [],
        [],
        ["tier_too_low"],
    ]
    with later(367):
        assert obstacles() == ["no_certificate"]
    revoke(certificate, reason="Mistake.")
    assert obstacles() == ["no_certificate"]


def test_a_lower_score_under_review_is_a_no_at_any_tier(world, obstacles):
    event = world.evaluate(9)
    world.certify(event)
    world.replay(event)
    assert obstacles("bronze") == ["lower_score_under_review"]


def test_only_the_certified_version_is_eligible(world, obstacles):
    event = world.evaluate(9)
    world.certify(event)
    declare_version(event.agent, Declaration(label="2", model="other"))
    assert obstacles() == obstacles(version="2") == ["uncertified_version"]
    assert obstacles(version="1") == []


def test_a_replay_renews_the_judging_and_not_the_evidence(world, client, obstacles, later):
    event = world.evaluate(9)
    world.certify(event)
    terms = {"max_judging_age_days": 30, "max_evidence_age_days": 30, "provenance": "captured"}
    with later(100):
        assert obstacles(**terms) == ["not_captured", "judging_too_old", "evidence_too_old"]
        world.replay(event, world.spring)
        assert obstacles(**terms) == ["not_captured", "evidence_too_old"]
        freshness = client.get(f"{HELPER}/freshness").json()["freshness"]
    assert (freshness["state"], freshness["judging"]["state"]) == ("ageing", "fresh")


def test_an_integrity_flag_is_a_no_and_shows_wherever_the_score_does(world, client, obstacles):
    event = world.evaluate(9)
    certificate = world.certify(event)
    before = {"as_of": timezone.now().isoformat()}
    past = client.get(f"{HELPER}/score", before).json()
    withdrawal = Withdrawal.objects.create(judge=event.panel.seated[0], cause="compromised")
    Flag.objects.create(event=event, withdrawal=withdrawal)

    assert obstacles() == ["integrity_flag"]
    for path in (f"{HELPER}/score", f"{HELPER}/events", "/api/v1/agents"):
        assert "compromised" in client.get(path).text
    pages = ["/", "/agents/helper/", "/agents/helper/badge.svg"]
    for path in (*pages, event.get_absolute_url(), certificate.get_absolute_url()):
        assert "integrity flag" in client.get(path).text.lower()
    assert client.get(f"{HELPER}/score", before).json() == past


@pytest.mark.parametrize(
    "query", ["", "tier=tin", "tier=gold&max_age=1", "tier=gold&max_judging_age_days=-1"]
)
def test_terms_that_cannot_be_read_are_refused_and_not_ignored(world, client, query):
    world.certify(world.evaluate(9))
    assert client.get(f"{HELPER}/eligibility?{query}").status_code == 400


def test_an_etag_holds_only_until_the_answer_changes(world, client):
    event = world.evaluate(9)
    changes = [
        lambda: world.certify(event),
        lambda: definitions.adopt_panel(world.suite, world.autumn),
        lambda: world.replay(event),
    ]
    for change in changes:
        known = {"If-None-Match": client.get(f"{HELPER}/score")["ETag"]}
        assert client.get(f"{HELPER}/score", headers=known).status_code == 304
        change()
        assert client.get(f"{HELPER}/score", headers=known).status_code == 200


def test_reads_are_limited_by_address_except_from_this_machine(db, client, monkeypatch, settings):
    settings.API_READS_PER_MINUTE = 2

    def third(address):
        return [client.get("/api/v1/agents", REMOTE_ADDR=address) for _ in range(3)][-1]

    with time_machine.travel(timezone.now().replace(second=15, microsecond=0), tick=False) as clock:
        refused = third("192.0.2.1")
        assert (refused.status_code, refused["Retry-After"]) == (429, "45")
        assert third("127.0.0.1").status_code == 200
        clock.shift(45)
        assert client.get("/api/v1/agents", REMOTE_ADDR="192.0.2.1").status_code == 200


def test_replays_certificates_and_single_events_can_be_read(world, client):
    original = world.evaluate(9, declaration=Declaration(model="azure/Spring-1-2026-01-01"))
    certificate = world.certify(original)
    world.replay(original)
    (replay,) = client.get(f"{HELPER}/replays").json()["results"]
    assert (replay["before"], replay["after"]) == (90, 80)
    assert replay["dimension_deltas"] == {"quality": -10}
    (held,) = client.get(f"{HELPER}/certificates").json()["results"]
    assert held == client.get(f"/api/v1/certificates/{certificate.pk}").json()
    event = client.get(f"/api/v1/events/{original.pk}").json()
    assert event["judges_on_agents_model"] == ["spring-1 v1"]
    assert "same model as 1 of its judges" in client.get(original.get_absolute_url()).text


def test_both_ways_of_choosing_canonical_events_agree_at_every_moment(world):
    old = world.evaluate(9)
    world.evaluate(5, agent="other"), world.evaluate(7), world.replay(old)
    world.replay(world.evaluate(6, suite=world.add_suite("second")))
    world.evaluate(["unreadable"] * 10)
    for at in Event.objects.values_list("recorded_at", flat=True):
        assert set(Event.objects.canonical_of_all(at)) == set(Event.objects.canonical(at)) != set()


def test_the_schema_is_valid_and_raises_no_warning(db, client):
    GENERATOR_STATS.reset()
    validate_schema(SchemaGenerator().get_schema(public=True))
    assert not GENERATOR_STATS
    page = client.get("/api/docs/").text
    assert "max_evidence_age_days" in page
    assert "<script" not in page


def test_a_score_that_is_read_again_and_again_is_never_stale(world, client):
    def read():
        # Often enough for PostgreSQL to settle on one plan.
        answers = [client.get(f"{HELPER}/score").json() for _ in range(8)]
        assert answers == answers[:1] * 8
        score = answers[0]
        held, is_flagged = score["certificate"], bool(score["integrity_flag"])
        return score["composite"], score["attempts"], held and held["state"], is_flagged

    original = world.evaluate(9)
    assert read() == (90, 1, None, False)
    world.certify(original)
    assert read() == (90, 1, "active", False)
    world.replay(original)
    assert read() == (80, 1, "under_review", False)
    world.evaluate(7)
    assert read() == (70, 2, "under_review", False)
    withdraw_judge(
        world.spring.seated[0], "compromised", substitute=world.judge("s"), reason="Bad."
    )
    assert read() == (70, 2, "under_review", True)
