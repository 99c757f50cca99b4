import csv
import gzip
import json
from pathlib import Path

import pytest
from django.contrib.auth import authenticate
from django.core.management import CommandError, call_command

from evaluations.agents.models import Agent
from evaluations.evidence.models import Evidence
from evaluations.scoring.models import Suite
from tests.support.server import completion
from tests.support.shared import DATA, JURY, needs_shared, recorded_judges


def test_init_gives_a_programme_that_can_certify_on_day_one(command, judges, tmp_path):
    scores = dict.fromkeys(["correctness", "instructions", "honesty", "usefulness"], 8)
    judges.respond = lambda _: completion(json.dumps({"scores": scores}))
    models = ["--judge", "openai/a", "--judge", "openai/b", "openai/c", "--api-base", judges.url]
    setup = command("init", *models, "--name", "Our programme", "--budget", "25")
    assert authenticate(**setup["admin"]).is_superuser
    assert not Suite.named("practice").certifying
    assert command("init", *models)["admin"] is None

    with Path(setup["suites"]["starter"]).open(encoding="utf-8-sig") as inputs:
        rows = [f"{row['case']},An answer" for row in csv.DictReader(inputs)]
    (answers := tmp_path / "answers.csv").write_text("\n".join(["case,output", *rows]))
    event = command("evaluate", answers, "--agent", "mine", "--suite", "starter")
    assert command("certify", event["id"])["tier"] == "silver"
    assert command("score", "mine")["lineage"]["event"] == event["id"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "nobody"], "no agent 'nobody'"),
        (["certify", "12"], "no event '12'"),
        (["load", "absent.yaml"], "absent.yaml: cannot be read"),
        (["evaluate", "x.csv", "--agent=a", "--suite=b"], "no suite 'b'. There are: basics"),
        (["init", "--judge=openai/a", "--budget=lots"], "Monthly budget"),
        (["token", "new", "--name=\a"], "A token's name"),
    ],
)
def test_bad_input_exits_2_with_its_cause(world, command, arguments, message):
    with pytest.raises(CommandError, match=message) as failure:
        command(*arguments)
    assert failure.value.returncode == 2
    assert not Agent.objects.exists()


def test_an_edited_panel_awaits_adoption_and_can_be_compared_with_what_it_was(
    world, command, tmp_path, capsys
):
    original = world.evaluate(8)
    (path := tmp_path / "p.yaml").write_text("panels: [{name: spring, judges: [autumn-0]}]")
    call_command("load", path)
    assert "Suite basics still uses panel spring v1" in capsys.readouterr().err
    command("replay", original.pk, "--panel=spring", "--reason=judge_update")
    assert command("drift", "--suite=basics", "--from=spring@1", "--to=spring")["mean"] == -10


def test_refused_evidence_leaves_no_agent_behind(world, command, tmp_path):
    (answers := tmp_path / "answers.csv").write_text("case,output\nc000,Only one\n")
    with pytest.raises(CommandError, match="lacks 9 of the 10 cases"):
        command("evaluate", answers, "--agent=new", "--suite=basics", "--panel=spring")
    assert not Agent.objects.exists()
    assert not Evidence.objects.exists()


@needs_shared
def test_judges_see_the_tool_calls_of_real_runs(world, command, tmp_path):
    path = DATA / "runs/tau-bench/airline.gpt-4o.trial-0.json.gz"
    runs = json.loads(gzip.decompress(path.read_bytes()))
    cases = [{"id": run["task_id"], "input": "Help the customer."} for run in runs]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    (tmp_path / "p.yaml").write_text("suites: [{name: air, rubric: quality, cases: cases.json}]")
    command("load", tmp_path / "p.yaml")

    event = command("evaluate", path, "--agent=airline", "--suite=air", "--panel=spring")

    assert event["scored_cases"] == 50
    seen = "".join(request.text for request in world.server.requests)
    assert 'get_user_details {"user_id":"mia_li_3668"}' in seen
    assert "gt_data_hash" not in seen, "the outcome stays out of the judges' sight"


@needs_shared
def test_real_judgments_give_the_expected_scores(command, judges, tmp_path, monkeypatch):
    monkeypatch.setenv("RECORDED_JUDGES_KEY", "any")
    with recorded_judges("--messy") as endpoint:
        command("load", endpoint.programme(tmp_path))
        for agent, expected in json.loads((JURY / "expected.json").read_text()).items():
            options = ["--agent", agent, "--suite=open-questions", "--panel=spring"]
            spring = command("evaluate", JURY / f"evidence/{agent}.jsonl", *options)
            autumn = command("replay", spring["id"], "--panel=autumn", "--reason=judge_update")
            for panel, event in (("spring", spring), ("autumn", autumn)):
                for key, value in expected[panel].items():
                    assert event[key] == pytest.approx(value, abs=0.001), (agent, panel)
