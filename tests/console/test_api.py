from dataclasses import replace

import pytest

from certification.console import submissions
from evaluations.agents.models import Agent
from evaluations.events.models import Event, Run
from evaluations.scoring import definitions
from tests.support.console import bearer, upload, work
from tests.support.server import completion, error

ROOT = "/api/v1/operator/"
HELPER = f"{ROOT}agents/helper"


@pytest.fixture(autouse=True)
def _adopted(world):
    definitions.adopt_panel(world.suite, world.spring)


def test_the_whole_job_can_be_done_with_a_token(operator, world, client):
    api = bearer(operator)
    assert api.post(f"{ROOT}agents", {"name": "Helper"}).json()["slug"] == "helper"
    assert api.get(f"{ROOT}suites").json()["results"][0]["name"] == "basics"
    assert api.get(f"{ROOT}suites/basics/inputs.jsonl").text.count("\n") == 10
    given = {"suite": "basics", "version": "1.0", "tools": '[{"name": "look"}]'}
    quote = api.post(f"{HELPER}/estimate", given | {"file": upload(9)}).json()
    assert (quote["calls"], quote["attempts_left"], Run.objects.count()) == (30, 3, 0)

    run = api.post(f"{HELPER}/submissions", given | {"file": upload(9)}).json()
    assert (run["state"], run["event"]) == ("running", None)
    work()
    event = f"{HELPER}/events/{api.get(f'{HELPER}/runs/{run["id"]}').json()['event']}"
    assert api.get(f"{event}/cases").json()["results"][0]["score"] == 90
    assert api.get(f"{ROOT}spend").json()["unpriced_tokens"] == 33_000

    link = api.post(f"{event}/links", {"recipient": "A buyer"}).json()
    assert client.get(link["url"]).status_code == 200
    assert [row["id"] for row in api.get(f"{event}/links").json()["results"]] == [link["id"]]
    api.delete(f"{event}/links/{link['id']}")
    assert client.get(link["url"]).status_code == 404

    certificate = world.certify(Event.objects.get())
    assert api.post(f"{event}/replay").status_code == 202
    work()
    assert api.post(f"{HELPER}/certificates/{certificate.pk}/renewal").status_code == 202
    summary = api.get(HELPER).json()
    assert (summary["version"], summary["scores"][0]["kind"]) == ("1.0", "replay")


def test_a_capture_is_started_followed_and_resumed(agent, endpoint):
    api = bearer(agent, "submit")
    endpoint.respond = lambda request: error(503)
    given = {"suite": "basics", "endpoint_url": endpoint.url}
    run = (
        f"{HELPER}/runs/{api.post(f'{HELPER}/submissions', given, 'application/json').json()['id']}"
    )
    work()
    assert api.get(run).json().items() >= {"stage": "capture", "state": "paused"}.items()
    endpoint.respond = lambda request: completion("worth 8")
    assert api.post(f"{run}/resume").json()["state"] == "running"
    work()
    assert api.get(run).json()["event"] == str(Event.objects.get().pk)


def test_an_agent_that_staff_made_is_held_to_the_same_attempts(db):
    api = bearer(Agent.objects.create(slug="helper"))
    replies = [
        api.post(f"{HELPER}/submissions", {"suite": "basics", "file": upload(worth)})
        for worth in (1, 2, 3, 3, 4)
    ]
    assert [reply.status_code for reply in replies] == [202, 202, 202, 202, 400]


@pytest.mark.parametrize(
    "given",
    [
        [],
        {"suite": "basics"},
        {"suite": "unknown", "endpoint_url": "https://example.com"},
        {"suite": "basics", "endpoint_url": "https://example.com", "tools": {}},
        {"suite": "basics", "endpoint_url": "https://example.com", "version": "x" * 101},
        {"suite": "drill", "endpoint_url": "https://example.com", "version": "2"},
    ],
)
def test_bad_input_is_a_400(agent, world, given):
    definitions.adopt_panel(world.add_suite("drill", certifying=False), world.spring)
    assert bearer(agent).post(f"{HELPER}/estimate", given, "application/json").status_code == 400


@pytest.mark.parametrize("depth", [200, 5000, 100_000])
def test_deep_nesting_is_a_400(agent, depth):
    given = {"suite": "basics", "file": upload(9), "tools": "[" * depth + "]" * depth}
    reply = bearer(agent).post(f"{HELPER}/estimate", given)
    assert (reply.status_code, "nested too deeply" in reply.text) == (400, True)


def test_too_many_submissions_are_a_429(agent, monkeypatch):
    monkeypatch.setattr(submissions, "SUBMISSIONS", replace(submissions.SUBMISSIONS, most=1))
    api, given = bearer(agent), {"suite": "basics"}
    first, second = (api.post(f"{HELPER}/estimate", given | {"file": upload(9)}) for _ in "12")
    assert (first.status_code, second.status_code) == (200, 429)
    assert 0 < int(second["Retry-After"]) <= 3600
