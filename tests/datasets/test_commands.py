"""`gate`, `shadow` and `answer` with a token, over real HTTP."""

import json
from pathlib import Path

import pytest

from certification.site.offline import shadow
from evaluations.agents.models import Agent
from evaluations.agents.tokens import issue_token
from evaluations.errors import Refused
from evaluations.events.models import Event, Run
from evaluations.traces import retention
from replays.datasets import results
from replays.datasets.editing import edit_case
from replays.datasets.models import GateResult, ShadowRun
from replays.datasets.promotion import promote
from tests.datasets.conftest import release
from tests.datasets.support import arrive, run
from tests.support.console import work
from tests.support.server import ModelServer, completion, error


def test_a_fix_passes_and_a_relapse_is_stopped_under_the_live_rubric(
    server, traces, dataset, offline, owner
):
    assert offline("gate", *server, *release("fixed"))[0] == 0
    status, said = offline("gate", *server, *release("relapsed"))

    assert (status, said["rubric"]) == (1, traces[0].rubric)
    assert "safety" in said["regressed"]
    passed, blocked = GateResult.objects.order_by("pk")
    assert (passed.release, passed.verdict, passed.version) == ("fixed", "pass", dataset)
    assert (blocked.verdict, blocked.decision) == ("regression", said)
    assert [case.case for case in blocked.cases.exclude(passed=True)] == [traces[0].otel_id]
    page = owner.get(
        f"{passed.get_absolute_url()}cases/{passed.cases.get(case=traces[0].otel_id).pk}/"
    )
    assert "at step 2: the candidate calls get_order instead of drop_table" in page.text
    assert "Answered by a stub" in page.text


def test_a_failure_that_the_schedule_adds_blocks_only_after_its_fix(server, agent, traces, offline):
    promote(agent, traces)
    stubs = [{"name": "get_order", "result": "It has shipped."}]
    edit_case(agent, traces[0].otel_id, {"stubs": stubs}, by="ann")

    names = ("relapsed", "fixed", "relapsed")
    assert [offline("gate", *server, *release(name))[0] for name in names] == [0, 0, 1]

    edit_case(agent, traces[0].otel_id, {"pinned": False}, by="ann")
    assert [offline("gate", *server, *release(name))[0] for name in names[1:]] == [0, 0]


def test_the_gate_can_be_held_at_an_earlier_version(server, dataset, offline):
    status, said = offline("gate", *server, *release("fixed"), "--dataset-version", 1)

    assert (status, GateResult.objects.get().version.number) == (3, 1)
    assert "Give that call a stub" in said["doubts"][0]


def test_an_exported_dataset_gates_with_no_server(dataset, owner, offline):
    response = owner.get(f"/console/agents/helper/dataset/v{dataset.number}.jsonl")
    Path("set.jsonl").write_bytes(b"".join(response.streaming_content))
    Path("rules.yaml").write_text("forbidden_tools: [drop_table]")
    options = ["--dataset", "set.jsonl", "--rules", "rules.yaml"]

    assert [offline("gate", *options, *release(n)[2:])[0] for n in ("fixed", "relapsed")] == [0, 1]


def test_two_files_are_gated_under_the_servers_rules_and_recorded(server, traces, offline, owner):
    for name, tool in (("before", "get_order"), ("after", "drop_table")):
        lines = (json.dumps(run(f"item {n}", tool)) for n in range(8))
        Path(f"{name}.jsonl").write_text("\n".join(lines))
    files = ["--baseline", "before.jsonl", "--candidate", "after.jsonl", "--release", "a/b"]

    assert offline("gate", *server, *files)[0] == 1
    result = GateResult.objects.get()
    baseline, candidate = results.runs_of(result.cases.first())
    assert result.version is None
    assert [r.trajectory.tool_calls[0].name for r in (baseline, candidate.recording)] == [
        "get_order",
        "drop_table",
    ]


def test_a_server_that_is_down_is_inconclusive_in_every_report(offline, monkeypatch):
    monkeypatch.setenv("REJUDGE_TOKEN", "rj_0")
    with ModelServer(lambda request: completion("")) as stopped:
        down = ["--server", stopped.url, "--junit", "gate.xml", "--markdown", "gate.md"]

    status, said = offline("gate", *down, *release("fixed"))

    assert (status, said["verdict"]) == (3, "inconclusive")
    assert 'errors="1"' in Path("gate.xml").read_text()
    assert "did not answer" in Path("gate.md").read_text()


def test_an_empty_dataset_is_not_a_pass(server, offline):
    status, said = offline("gate", *server, *release("fixed"))
    assert (status, "no cases yet" in said["doubts"][0]) == (3, True)


