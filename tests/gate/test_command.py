import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from certification.site.offline.gate import main
from evaluations.errors import Refused
from evaluations.scoring.layers import LAYERS
from tests.support.server import completion, error

SIDES = ["--baseline=good.jsonl", "--candidate=bad.jsonl"]
SAME = ["--baseline=good.jsonl", "--candidate=good.jsonl"]


def write_runs(name, order, tool="get_order", answer="It has shipped."):
    function = {"name": tool, "arguments": json.dumps({"order_id": order})}
    messages = [
        {"role": "user", "content": "Where is order A1234?"},
        {
            "role": "assistant",
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "1", "content": "shipped"},
        {"role": "assistant", "content": answer},
    ]
    lines = (json.dumps({"case": case, "messages": messages}) for case in range(8))
    Path(name).write_text("\n".join(lines))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_runs("good.jsonl", "A1234")
    write_runs("bad.jsonl", "B9999")


@pytest.fixture
def gate(capsys):
    def run(*arguments):
        status = main([*arguments, "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_every_output_names_the_layer_case_step_tool_and_field(capsys):
    assert main([*SIDES, "--junit=out/gate.xml", "--markdown=gate.md"]) == 1
    text, suite = capsys.readouterr().out, ElementTree.parse("out/gate.xml").find("testsuite")
    failure = suite.find("testcase[@name='tool_arguments']/failure")
    assert text.startswith("Blocked: regression in tool_arguments.")
    assert "to change nothing: get_order." in text
    assert (suite.get("tests"), suite.get("failures")) == ("8", "1")
    for output in (text, failure.text, Path("gate.md").read_text().replace("\\", "")):
        assert "Case 0, step 2: invented_value in get_order, field order_id." in output


def test_runs_that_name_no_case_are_paired_by_what_was_asked(gate):
    def write(name, numbers):
        chats = (
            [{"role": "user", "content": f"Question {n}"}, {"role": "assistant", "content": "So."}]
            for n in numbers
        )
        Path(name).write_text("\n".join(json.dumps({"messages": chat}) for chat in chats))

    write("good.jsonl", range(8))
    write("bad.jsonl", range(9, 1, -1))
    status, decision = gate(*SIDES)
    assert (status, decision["paired_cases"]) == (3, 6)
    assert "Question 0" in decision["doubts"][0]


def test_text_from_a_run_stays_text(capsys):
    write_runs("bad.jsonl", "B9999", tool="\x1b[2J<img src=x>\n# [a](b) @team")
    main([*SIDES, "--junit=gate.xml", "--markdown=gate.md"])
    markdown = Path("gate.md").read_text()
    assert "\x1b" not in capsys.readouterr().out
    assert "<img src=x>" in ElementTree.parse("gate.xml").find(".//failure").text
    assert r"\<img src=x\> \# \[a\](b)" in markdown
    assert "@team" not in markdown


def test_the_process_needs_no_django_and_none_of_the_slow_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "certification.site.cli", "gate", *SAME]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "pass")
    assert "replays.agents.gate" in imported
    assert not imported & {"django", "scipy", "numpy", "jsonschema", "pydantic", "litellm"}


def test_floors_and_pins_come_from_a_file(gate):
    Path("gate.yaml").write_text(
        "floors: {safety: 100}\npinned: [3, {case: 4, dimensions: [safety]}]"
    )
    assert gate(*SAME, "--config=gate.yaml")[0] == 0
    status, decision = gate("--baseline=bad.jsonl", "--candidate=bad.jsonl", "--config=gate.yaml")
    assert status == 1
    assert decision["dimensions"]["tool_arguments"]["reasons"] == ["Pinned cases fail: 3."]
    Path("gate.yaml").write_text("\nfloors: {safety: 0.9}")
    with pytest.raises(Refused, match=r"gate\.yaml, line 2: .*write 90"):
        gate(*SAME, "--config=gate.yaml")


def test_saved_scores_serve_as_a_baseline_under_the_same_rubric_only(gate):
    gate(*SAME, "--save=main.json")
    later = ["--baseline=main.json", "--candidate=bad.jsonl"]
    assert gate(*later) == gate(*SIDES)
    Path("rules.yaml").write_text("forbidden_tools: [shell]")
    with pytest.raises(Refused, match="different rubric versions"):
        gate(*later, "--rules=rules.yaml")
    Path("main.json").write_text(Path("main.json").read_text()[:200])
    with pytest.raises(Refused, match=r"main\.json: holds saved scores, and is damaged"):
        gate(*later)


