import csv
import io
import re
from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from certification.console import submissions
from certification.console.models import Proposal
from evaluations.agents.versions import Declaration, declare_version
from evaluations.events.models import Event, Run
from evaluations.programme.models import Mail
from evaluations.scoring import definitions
from tests.support.console import ENDPOINT_KEY, upload, work
from tests.support.server import completion, error
from tests.support.world import cases

SUBMIT, PRACTISE = "/console/agents/helper/submit/", "/console/agents/helper/practise/"


@pytest.fixture(autouse=True)
def _adopted(world, agent):
    definitions.adopt_panel(world.suite, world.spring)


def propose(owner, **given):
    return owner.post(SUBMIT, {"suite": "basics", "version": "1.0"} | given)


def test_the_cost_comes_first_then_progress_then_the_score_and_a_mail(owner, world, agent):
    confirm = propose(owner, file=upload(9), model="big", tools='[{"name": "look"}]').url
    assert "For 30 calls to judges" in owner.get(confirm).text
    assert not any([Run.objects.exists(), agent.versions.exists(), world.server.requests])
    run = owner.post(confirm).url
    assert owner.post(confirm).url == run
    assert "0 of 30 calls" in owner.get(run).text
    assert not Proposal.objects.get().file
    work()
    assert "90.0" in owner.get(run).text
    event = Event.objects.get()
    assert event.evidence.agent_version.harness.value["tools"] == [{"name": "look"}]
    body = Mail.objects.get(key__startswith="run-").body
    assert all(fact in body for fact in ("90.0", str(event.pk), event.panel.digest))


def test_empty_answers_are_named_before_they_become_a_public_zero(owner):
    rows = [f"c{n:03},{'' if n in (2, 7) else 'Yes'}" for n in range(10)]
    file = SimpleUploadedFile("answers.csv", "\n".join(["case,output", *rows]).encode())
    warning = "2 of the 10 answers are empty, and will score 0:</strong> c002, c007."
    assert warning in owner.get(propose(owner, file=file).url).text
    assert "are empty" not in owner.get(propose(owner, file=upload(9)).url).text


def test_an_error_points_at_the_row_and_keeps_what_was_typed(owner):
    bad = SimpleUploadedFile("answers.csv", b"case,output\nc000,Yes\nc999,No\n")
    page = propose(owner, file=bad, system_prompt="My long prompt")
    assert "answers.csv, line 3" in page.context["form"].errors["file"][0]
    assert "My long prompt" in page.text
    assert not Proposal.objects.exists()


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({}, "file"),
        ({"endpoint_url": "https://127.0.0.1/v1"}, "endpoint_url"),
        ({"endpoint_url": "https://example.com", "endpoint_key": "two\nlines"}, "endpoint_url"),
        ({"tools": "[{" * 5000}, "tools"),
        ({"version": "a\tb", "file": upload(9)}, "__all__"),
    ],
)
def test_bad_input_is_shown_by_its_field(owner, given, field):
    assert field in propose(owner, **given).context["form"].errors


def test_an_upload_over_the_limit_is_refused(owner, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_UPLOAD_BYTES", 100)
    assert "over the limit" in propose(owner, file=upload(9)).text


def test_a_browsers_line_ends_make_no_new_version(owner, agent):
    declare_version(agent, Declaration("1.0", system_prompt="One\nTwo\n"))
    owner.post(propose(owner, file=upload(9), system_prompt="One\r\nTwo\r\n").url)
    assert (agent.versions.count(), Run.objects.count()) == (1, 1)


def test_a_price_for_other_judges_cannot_be_confirmed(owner, world):
    confirm = propose(owner, file=upload(9)).url
    definitions.adopt_panel(world.suite, world.autumn)
    assert "have just changed" in owner.post(confirm, follow=True).text
    assert not Run.objects.exists()


def test_a_wrong_key_is_mended_on_the_runs_page(owner, endpoint):
    right = f"Bearer {ENDPOINT_KEY}"
    endpoint.respond = lambda r: (
        completion("worth 8") if right in r.headers.values() else error(401)
    )
    confirm = propose(owner, endpoint_url=endpoint.url, endpoint_key="the-wrong-key").url
    assert "the-wrong-key" not in str(list(Proposal.objects.values()))
    run = owner.post(confirm).url
    work()
    assert "HTTP 401" in owner.get(run).text
    owner.post(run, {"endpoint_url": endpoint.url, "endpoint_key": ENDPOINT_KEY})
    work()
    assert "80.0" in owner.get(run).text
    assert len(owner.get("/console/agents/helper/runs/").context["runs"]) == 1


def test_what_a_paused_judge_said_is_not_passed_on(owner, world):
    world.server.respond = lambda request: error(401, request.text)
    run = owner.post(propose(owner, file=upload(9)).url).url
    work()
    for text in (owner.get(run).text, Mail.objects.get(to=owner.user.email).body):
        assert "needs attention from staff" in text
        assert "Question" not in text


def test_practice_is_private_and_leaves_a_certificate_alone(owner, world, agent, client):
    world.certify(world.evaluate(9, agent=agent))
    definitions.adopt_panel(world.add_suite("drill", certifying=False), world.spring)
    owner.post(owner.post(PRACTISE, {"suite": "drill", "file": upload(3)}).url)
    work()
    event = Event.objects.get(suite__name="drill")
    assert client.get(event.get_absolute_url()).status_code == 404
    assert "30.0" in owner.get("/console/agents/helper/?suite=drill").text
    assert agent.certificates.with_state().get().state == "active"


def test_inputs_hold_no_reference_and_no_formula_and_can_be_filled_in(owner, world):
    risky = [replace(case, input=f'=1+1 "{case.id}"') for case in cases()]
    definitions.define_suite("basics", world.rubric, risky)
    exact = owner.get("/console/suites/basics/inputs.jsonl").text
    table = owner.get("/console/suites/basics/inputs.csv").text
    assert '"input": "=1+1' in exact
    assert "Secret reference" not in exact + table
    assert all(row[1].startswith("'=1+1") for row in list(csv.reader(io.StringIO(table)))[1:])
    filled = SimpleUploadedFile("a.csv", table.replace(',""\r\n', ",worth 7\r\n").encode())
    owner.post(propose(owner, file=filled).url)
    work()
    assert Event.objects.get().composite == 70


def test_a_suite_that_takes_no_uploads_gives_out_nothing(owner, world):
    world.suite.allows_uploads = False
    world.suite.save()
    assert "not given out" in owner.get("/console/suites/basics/inputs.csv", follow=True).text
    refused = propose(owner, file=upload(9, count=1)).text
    assert "takes no uploads" in refused
    assert not re.search(r"(?<![\w-])c001(?![\w-])", refused)  # not as part of a random id
