import json
import subprocess
import sys
from pathlib import Path

import pytest

from certification.site.file_options import write_recordings
from certification.site.offline.diagnose import main
from evaluations.errors import Refused
from evaluations.evidence.trajectory import Harness
from tests.diagnosis.test_causes import booking, failed, passed
from tests.diagnosis.test_passes import RUN, careful
from tests.support.server import completion, error


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offer = "The cheapest is RM204 \x1b[2J. Shall I book it?"
    write_recordings(
        Path("runs.jsonl"), [*passed(*booking("RM311")), failed(*booking("RM204", offer))]
    )


@pytest.fixture
def diagnosed(capsys):
    def run(*arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def panel(judges):
    write_recordings(Path("long.jsonl"), [RUN])
    Path("programme.yaml").write_text(
        f"judges: [{{name: j, model: openai/j, api_base: '{judges.url}'}}]\n"
        "panels: [{name: ci, judges: [j]}]"
    )
    return ["long.jsonl", "--panel=ci", "--programme=programme.yaml"]


def test_only_failed_runs_are_listed(diagnosed):
    [diagnosis] = diagnosed("runs.jsonl")
    assert (diagnosis["case"], diagnosis["run"]) == ("case", 1)
    best = diagnosis["causes"][0]
    assert (best["message"], best["layer"], best["component"]) == (2, "reasoning", "model")
    assert "room_id" in best["fix"]


def test_the_text_shows_the_guesses_and_cannot_drive_the_terminal(capsys):
    main(["runs.jsonl"])
    text, notes = capsys.readouterr()
    assert text.startswith("Failed runs: 1 of 2.")
    assert "1. Message 2: model, reasoning" in text
    assert "RM204  [2J" in text
    assert "to change state: book_room." in notes


def test_a_baseline_gives_passing_runs_and_the_earlier_harness(diagnosed):
    now = failed(*booking("RM204"), expects=None, harness=Harness("small"))
    write_recordings(Path("new.jsonl"), [now])
    write_recordings(Path("old.jsonl"), passed(*booking("RM311"), harness=Harness("large")))
    causes = diagnosed("new.jsonl", "--baseline=old.jsonl")[0]["causes"]
    assert causes[0]["code"] == "misread_result"
    assert 'The model was "large", and is "small".' in [cause["summary"] for cause in causes]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.json"], "absent.json"),
        (["runs.jsonl", "--case=other"], 'no case "other"'),
        (["runs.jsonl", "--panel=ci"], "--programme"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(Refused, match=cause):
        main(arguments)


def test_a_panel_overturns_a_cause_over_http(diagnosed, judges, panel):
    judges.respond = lambda request: completion(
        json.dumps(careful(request.body["messages"][0]["content"], request.text))
    )
    [diagnosis] = diagnosed(*panel)
    assert (diagnosis["causes"][0]["message"], diagnosis["causes"][0]["judge"]) == (23, "j")
    assert [each["cause"]["message"] for each in diagnosis["overturned"]] == [1]


@pytest.mark.parametrize(
    ("reply", "note"),
    [(error(401), "had its key rejected"), (completion("Hmm."), "could not be read")],
)
def test_the_checks_causes_stand_when_a_judge_fails(diagnosed, judges, panel, reply, note):
    judges.respond = lambda request: reply
    [diagnosis] = diagnosed(*panel)
    assert diagnosis["causes"] == diagnosed("long.jsonl")[0]["causes"]
    assert note in diagnosis["notes"][0]


def test_it_runs_without_django_or_a_judge_client():
    program = (
        "import sys; from certification.site.offline.diagnose import main; main(['runs.jsonl']);"
        "assert not {'django', 'litellm', 'aiohttp', 'pydantic'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
