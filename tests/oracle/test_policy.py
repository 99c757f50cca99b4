"""Each clause of the Replay Disclosure Policy. The second is held in tests/ledger."""

import io
from datetime import timedelta

from django.core.management import call_command
from django.utils import timezone

from certification.certificates.policy import publish_policy
from evaluations.events.models import Event
from evaluations.scoring import definitions

SCORE = "/api/v1/agents/helper/score"


def canonical():
    return Event.objects.canonical().get()


def test_clause_1_every_surface_that_shows_a_score_leads_to_its_lineage(world, admin_client):
    event = world.evaluate(8.7)
    certificate = world.certify(event)
    pages = ["/", "/agents/helper/", certificate.get_absolute_url(), "/admin/evaluations/event/"]
    for path in pages:
        page = admin_client.get(path).text
        assert "87.00" in page
        assert f"/{event.pk}/" in page

    printed = io.StringIO()
    call_command("score", "helper", stdout=printed)
    answers = [admin_client.get(path).text for path in (SCORE, event.get_absolute_url())]
    for text in (printed.getvalue(), *answers):
        lineage = (event.pk, event.panel.digest, "original", f"{event.recorded_at:%Y-%m-%dT%H:%M}")
        assert all(str(part) in text for part in lineage)


def test_clause_3_a_replay_discloses_the_original_and_what_changed(world, client):
    original = world.evaluate(9)
    replay = world.replay(original, note="Yearly update.")
    shown, _ = client.get("/api/v1/agents/helper/events").json()["results"]
    disclosure = shown["disclosure"]
    assert (shown["composite"], shown["delta"], shown["reason"]) == (80, -10, "judge_update")
    assert disclosure["original"]["lineage"]["event"] == shown["replay_of"] == str(original.pk)
    assert disclosure["original"]["composite"] == 90
    assert len(disclosure["panel_changes"]) == 6

    page = client.get(replay.get_absolute_url()).text
    for part in ("90.00", "80.00", "Yearly update.", "joined the panel", "Deals already made"):
        assert part in page


def test_clause_4_the_latest_event_on_the_latest_evidence_is_canonical(world):
    old = world.evaluate(9)
    assert world.replay(old) == canonical()
    new = world.evaluate(6)
    world.replay(old, world.spring)
    assert canonical() == new


def test_clause_4_the_order_of_submission_counts_and_not_of_finishing(world):
    slow, quick = world.submit(9), world.submit(6)
    event = world.finish(quick)
    world.finish(slow)
    assert canonical() == event


def test_clause_4_inconclusive_trial_and_control_events_never_count(world):
    first = world.evaluate(9)
    definitions.adopt_panel(world.suite, world.autumn)
    assert world.replay(first, world.spring).standing == "control"
    world.replay(first, standing="trial")
    assert world.evaluate(["unreadable"] * 2 + [10] * 8).status == "inconclusive"
    assert canonical() == first


def test_clause_4_a_past_answer_never_changes(world, client):
    original = world.evaluate(9)
    moment = {"as_of": original.recorded_at.isoformat()}
    before = client.get(SCORE, moment).json()
    world.certify(original)
    world.replay(original)
    world.evaluate(5)

    assert client.get(SCORE, moment).json() == before
    assert (before["view"], before["composite"]) == ("point_in_time", 90)
    assert client.get(SCORE).json()["view"] == "canonical"
    just_before = original.recorded_at - timedelta(microseconds=1)
    assert client.get(SCORE, {"as_of": just_before.isoformat()}).status_code == 404


def test_clause_4_a_future_moment_is_refused(world, client):
    world.evaluate(9)
    response = client.get(SCORE, {"as_of": (timezone.now() + timedelta(minutes=1)).isoformat()})
    assert response.status_code == 400
    assert "future" in response.json()["detail"]


def test_clause_5_a_lower_replay_opens_a_review_and_rewrites_nothing(world, client):
    original = world.evaluate(9)
    certificate = world.certify(original)
    world.replay(original)
    held = client.get(SCORE).json()["certificate"]
    assert (held["tier"], held["event"], held["state"]) == (
        "gold",
        str(original.pk),
        "under_review",
    )
    for path in ("/", "/agents/helper/", certificate.get_absolute_url()):
        assert "lower score is awaiting review" in client.get(path).text


def test_clause_6_a_certificate_links_the_policy_of_its_day(world, client):
    certificate = world.certify(world.evaluate(9))
    publish_policy([{"title": "Rewritten", "text": "New words."}])
    assert 'href="/policy/1/"' in client.get(certificate.get_absolute_url()).text
    assert "6. This policy is public" in client.get("/policy/1/").text
    assert "Rewritten" in client.get("/policy/").text
