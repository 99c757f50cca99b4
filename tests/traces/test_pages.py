import gzip
import json
import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from certification.site.demo import story, traces
from evaluations.agents.models import Agent
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.scoring.loading import load_programme
from evaluations.scoring.models import Suite
from evaluations.traces import intake, retention
from evaluations.traces.configuring import save_rules
from evaluations.traces.models import Parcel, Trace, Tracing
from evaluations.traces.trends import releases
from tests.support.shared import SHARED, needs_shared
from tests.traces.support import Sender, document, run, seal, span, tool, trace_id

HOME = "/console/agents/desk/traces/"


@pytest.fixture
def stocked(agent, sender):
    save_rules(agent, "forbidden_tools: [refund]")
    sender.send(run(1, question="Fine <b>one</b>"), {"service.version": "1.0"})
    sender.send(run(2, question="Bad one", name="refund"), {"service.version": "2.0"})
    seal()


def test_an_agent_with_no_traces_gets_a_snippet_whose_token_works(agent, member, client):
    assert "No trace has arrived yet" in member.get(HOME, follow=True).text
    secret = re.search(r"Bearer%20(\w+)", member.post(f"{HOME}send/", {"token": ""}).text)[1]
    Sender(client, secret).send(run())
    assert "1 trace is stored and waiting" in member.get(HOME).text


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({}, [2, 1]),
        ({"show": "failing"}, [2]),
        ({"show": "safety", "release": "1.0"}, []),
        ({"release": "1.0"}, [1]),
        ({"q": "FINE"}, [1]),
        ({"q": "refund"}, [2]),
        ({"q": trace_id(1)}, [1]),
        ({"code": "forbidden_tool"}, [2]),
        ({"q": "\0", "page": "x"}, []),
    ],
)
def test_the_list_is_filtered(stocked, member, query, found, django_assert_max_num_queries):
    with django_assert_max_num_queries(12):
        page = member.get(HOME, query)
    assert [trace.otel_id for trace in page.context["page"]] == list(map(trace_id, found))
    assert "<b>" not in page.text


def test_trends_name_the_layer_that_fails_most(stocked, member):
    assert "fails most is <strong>safety</strong>: 1 of 1" in member.get(f"{HOME}trends/").text


def test_a_finding_stands_at_its_step_on_its_page_and_is_overruled_there(agent, sender, member):
    save_rules(agent, "forbidden_tools: [refund]")
    calls = [
        span(1, n, tool("refund" if n == 150 else "get", {"n": n}, f"{n}", f"c{n}"))
        for n in range(1, 251)
    ]
    sender.send(calls)
    seal()
    address = agent.traces.get().get_absolute_url()
    assert "?page=2#step-150" in member.get(address).text
    step = member.get(address, {"page": 2}).text.partition('id="step-150"')[2].partition("</li>")[0]
    assert "refund is forbidden" in step

    action = re.search(r'action="([^"]+)"', step)[1]
    assert "Say why" in member.post(action, {"because": " "}, follow=True).text
    assert member.post(action, {"because": "Agreed."}).url == f"{address}?page=2#step-150"
    assert agent.traces.get().safety is True
    assert "forbidden_tool" in member.get(f"{HOME}rules/").text


def test_staff_see_that_a_trace_exists_and_none_of_its_text(stocked, admin_client):
    changes = f"{Trace.objects.last().pk}/change/"
    for path in ("", changes):
        page = admin_client.get(f"/admin/evaluations/trace/{path}").text
        assert trace_id(2) in page
        assert "Bad one" not in page


def test_bad_rules_and_settings_are_explained_and_change_nothing(agent, member):
    page = member.post(f"{HOME}rules/", {"text": "tools: []\nforbiden_tools: [a]"})
    assert "line 2" in page.text
    settings = {"retention_days": 7, "judged_percent": 0, "patterns": "("}
    assert "Pattern 1" in member.post(f"{HOME}settings/", settings).text
    settings["patterns"] = "A\\d+\r\n"
    assert (
        "Choose a panel" in member.post(f"{HOME}settings/", settings | {"judged_percent": 5}).text
    )
    assert (Tracing.of(agent).retention_days, agent.rules_versions.count()) == (30, 0)

    assert member.post(f"{HOME}settings/", settings).status_code == 302
    assert (Tracing.of(agent).retention_days, Tracing.of(agent).patterns) == (7, "A\\d+")


