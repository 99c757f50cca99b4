import json
from pathlib import Path

import pytest

from certification.site.file_options import write_recordings
from evaluations.errors import Refused
from evaluations.evidence.trajectory import Kind, Step
from tests.playback.test_playback import called, recorded


def test_promotion_leaves_out_near_duplicates_and_keeps_what_must_not_recur(offline):
    def run(case, question, polls=1):
        return recorded(Step(Kind.USER, question), *[called("get_status", "A")] * polls, case=case)

    runs = [
        run("first", "Where is my order 123?"),
        run("same", "where is my order 456"),
        run("other", "Do you deliver on Sundays?"),
        run("looping", "Where is my order 789?", polls=4),
    ]
    write_recordings(Path("runs.jsonl"), runs)
    for expected in (["first", "other", "looping"], []):
        assert offline("promote", "runs.jsonl", "--into", "set.jsonl")[1]["added"] == expected
    looping = json.loads(Path("set.jsonl").read_text().splitlines()[-1])
    assert looping["annex"]["playback"] == {
        "must_not_recur": [["planning", "loop", "get_status", ""]],
        "pinned": True,
    }


def test_runs_with_no_ids_from_two_files_do_not_clash(offline):
    for question in ("Where is my order?", "Do you deliver on Sundays?"):
        Path("run.json").write_text(json.dumps([{"role": "user", "content": question}]))
        _, said = offline("promote", "run.json", "--into", "set.jsonl")
    assert said["cases"] == 2


def test_an_incomplete_run_is_left_out_with_its_cause_and_the_rest_are_added(offline):
    asked = Step(Kind.USER, "Hello")
    runs = [recorded(asked, case="cut", gaps=("Raise the limit.",)), recorded(asked, case="whole")]
    write_recordings(Path("runs.jsonl"), runs)
    _, said = offline("promote", "runs.jsonl", "--into", "set.jsonl")
    assert (said["added"], said["left_out"]) == (["whole"], {"incomplete. Raise the limit.": 1})


def test_a_file_of_runs_is_not_written_over_as_if_it_were_a_dataset(offline):
    saved = '{"case": "a", "output": "Hi"}'
    Path("runs.jsonl").write_text(saved)
    with pytest.raises(Refused, match="not a dataset"):
        offline("promote", "runs.jsonl", "--into", "runs.jsonl")
    assert Path("runs.jsonl").read_text() == saved