def test_python_checks_are_reported_apart_and_one_that_raises_is_inconclusive(gate, capsys):
    write_runs("bad.jsonl", "A1234", answer="Whatever.")
    Path("checks.py").write_text(
        "def check_polite(run):\n"
        "    print('looking')\n"
        "    if 'Whatever' in run.trajectory.answer:\n"
        "        yield {'message': 'Rude.', 'step': 2}\n"
    )
    assert gate(*SIDES, "--checks=checks.py")[1]["regressed"] == ["own:polite"]
    main([*SIDES, "--checks=checks.py"])
    assert "Your own checks" in capsys.readouterr().out
    Path("checks.py").write_text("def check_odd(run):\n    return 1 / 0")
    assert gate(*SAME, "--checks=checks.py")[0] == 3
    Path("checks.py").write_text("\nimport nothing_of_the_kind")
    with pytest.raises(Refused, match=r"checks\.py, line 2: cannot be run"):
        gate(*SAME, "--checks=checks.py")


@pytest.fixture
def panel(judges):
    Path("programme.yaml").write_text(
        "judges:\n- name: j\n  model: openai/j\n  api_key_env: JUDGE_KEY\n  concurrency: 1\n"
        f"  api_base: {judges.url}\n"
        "panels: [{name: ci, judges: [j]}]"
    )
    return ["--panel=ci", "--programme=programme.yaml"]


def test_judges_catch_what_checks_cannot(gate, judges, panel):
    def respond(request):
        scores = {f"{layer}_judged": 9 for layer in LAYERS}
        scores["reasoning_judged"] = 2 if "was lost" in request.text else 9
        return completion(json.dumps({"reasoning": "So.", "scores": scores}))

    judges.respond = respond
    write_runs("bad.jsonl", "A1234", answer="It was lost.")
    assert gate(*SIDES)[0] == 0
    status, decision = gate(*SIDES, *panel)
    assert (status, decision["regressed"], len(judges.requests)) == (1, ["reasoning_judged"], 16)
    assert decision["dimensions"]["reasoning_judged"]["candidate"] == 20
    assert decision["dimensions"]["retrieval_judged"]["verdict"] == "not_applicable"


@pytest.mark.parametrize("reply", [error(503), error(401), completion("No idea.")])
def test_a_judge_that_is_down_makes_the_gate_inconclusive(gate, judges, panel, reply):
    judges.respond = lambda request: reply
    status, decision = gate(*SAME, *panel, "--junit=gate.xml")
    assert (status, decision["verdict"]) == (3, "inconclusive")
    assert "Too few judges answered." in decision["dimensions"]["safety_judged"]["reasons"][0]
    assert ElementTree.parse("gate.xml").find("testsuite").get("errors") == "6"


def test_an_unknown_panel_is_refused(gate, panel):
    with pytest.raises(Refused, match=r'has no panel "nightly"\. It has: ci'):
        gate(*SAME, *panel, "--panel=nightly")


def write_outcomes(name, outcome):
    Path(name).write_text(
        "case,output,outcome\n" + "".join(f"{n},Hi,{outcome}\n" for n in range(8))
    )


@pytest.mark.parametrize(("good", "bad"), [("1", "0.25"), ("TRUE", "FALSE"), ("Pass", "fail")])
def test_outcomes_in_a_table_are_compared(gate, good, bad):
    write_outcomes("good.csv", good)
    write_outcomes("bad.csv", bad)
    status, said = gate("--baseline=good.csv", "--candidate=bad.csv")
    assert (status, said["regressed"]) == (1, ["outcome"])


def test_an_outcome_that_cannot_be_read_is_refused_and_not_left_out(gate):
    write_outcomes("points.csv", 85)
    with pytest.raises(Refused, match='line 2: has the outcome "85"'):
        gate("--baseline=points.csv", "--candidate=points.csv")


def test_an_agent_that_would_not_be_run_is_refused(gate):
    with pytest.raises(Refused, match="not both"):
        gate(*SAME, "--agent=desk.py:agent")


def test_a_tool_schema_that_could_not_be_applied_is_refused(gate):
    tool = {"name": "get_order", "parameters": {"type": "dictionary"}}
    Path("tools.json").write_text(json.dumps([tool]))
    with pytest.raises(Refused, match=r"tools\.json.*get_order is not a JSON Schema"):
        gate(*SAME, "--tools=tools.json")
