import re
import socket
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from evaluations.agents.models import Operator
from evaluations.agents.tokens import issue_token
from evaluations.agents.versions import Declaration, declare_version
from evaluations.capture import endpoint as asking
from evaluations.capture import joining
from evaluations.capture.captures import Target, abandon_stale, mend_capture, start_capture
from evaluations.capture.models import AllowedHost, Capture
from evaluations.errors import Refused
from evaluations.events.runs import count_attempts
from evaluations.evidence.spans import Span
from evaluations.programme.models import Mail
from evaluations.scoring import definitions
from evaluations.traces.intake import take_spans
from evaluations.work import http
from evaluations.work.models import Job
from evaluations.work.worker import work_until_done
from tests.support.console import ENDPOINT_KEY, person, work
from tests.support.server import ModelServer, Reply, completion, error


@pytest.fixture
def start(world, agent, endpoint):
    definitions.adopt_panel(world.suite, world.spring)

    def start(url=endpoint.url, **options):
        return start_capture(agent, world.suite, Target(url, "m", ENDPOINT_KEY), **options)

    return start


def worked(capture):
    work()
    return Capture.objects.get(pk=capture.pk)


def failing_on_one_case(reply):
    return lambda request: reply if "Question 3" in request.text else completion("worth 8")


def test_each_case_is_asked_once_with_its_own_trace_and_then_judged(start, endpoint):
    capture = start()
    assert capture.sealed_key
    assert ENDPOINT_KEY not in str(list(Capture.objects.values()))
    capture = worked(capture)
    event = capture.run.event
    assert (event.composite, event.evidence.provenance, capture.sealed_key) == (80, "captured", "")
    assert "Secret reference" not in str(endpoint.requests)
    assert {r.headers["authorization"] for r in endpoint.requests} == {f"Bearer {ENDPOINT_KEY}"}
    sent = {
        r.text: re.fullmatch(r"00-([0-9a-f]{32})-[0-9a-f]{16}-01", r.headers["traceparent"])[1]
        for r in endpoint.requests
    }
    assert len(set(sent.values())) == len(endpoint.requests) == 10
    assert {row.case.case.input: row.trace_id for row in capture.cases.all()} == sent
    assert not capture.cases.exclude(trajectory=None)


@pytest.mark.parametrize(
    "reply", [error(500), error(400), error(401), completion(""), Reply(b"<html>"), Reply([])]
)
def test_an_agents_own_failure_on_a_case_scores_zero(start, endpoint, reply):
    endpoint.respond = failing_on_one_case(reply)
    event = worked(start()).run.event
    assert (event.composite, event.scored_cases) == (72, 10)