def test_a_trace_can_be_downloaded_and_deleted(stocked, agent, member):
    trace = agent.traces.first()
    saved = member.get(f"{trace.get_absolute_url()}recording.json").content
    assert read_recordings(Source("saved.json", saved)) == [trace.recording]
    member.post(f"{trace.get_absolute_url()}delete/")
    assert (Trace.objects.count(), Parcel.objects.count()) == (1, 1)


def test_a_file_uploaded_by_form_and_again_by_api_is_stored_once(agent, member, sender):
    def upload(data):
        return {"file": SimpleUploadedFile("spans.json.gz", gzip.compress(data))}

    data = json.dumps(document(run(1) + run(2))).encode()
    assert "line 1" in member.post(f"{HOME}send/", upload(data[:-9])).text
    assert not Parcel.objects.exists()
    assert "holds 2 traces" in member.post(f"{HOME}send/", upload(data), follow=True).text
    answer = sender.client.post(
        "/api/v1/operator/agents/desk/traces", upload(data), headers=sender.headers
    )
    seal()

    assert answer.json() == {"trace_ids": [trace_id(1), trace_id(2)]}
    assert (Parcel.objects.count(), len(sender.read(2)["steps"])) == (2, 3)


@needs_shared
def test_every_sample_export_is_taken_and_shown(agent, member):
    files = [path for path in SHARED.glob("data/formats/*/*") if path.suffix]
    count = sum(len(intake.take_file(agent, Source.at(path))) for path in files)
    seal()
    assert agent.traces.count() == count >= len(files) > 10
    assert {member.get(trace.get_absolute_url()).status_code for trace in agent.traces.all()} == {
        200
    }


def test_tagged_traces_become_evidence_that_late_spans_and_retention_leave_alone(
    world, agent, sender, member
):
    world.evaluate(5)

    def send(number):
        tag = {"rejudge.case_id": f"c{number:03}"}
        sender.send(run(number + 1, answer="It is worth 9", root=tag), {"service.version": "3"})
        seal()

    choice = {"suite": "basics", "release": "3"}
    for number in range(9):
        send(number)
    assert "c009" in sender.call("operator/agents/desk/traces/submit", choice).json()["detail"]
    assert "c009" in member.post(f"{HOME}submit/", choice).text
    send(9)
    assert member.post(f"{HOME}submit/", choice, follow=True).context["quote"].estimate.calls
    assert not agent.evidence.exists()
    assert sender.call("operator/agents/desk/traces/submit", choice).status_code == 202
    evidence = agent.evidence.get()

    sender.send([span(1, 9, tool("late", {}, "ok", "late"))])
    seal()
    retention.expire(timezone.now() + timedelta(days=31))
    event = world.finish(evidence.runs.get())
    assert (event.composite, evidence.provenance, Trace.objects.count()) == (90, "uploaded", 0)
    assert {len(t.trajectory.tool_calls) for t in evidence.transcripts.with_text()} == {1}


def test_the_demo_shows_a_release_that_broke_and_one_that_mended(operator):
    load_programme(story.Path(story.__file__).with_name("programme.yaml"))
    exact, careless = (
        Agent.objects.create(operator=operator, slug=slug)
        for slug in ("exact-desk", "careless-desk")
    )
    for _ in range(2):
        traces.send_traces(Suite.named(story.SUITE))

    before, after = releases(Tracing.of(exact))
    assert before.rates["tool_arguments"].failed == 0 < after.rates["tool_arguments"].failed
    before, after = releases(Tracing.of(careless))
    assert before.rates["outcome"].is_below(after.rates["outcome"])
    assert Trace.objects.filter(is_complete=True).count() == 120
