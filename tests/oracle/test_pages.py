import re
from xml.etree import ElementTree

from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from certification.certificates.decisions import grant, revoke
from evaluations.agents.models import Agent
from evaluations.events.models import Event
from evaluations.events.recording import conclude, record
from evaluations.scoring import arithmetic, definitions
from tests.support.server import verdict
from tests.support.world import cases

MARKUP = "<script>alert(1)</script>"
ATOM = "{http://www.w3.org/2005/Atom}"


def found(client, **query):
    return [row["agent"] for row in client.get("/api/v1/agents", query).json()["results"]]


def test_the_directory_puts_fresh_before_high_and_can_be_searched(world, client, later):
    world.certify(world.evaluate(9, agent="old-hand"))
    with later(91):
        world.evaluate(6, agent="new-low"), world.evaluate(7, agent="new-high")
        assert found(client) == ["new-high", "new-low", "old-hand"]
        assert found(client, q="LOW new") == ["new-low"]
        assert found(client, certified="true") == ["old-hand"]
        page = client.get("/", {"q": "hand", "suite": "basics"}).text
    assert "old-hand" in page
    assert "new-low" not in page
    assert client.get("/?q=%00").status_code == 400


def test_the_agents_page_can_be_read_as_it_stood(world, client, later):
    original, today = world.evaluate(9), timezone.now().date()
    with later(2):
        world.certify(original)
        world.replay(original)
        then = client.get("/agents/helper/", {"as_of": today}).text
        assert "Which number is real?" in client.get("/agents/helper/").text
    assert "90.00" in then
    assert "80.00" not in then
    assert "/certificates/" not in then
    assert "in the future" in client.get("/agents/helper/?as_of=2999-01-01").text


def test_each_judges_number_is_shown_with_the_trimmed_ones_struck_out(world, client):
    world.server.respond = lambda request: verdict([7, 1, 10, 6, 8][int(request.model[-1])])
    suite = world.add_suite("long", count=26)
    event = world.evaluate(9, suite=suite, panel=world.panel("five", 5))
    page = client.get(f"/events/{event.pk}/cases/?page=2").text
    assert re.findall(r"<s>([\d.]+)</s>", page) == ["1", "10"]
    assert "c025" in page
    assert "<strong>70.00</strong>" in page
    found = client.get(f"/events/{event.pk}/cases/?case=C003").text
    assert re.findall(r">(c\d{3})<", found) == ["c003"]


@given(st.lists(st.integers(0, 10), min_size=1, max_size=11), st.integers(0, 4))
def test_the_marks_shown_as_kept_average_to_the_trimmed_mean(scores, absent):
    seats = len(scores) + absent
    trimmed = arithmetic.trimmed_places(scores, seats, 0.2)
    kept = [arithmetic.exact(score) for place, score in enumerate(scores) if place not in trimmed]
    assert arithmetic.mean(kept) == arithmetic.trimmed_mean(scores, seats, 0.2)


def test_an_imported_event_with_sparse_numbers_has_pages(world, client):
    evidence = world.evaluate(9).evidence
    marks = [
        {"judge": j, "status": "ok", "scores": {"quality": 4}} for j in world.autumn.spec.judges
    ]
    lines = [
        {"case": f"c{n}", "silent": False, "checks": {}, "judgments": marks[:n]} for n in (1, 3)
    ]
    event = record(Event(standing="imported"), conclude(evidence, world.autumn, lines))
    assert "Unscored" in client.get(f"/events/{event.pk}/cases/").text
    for path in (event.get_absolute_url(), "/agents/helper/", f"/api/v1/events/{event.pk}"):
        assert "imported" in client.get(path).text.lower()


def test_a_suites_page_shows_a_sample_and_no_reference(world, client):
    world.evaluate(9), world.add_suite("practice", certifying=False)
    page = client.get("/suites/basics/").text
    assert all(text in page for text in ("Question 0?", "It is good.", "spring-2"))
    assert not any(text in page for text in ("Secret", "Question 1?", "127.0.0.1"))
    assert client.get("/suites/practice/").status_code == 404
    assert "practice" not in client.get("/suites/").text


def test_agents_are_compared_only_on_one_version_of_a_suite(world, client):
    def compared():
        return client.get("/suites/basics/compare/?agent=ann&agent=bo").text

    world.evaluate(9, agent="ann")
    assert "no current score on this suite for bo" in compared()
    world.replay(world.evaluate(7, agent="bo"))
    assert all(text in compared() for text in ("90.00", "60.00", "Different panels"))
    definitions.define_suite("basics", world.rubric, cases(11))
    world.evaluate(8, agent="bo")
    assert "cannot be compared" in compared()
    assert "90.00" not in compared()


def test_the_badge_follows_the_score_and_the_certificate(world, client):
    def says():
        return ElementTree.fromstring(client.get("/agents/helper/badge.svg").text).get("aria-label")

    event = world.evaluate(9)
    assert says() == "basics: not certified · 90.00 · self-reported · fresh"
    certificate = world.certify(event)
    replay = world.replay(event)
    assert says().startswith("basics: Gold · lower score under review · 80.00")
    assert str(replay.pk) in client.get("/agents/helper/badge.svg").text
    revoke(certificate, reason="It fell.")
    assert "certificate revoked" in says()
    assert client.get("/agents/nobody/badge.svg").status_code == 404


def test_the_feed_lists_verdicts_and_decisions_and_keeps_markup_as_text(world, client):
    event = world.evaluate(9)
    grant(event, reason=MARKUP)
    world.replay(event, note=MARKUP)
    Agent.objects.update(name=f"{MARKUP}\x0b")
    feed = ElementTree.fromstring(client.get("/agents/helper/feed.atom").content)
    entries = feed.findall(f"{ATOM}entry")
    assert [entry.findtext(f"{ATOM}title") for entry in entries] == [
        "Replay on basics v1: 80.00 (\N{MINUS SIGN}10.00)",
        "Granted on basics: Gold",
        "Original on basics v1: 90.00",
    ]
    assert all("&lt;script&gt;" in entry.findtext(f"{ATOM}summary") for entry in entries[:2])
    assert len({entry.findtext(f"{ATOM}id") for entry in entries}) == 3