def test_a_reply_is_bounded_in_size_and_in_time(start, endpoint, monkeypatch):
    monkeypatch.setattr(http, "MAX_RESPONSE_BYTES", 2**20)
    endpoint.respond = failing_on_one_case(completion("worth 10 " * 2**18))
    assert worked(start()).run.event.composite == 72

    monkeypatch.setattr(asking, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as never_answers:
        AllowedHost.objects.update(port=None)
        job = worked(start(f"http://127.0.0.1:{never_answers.getsockname()[1]}")).job
    assert (job.state, job.pause_cause) == ("paused", "outage")
    assert "No answer in 0.05 seconds" in job.pause_message


def test_a_passing_fault_costs_nothing(start, endpoint):
    faults = [error(503), error(429), error(429)]
    endpoint.respond = lambda r: faults.pop() if faults and "3" in r.text else completion("worth 8")
    assert worked(start()).run.event.composite == 80


@pytest.mark.parametrize(("status", "cause"), [(503, "outage"), (429, "outage"), (401, "setup")])
def test_an_endpoint_that_is_down_pauses_and_the_team_is_told_once(
    start, endpoint, operator, status, cause
):
    person("owner", operator)
    endpoint.respond = lambda request: error(status, f"Bad key {ENDPOINT_KEY}")
    capture = worked(start())
    assert (capture.job.state, capture.job.pause_cause, capture.run) == ("paused", cause, None)
    mend_capture(capture, Target(endpoint.url))
    work()
    assert f"HTTP {status}: Bad key [key]" in Mail.objects.get().body

    endpoint.respond = lambda request: completion("worth 8")
    mend_capture(capture, Target(endpoint.url))
    assert worked(capture).run.event.composite == 80
    assert "It scored 80" in Mail.objects.latest("pk").body


def test_a_key_is_not_sent_on_to_a_changed_address(start, endpoint):
    endpoint.respond = lambda r: completion("worth 8") if "/v2/" in r.path else error(404)
    capture = worked(start())
    mend_capture(capture, Target(endpoint.url.replace("v1", "v2")))
    assert worked(capture).run.event.composite == 80
    assert not any("authorization" in r.headers for r in endpoint.requests if "/v2/" in r.path)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_address_really_dialled_must_be_public(start, endpoint, host):
    AllowedHost.objects.update(host=host)
    capture = start(endpoint.url.replace("127.0.0.1", host))
    AllowedHost.objects.all().delete()
    assert "not at a public address" in worked(capture).job.pause_message
    assert not endpoint.requests


def test_a_host_is_allowed_only_for_the_port_and_operator_that_staff_named(start, world):
    with pytest.raises(Refused, match="not a public address"):
        start(world.server.url)
    AllowedHost.objects.update(operator=Operator.objects.create(name="Other Ltd"))
    with pytest.raises(Refused, match="not a public address"):
        start()


def test_a_redirect_is_not_followed(start, endpoint):
    with ModelServer(lambda request: completion("worth 10")) as elsewhere:
        endpoint.respond = lambda request: Reply({}, 307, {"Location": elsewhere.url})
        assert "redirect" in worked(start()).job.pause_message
    assert not elsewhere.requests


def test_restarting_a_capture_uses_an_attempt_each_time(start, endpoint, agent, world):
    endpoint.respond = lambda request: error(401)
    first = start()
    with pytest.raises(Refused, match="Let that run end"):
        start()
    work()
    worked(start())
    endpoint.respond = lambda request: completion("worth 8")
    assert worked(start()).run.event
    assert (worked(first).job.state, worked(first).sealed_key) == ("replaced", "")
    assert count_attempts(agent, world.suite) == 3
    with pytest.raises(Refused, match="has had its 3 submissions"):
        world.submit(9, agent=agent, payer=agent.operator)


def test_the_same_answers_return_the_same_event(start):
    assert worked(start()).run == worked(start()).run


def test_answers_belong_to_the_version_that_gave_them(start, agent):
    capture = start(declaration=Declaration("first"))
    declare_version(agent, Declaration("second"))
    assert worked(capture).evidence.agent_version.label == "first"


def test_answers_that_cannot_be_judged_end_the_capture_with_the_reason(start, operator):
    worked(start())
    person("owner", operator)
    capture = worked(start(declaration=Declaration("2", "another-model")))
    assert "A new version needs new evidence" in capture.failure
    assert "ended without a score" in Mail.objects.get().subject


def test_a_capture_left_paused_is_given_up_and_its_key_forgotten(start, endpoint):
    endpoint.respond = lambda request: error(401)
    capture = worked(start())
    abandon_stale()
    assert worked(capture).sealed_key
    with time_machine.travel(timezone.now() + timedelta(days=8)):
        abandon_stale()
    assert (worked(capture).job.state, worked(capture).sealed_key) == ("replaced", "")


def test_spans_that_arrive_after_the_answer_join_its_evidence(start, agent, endpoint, monkeypatch):
    monkeypatch.setattr(joining, "QUIET", timedelta(seconds=0.5))
    issue_token(agent, "Exporter", ["traces"])
    capture = start()
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "search",
        "gen_ai.tool.call.arguments": '{"query": "fees"}',
        "gen_ai.tool.call.result": "No fees.",
    }

    def export_late():
        if capture.cases.count() == 10 and not agent.parcels.exists():
            _, trace_id, parent, _ = endpoint.requests[0].headers["traceparent"].split("-")
            take_spans(agent, [Span(trace_id, "1" * 16, parent, "search", 1, 2, tool)])

    work_until_done(Job.objects.all(), on_tick=export_late)

    evidence = Capture.objects.get().evidence
    [traced] = [t.trajectory for t in evidence.transcripts.all() if t.trajectory.tool_calls]
    assert [step.text or step.result for step in traced.steps] == [
        endpoint.requests[0].text,
        "No fees.",
        "Captured answer, worth 8",
    ]
