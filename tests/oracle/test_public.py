import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from evaluations.capture.captures import Target, start_capture
from tests.support.server import error


def public_paths(event):
    return [
        "/",
        "/agents/helper/",
        event.get_absolute_url(),
        *(certificate.get_absolute_url() for certificate in event.original.certificates.all()),
        "/api/v1/agents/helper/score",
        "/api/v1/agents/helper/events",
        "/api/v1/agents/helper/replays",
        "/api/v1/agents/helper/certificates",
        "/api/v1/agents/helper/freshness",
        "/api/v1/agents/helper/eligibility?tier=gold",
        f"/api/v1/events/{event.pk}",
        f"/events/{event.pk}/cases/",
        "/agents/helper/badge.svg",
        "/agents/helper/feed.atom",
        "/agents/helper/request/",
    ]


def test_practice_results_are_not_public(world, client):
    event = world.evaluate(9, suite=world.add_suite("practice", certifying=False))
    assert "helper" not in client.get("/").text
    assert {client.get(path).status_code for path in public_paths(event)[1:]} == {404}

    world.evaluate(5)
    assert client.get("/api/v1/agents/helper/score").json()["composite"] == 50
    assert client.get("/api/v1/agents/helper/score?suite=practice").status_code == 404


def test_an_event_with_no_score_has_pages_too(world, client):
    event = world.evaluate(["unreadable"] * 10)
    assert "No score" in client.get(event.get_absolute_url()).text
    assert "no conclusive" in client.get("/agents/helper/").text
    assert client.get("/api/v1/agents/helper/score").status_code == 404


def test_with_two_suites_the_reader_must_name_one(world, client):
    world.evaluate(9)
    world.evaluate(5, suite=world.add_suite("other"))
    assert "basics, other" in client.get("/api/v1/agents/helper/score").json()["detail"]
    assert client.get("/api/v1/agents/helper/score?suite=other").json()["composite"] == 50


@pytest.mark.parametrize("query", ["as_of=soon", "as_of=2026-13-01", "as_of=%00", "suite=%00"])
def test_a_bad_query_is_a_400(world, client, query):
    world.evaluate(9)
    assert client.get(f"/api/v1/agents/helper/score?{query}").status_code == 400


def test_a_moment_may_be_a_date_or_have_an_unescaped_plus(world, client):
    world.evaluate(9)
    for moment in (timezone.now().date(), timezone.now().isoformat()):
        assert client.get(f"/api/v1/agents/helper/score?as_of={moment}").json()["composite"] == 90


def test_the_series_is_paged_newest_first(world, client):
    for worth in (1, 2, 3):
        world.evaluate(worth)
    first = client.get("/api/v1/agents/helper/events?page_size=2").json()
    second = client.get(first["next"]).json()
    assert [event["composite"] for event in first["results"] + second["results"]] == [30, 20, 10]


def test_queries_do_not_grow_with_the_record(world, client):
    def add(agent, worth):
        original = world.evaluate(worth, agent=agent)
        world.certify(original)
        return world.replay(original)

    def counts(event):
        for path in public_paths(event):
            with CaptureQueriesContext(connection) as queries:
                client.get(path)
            yield len(queries)

    add("helper", 8.9)
    few = list(counts(add("helper", 9)))
    add("second", 9), add("third", 8), add("helper", 9.1)
    assert list(counts(add("helper", 9.2))) == few


def test_an_agents_page_lists_every_suite_and_details_one_in_fixed_queries(world, client):
    def add(suite, worth):
        original = world.evaluate(worth, suite=world.add_suite(suite, 2))
        world.certify(original)
        world.replay(original)

    def visit(**query):
        with CaptureQueriesContext(connection) as queries:
            page = client.get("/agents/helper/", query)
        return page, len(queries)

    add("first", 9), add("second", 8)
    few = visit()[1]
    add("third", 7), add("fourth", 10)
    page, many = visit(suite="third")
    assert many == few
    assert [row.event.composite for row in page.context["listings"]] == [80, 90, 70, 60]
    assert "Use 60.00 for a new deal" in page.text
    assert "Use 70.00 for" in visit(suite="second", as_of=timezone.now().isoformat())[0].text


def test_the_schema_describes_the_api(client, db):
    schema = client.get("/api/schema/?format=json").json()
    assert "/api/v1/agents/{slug}/score" in schema["paths"]


def test_a_capture_that_gave_no_evidence_is_a_public_attempt(world, client, endpoint):
    agent = world.evaluate(9).agent
    before = timezone.now().isoformat()
    endpoint.respond = lambda request: error(401)
    assert world.work(start_capture(agent, world.suite, Target(endpoint.url))).state == "paused"
    score = "/api/v1/agents/helper/score"
    assert client.get(score).json()["attempts"] == 2
    assert client.get(score, {"as_of": before}).json()["attempts"] == 1
