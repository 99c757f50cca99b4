"""From a fault in production to the release that fixes it, over HTTP and with the real gate."""

import json
from datetime import timedelta

import time_machine
from django.utils import timezone

from certification.site.offline import gate
from evaluations.agents.tokens import issue_token
from evaluations.traces.tasks import seal_traces
from replays.datasets.models import Dataset
from replays.datasets.tasks import promote_traces
from replays.diagnosis import tasks
from tests.support.console import bearer
from tests.traces.support import Sender, run

QUESTIONS = ["Where is", "Track", "Any news of", "Did you post", "Find me", "What became of"]
AGENT = """
def release(field_when_urgent):
    def agent(messages, tools):
        asked = messages[-1]["content"]
        field = field_when_urgent if "urgent" in asked else "order"
        return tools.call("get_order", **{field: "A17"})

    return agent

old, fixed = release("order_id"), release("order")
"""


def test_the_whole_loop(agent, member, client, live_server, tmp_path, monkeypatch, capsys):
    Dataset.objects.create(agent=agent, pins_scheduled=True)
    sender = Sender(client, secret := issue_token(agent, "Tests")[1])
    for number, question in enumerate(QUESTIONS * 3, 1):
        sender.send(run(number, question=f"{question} A17?"), {"service.version": "1.0"})
    for number, question in enumerate(QUESTIONS[:3], 100):
        broken = run(
            number, question=f"{question} A17? It is urgent.", arguments={"order_id": "A17"}
        )
        sender.send(broken, {"service.version": "1.1"})

    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        seal_traces()
        tasks.sort_failures()
        tasks.promote_representatives()
        cluster = agent.clusters.get()
        assert (cluster.title, cluster.first_release) == ("Renamed field: get_order.order", "1.1")
        assert cluster.failures.count() == 3
        assert agent.dataset_cases.get().key == cluster.case
        promote_traces()

    (tmp_path / "desk.py").write_text(AGENT)
    monkeypatch.setenv("REJUDGE_TOKEN", secret)

    def gated(name, release):
        where = ["--server", live_server.url, "--release", release, "--json"]
        status = gate.main([*where, "--agent", f"{tmp_path / 'desk.py'}:{name}"])
        return status, json.loads(capsys.readouterr().out)

    (blocked, refusal), (passed, approval) = gated("old", "1.1"), gated("fixed", "1.2")
    assert (blocked, passed) == (1, 0)
    assert "tool_arguments" in refusal["regressed"]
    tasks.record_releases()

    api, path = bearer(agent.operator), "/api/v1/operator/agents/desk/releases"
    [record] = api.get(path).json()["results"]
    assert (record["release"], record["layers"]) == ("1.2", ["tool_arguments"])
    assert cluster.case in record["validation"]["fixed"]
    assert record["changes"] == [
        "It now gives get_order the arguments order, where it gave order_id."
    ]
    assert agent.clusters.values_list("state", "fixed_in").get() == ("resolved", "1.2")
    api.patch(f"{path}/{record['id']}", {"note": "One name for it."}, "application/json")
    page = member.get(agent.release_records.get().get_absolute_url()).text
    assert "One name for it." in page
    assert cluster.get_absolute_url() in page

    live = agent.traces.values_list("rubric", flat=True)
    assert {*live, refusal["rubric"], approval["rubric"]} == {record["rubric"]}
