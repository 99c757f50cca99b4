import pytest

from evaluations.errors import Refused
from replays.agents.playback.notes import Notes, Stub
from replays.datasets.editing import edit_case, erase_case, remove_case
from replays.datasets.models import DatasetCase, DatasetVersion, Transcript
from replays.datasets.promotion import promote
from tests.datasets.support import post_result
from tests.support.console import bearer

API = "/api/v1/operator/agents/helper"


def test_an_edit_is_a_new_version_that_shares_the_recording(agent, traces):
    first, key = promote(agent, traces), traces[0].otel_id
    before = list(first.recordings())
    changes = {
        "expected_calls": [{"name": "refund", "arguments": {"note": "a\0b"}}],
        "must_not_recur": [],
        "stubs": [{"name": "refund", "result": {"ok": True}}],
        "pinned": False,
    }

    second = edit_case(agent, key, changes, by="ann")

    edited, *others = second.recordings()
    assert (second.number, list(first.recordings()), others) == (2, before, before[1:])
    assert edited.expected_calls == tuple(changes["expected_calls"])
    assert Notes.of(edited) == Notes(stubs=(Stub("refund", '{"ok":true}'),))
    assert (DatasetCase.objects.count(), Transcript.objects.count()) == (9, 8)
    assert edit_case(agent, key, changes, by="ann") is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"expected_calls": [{"arguments": {}}]}, r"expected_calls\[0\].name: Field required"),
        ({"expected_calls": {"name": "refund"}}, "should be a valid list"),
        ({"stubs": [{"name": "refund"}]}, r"stubs\[0\].result"),
        ({"stubs": [{"name": "refund", "result": "x" * 2**20}]}, "1 MiB"),
        ({"must_not_recur": [["speed", "slow", "", ""]]}, "should be 'planning'"),
        ({"pined": True}, "pined"),
        ({"must_not_recur": [], "pinned": True}, "A pinned case needs"),
    ],
)
def test_bad_terms_are_refused_by_name(agent, traces, changes, cause):
    version = promote(agent, traces)
    with pytest.raises(Refused, match=cause):
        edit_case(agent, traces[0].otel_id, changes, by="ann")
    assert DatasetVersion.current(agent) == version


def test_only_a_person_brings_back_a_removed_case(agent, traces):
    first = promote(agent, traces)
    second = remove_case(agent, traces[0].otel_id, by="ann")

    assert (first.cases.count(), second.cases.count()) == (8, 7)
    assert promote(agent, traces) is None
    assert promote(agent, traces, by="ann").case_count == 8


def test_an_erased_case_leaves_every_version_and_result(agent, traces, dataset, owner):
    key = traces[0].otel_id
    result = post_result(agent, dataset)
    assert "drop_table" in owner.get(result.get_absolute_url()).text

    erase_case(agent, key, by="ann")

    assert [len(list(v.recordings())) for v in agent.dataset_versions.all()] == [7, 7, 7]
    assert bytes(Transcript.objects.filter(cases__key=key).first().body) == b""
    assert result.cases.get(case=key).runs is None
    page = owner.get(result.get_absolute_url()).text
    assert "kettle" not in page
    assert "drop_table" not in page
    assert owner.get(f"/console/agents/helper/dataset/cases/{key}/").status_code == 404
    assert promote(agent, traces) is None


def test_a_token_promotes_edits_and_removes(agent, traces):
    client, key = bearer(agent, "gate", "traces"), traces[0].otel_id
    cases = f"{API}/dataset/cases"

    def promoted(*ids):
        return client.post(cases, {"trace_ids": ids}, "application/json")

    assert promoted(key, "f" * 32).status_code == 400
    assert promoted(key).json() == {"version": 1, "added": [key]}
    assert promoted(key).json() == {"version": None, "added": []}
    edited = client.patch(f"{cases}/{key}", {"pinned": False}, "application/json").json()
    assert (edited["pinned"], bool(edited["must_not_recur"])) == (False, True)
    assert client.delete(f"{cases}/{key}").status_code == 204
    assert client.get(f"{API}/dataset").json() == {"version": 3, "cases": 0}


def test_a_token_for_ci_can_neither_weaken_the_dataset_nor_read_traces(agent, traces, dataset):
    client, case = bearer(agent, "gate"), f"{API}/dataset/cases/{traces[0].otel_id}"
    refused = [
        client.patch(case, {"pinned": False}, "application/json"),
        client.delete(case),
        client.post(f"{API}/dataset/cases", {"trace_ids": ["0"]}, "application/json"),
        client.get(f"{API}/shadow/traces.jsonl?release=a"),
        client.get(f"{API}/shadow?release=a"),
        client.post(f"{API}/shadow"),
    ]
    assert (client.get(case).status_code, {r.status_code for r in refused}) == (200, {403})
