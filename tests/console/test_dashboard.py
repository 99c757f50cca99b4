from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.formats import date_format

from certification.certificates.decisions import request_evidence
from evaluations.agents.models import Agent
from evaluations.agents.versions import Declaration
from evaluations.events.models import Event
from evaluations.ledger.models import Blob
from evaluations.scoring import definitions
from replays.campaigns.withdrawals import withdraw_judge
from tests.support.console import bearer, work
from tests.support.server import verdict
from tests.support.world import cases

HOME = "/console/agents/helper/"


@pytest.fixture
def open_suite(world):
    """Its cases have no references."""
    plain = [replace(case, reference="") for case in cases()]
    return definitions.define_suite("open", world.rubric, plain)[0].suite


def share(owner, event, recipient="A buyer"):
    made = owner.post(f"{HOME}events/{event.pk}/links/", {"recipient": recipient, "days": 2})
    return made.context["address"]


def test_the_dashboard_gives_the_score_the_replay_the_weakest_and_the_badge(
    owner, world, agent, open_suite
):
    original = world.evaluate([9] * 9 + [4], agent=agent, suite=open_suite)
    world.certify(original)
    world.replay(original)
    page = owner.get(HOME)
    assert (page.context["weakest"][0].case, page.context["weakest"][0].score) == ("c009", 30)
    for words in ("75.0", "\N{MINUS SIGN}10.00", "Private reasoning.", "Expires on", "badge.svg"):
        assert words in page.text
    assert len(page.context["timeline"].points) == 2


def test_the_reasoning_of_a_judge_that_saw_a_reference_is_for_staff(owner, world, agent, client):
    world.server.respond = lambda request: verdict(8, reasoning=request.text)
    event = world.evaluate(8, agent=agent)
    pages = [
        owner.get(HOME),
        owner.get(f"{HOME}events/{event.pk}/"),
        client.get(share(owner, event)),
        bearer(agent).get(f"/api/v1/operator/agents/helper/events/{event.pk}/cases"),
    ]
    for page in pages:
        assert "Private answer" in page.text
        assert "Secret reference" not in page.text


def test_a_link_shows_the_evidence_until_it_expires_or_is_ended(
    owner, world, agent, open_suite, client
):
    declaration = Declaration(system_prompt="Private prompt")
    event = world.evaluate(8, agent=agent, suite=open_suite, declaration=declaration)
    address = share(owner, event)
    page = client.get(address)
    assert all(f"Private {part}" in page.text for part in ("answer", "reasoning", "prompt"))
    assert f"{event.evidence_links.get().expires_at:%H:%M} UTC" in page.text
    assert "no-store" in page["Cache-Control"]
    with time_machine.travel(timezone.now() + timedelta(days=2, seconds=1)):
        assert client.get(address).status_code == 404
    owner.post(f"{HOME}events/{event.pk}/links/{event.evidence_links.get().pk}/end/")
    assert client.get(address).status_code == 404


def test_erased_text_is_said_to_be_erased(owner, world, agent, open_suite):
    event = world.evaluate(8, agent=agent, suite=open_suite)
    Blob.objects.filter(owner=agent.operator).update(body=None)
    assert "Staff erased" in owner.get(HOME).text
    assert "was erased" in owner.get(f"{HOME}events/{event.pk}/replay/").text


def test_an_operator_gets_one_replay_at_its_own_cost(owner, world, agent):
    replay = f"{HOME}events/{world.evaluate(8, agent=agent).pk}/replay/"
    assert "For 30 calls" in owner.get(replay).text
    owner.post(replay, {"note": "Once more."})
    work()
    event = Event.objects.get(reason="operator_request")
    assert (event.note, event.run.job.payer) == ("Once more.", agent.operator)
    assert "has had its replay" in owner.post(replay).text


def test_an_operator_asks_for_renewal(owner, world, agent):
    certificate = world.certify(world.evaluate(8, agent=agent))
    page = owner.post(f"{HOME}certificates/{certificate.pk}/renew/", follow=True)
    assert "The operator asked for renewal" in page.text
    assert "Ask for renewal" not in page.text


def test_pages_take_no_more_queries_as_the_record_grows(owner, world, agent):
    api = bearer(agent.operator)

    def grow(worth):
        other = Agent.objects.create(slug=f"agent-{worth}", operator=agent.operator)
        world.certify(world.evaluate(worth, agent=other))
        world.replay(world.evaluate(worth, agent=agent), world.spring)

    def queries():
        with CaptureQueriesContext(connection) as made:
            for page in ("/console/", HOME, f"{HOME}runs/"):
                assert owner.get(page).status_code == 200
            for route in ("", "/helper", "/helper/runs", "/helper/events"):
                assert api.get(f"/api/v1/operator/agents{route}").status_code == 200
        return len(made)

    grow(6)
    grow(7)  # from its second evidence on, an agent has a change to account for
    queries()  # a token's first use in a day is a write
    before = queries()
    grow(8)
    grow(9)
    assert queries() == before


def test_the_dashboard_shows_an_integrity_flag(owner, world, agent):
    world.evaluate(9, agent=agent)
    assert "Integrity flag" not in owner.get(HOME).text
    judge, substitute = world.spring.seated[0], world.judge("stand-in")
    withdraw_judge(judge, "compromised", substitute=substitute, reason="Its prompt leaked.")
    assert "Its prompt leaked." in owner.get(HOME).text


def test_a_request_for_evidence_is_shown_until_the_evidence_comes(owner, world, agent):
    due = timezone.now().date() + timedelta(days=9)
    request_evidence(world.evaluate(9, agent=agent), due=due, reason="It is getting old.")
    assert f"by {date_format(due)}.</strong> Staff asked for it: It is" in owner.get(HOME).text
    world.evaluate(8, agent=agent)
    assert "Staff asked for it" not in owner.get(HOME).text


def test_a_case_with_full_marks_is_not_among_the_weakest(owner, world, agent):
    world.evaluate([10] * 9 + [4], agent=agent)
    assert [report.case for report in owner.get(HOME).context["weakest"]] == ["c009"]