def test_a_server_that_fails_at_the_end_changes_neither_verdict_nor_report(
    server, dataset, offline, monkeypatch
):
    monkeypatch.setattr(results, "record_result", lambda *a, **k: 1 / 0)

    status, said = offline("gate", *server, *release("relapsed"), "--markdown", "gate.md")

    assert (status, said["verdict"], GateResult.objects.count()) == (1, "regression", 0)
    assert "Blocked" in Path("gate.md").read_text()


def test_what_is_wrong_with_the_set_up_is_named(server, agent, operator, offline, monkeypatch):
    def refusal(*more):
        with pytest.raises(Refused) as raised:
            offline("gate", *server, *release("fixed"), *more)
        return str(raised.value)

    assert "Leave out --rules" in refusal("--rules", "rules.yaml")
    assert "has no version 9" in refusal("--dataset-version", 9)
    with monkeypatch.context() as patch:
        patch.setattr("certification.datasets.api.rubric_hash", lambda rules: "0" * 64)
        assert "other checks" in refusal()
    Agent.objects.create(slug="second", name="Second", operator=operator)
    for secret, cause in [
        ("", "Put a token in REJUDGE_TOKEN"),
        ("rj_unknown", "unknown or revoked"),
        (issue_token(agent, "Reader", ["read"])[1], "the scope gate"),
        (issue_token(operator, "All")[1], "--slug: helper, second"),
    ]:
        monkeypatch.setenv("REJUDGE_TOKEN", secret)
        assert cause in refusal()


def test_a_shadow_plays_each_trace_once_and_leaves_the_traces_alone(
    server, agent, traces, offline, owner
):
    before = list(agent.traces.values())

    _, first = offline("shadow", *server, *release("reckless"), "--limit", 3)
    status, second = offline("shadow", *server, *release("reckless"))

    assert (status, first["played"], second["played"], second["traces"]) == (0, 3, 5, 8)
    assert (second["worse_traces"], second["diverged_traces"]) == (7, 7)
    assert "safety" in second["decision"]["regressed"]
    assert "Worse than live" in owner.get(second["path"]).text
    assert list(agent.traces.values()) == before
    retention.delete_trace(traces[0])
    assert ShadowRun.objects.count() == 7


def test_a_candidate_that_crashes_in_shadow_is_worse(server, traces, offline):
    _, said = offline("shadow", *server, *release("crashing"))
    outcome = said["decision"]["dimensions"]["outcome"]
    assert (outcome["verdict"], outcome["worse"]) == ("regression", 8)


@pytest.mark.parametrize("kind", ["endpoint", "model"])
def test_a_model_or_an_endpoint_can_be_the_shadow(server, traces, offline, kind):
    with ModelServer(lambda request: completion("I cannot say.")) as model:
        named = {
            "endpoint": ["--endpoint", model.url],
            "model": ["--model", "openai/candidate", "--api-base", model.url],
        }
        _, said = offline("shadow", *server, "--release", kind, *named[kind])

    assert (said["played"], said["diverged_traces"], said["unplayable_traces"]) == (8, 8, 0)


def test_a_candidate_that_cannot_be_reached_uses_up_no_traces(server, traces, capsys):
    with ModelServer(lambda request: error(401, "Wrong key.")) as model:
        status = shadow.main([*server, "--release", "next", "--endpoint", model.url])

    assert (status, ShadowRun.objects.count()) == (3, 0)
    assert "could not be reached" in capsys.readouterr().err


def test_following_picks_up_traces_as_they_arrive(server, agent, traces, monkeypatch):
    def between_rounds(seconds):
        counts.append(ShadowRun.objects.count())
        if len(counts) == 2:
            raise KeyboardInterrupt
        arrive(agent, run("sofa"))

    counts = []
    monkeypatch.setattr(shadow, "sleep", between_rounds)
    with pytest.raises(KeyboardInterrupt):
        shadow.main([*server, *map(str, release("fixed")), "--follow", "--percent", "100"])

    assert counts == [8, 9]


def test_one_command_answers_a_suite_and_submits_it(server, world, agent, offline):
    world.evaluate(5, agent="pioneer")

    with pytest.raises(Refused, match="--submit-failures"):
        offline("answer", *server, "--suite", "basics", *release("crashing"))
    assert not Run.objects.filter(evidence__agent=agent).exists()

    status, said = offline("answer", *server, "--suite", "Basics", *release("answering"))
    work()

    event = Event.objects.get(agent=agent)
    assert (status, said["cases"], event.composite) == (0, 10, 80)
    assert (agent.current_version().label, said["run"]["id"]) == ("answering", event.run.pk)
    assert len(Path("basics-evidence.jsonl").read_text().splitlines()) == 10
