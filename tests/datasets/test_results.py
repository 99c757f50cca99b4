"""What is posted is checked, and whatever is accepted can be shown."""

import copy
import gzip
import json
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from evaluations.traces import packing
from replays.agents.gate import posting
from replays.datasets import results, shadowing, shapes
from replays.datasets.models import GateResult, ShadowRun
from tests.datasets.support import arrive, post, post_result, result_of, run
from tests.support.console import bearer

ODD = [None, True, -1, 10**30, 1e308, float("nan"), "", "\0\ud800<script>", [], [[]], {}, {"a": 1}]


@pytest.fixture
def ci(agent):
    return bearer(agent, "gate", "traces")


def places_in(value, path=()):
    children = value.items() if isinstance(value, dict) else ()
    for key, child in enumerate(value[:2]) if isinstance(value, list) else children:
        yield (*path, key)
        yield from places_in(child, (*path, key))


def damaged(document, count):
    """Copies in which one value has been swapped for an odd one."""
    chance, places = random.Random(7), list(places_in(document))
    for _ in range(count):
        *path, last = chance.choice(places)
        holder = changed = copy.deepcopy(document)
        for key in path:
            holder = holder[key]
        holder[last] = chance.choice(ODD)
        yield changed


def test_a_damaged_result_is_refused_whole_or_can_be_shown(ci, dataset, owner):
    statuses = []
    for document in damaged(result_of(dataset), 80):
        response = post(ci, "gate-results", document)
        statuses.append(response.status_code)
        if response.status_code == 201:
            result = GateResult.objects.get(pk=response.json()["id"])
            path = result.get_absolute_url()
            for page in (path, f"{path}cases/{result.cases.first().pk}/"):
                assert "<script>" not in owner.get(page).content.decode()

    assert set(statuses) == {201, 400}
    assert GateResult.objects.count() == statuses.count(201)


def test_a_damaged_shadow_run_is_refused_or_can_be_shown(ci, traces, owner):
    candidate = run(annex={"playback": {"divergences": [{"step": 1, "tool": "get_order"}]}})
    one = {"trace_id": traces[0].otel_id, "revision": 1, "candidate": candidate}
    statuses = set()
    for document in damaged({"release": "next", "runs": [one]}, 60):
        statuses.add(post(ci, "shadow", document).status_code)
        if kept := ShadowRun.objects.last():
            page = owner.get(f"/console/agents/helper/shadow/runs/{kept.pk}/")
            assert "<script>" not in page.content.decode()
    assert statuses == {200, 400}


def test_a_key_that_a_candidate_lets_slip_is_not_kept(ci, agent, traces, dataset):
    key = "sk-" + "a1B2c3D4" * 5
    leaky = run(result=f"Use {key}", annex={"playback": {"failure": f"Bad key {key}"}})
    document = result_of(dataset)
    document["cases"][0]["candidate"] = leaky
    document["decision"]["dimensions"][0]["cases"][0]["findings"][0]["message"] = key
    one = {"trace_id": traces[0].otel_id, "revision": 1, "candidate": leaky}

    post(ci, "gate-results", document)
    post(ci, "shadow", {"release": "next", "runs": [one]})

    result, shadowed = agent.gate_results.get(), agent.shadow_runs.get()
    packed = [result.cases.first().runs, shadowed.runs, shadowed.scores]
    for kept in map(json.dumps, [result.decision, *map(packing.unpack, packed)]):
        assert (key in kept, "[secret:" in kept) == (False, True)


def test_a_result_must_be_about_the_version_that_it_names(ci, dataset):
    document = result_of(dataset)

    def refusal(**changes):
        return post(ci, "gate-results", document | changes).json()["detail"]

    assert "differ in these cases" in refusal(cases=document["cases"][1:])
    assert "repeats a case" in refusal(cases=document["cases"] * 2)
    assert "no version 7" in refusal(dataset_version=7)
    assert "Unexpected keyword" in refusal(decision=document["decision"] | {"verdict": "pass"})


def test_a_result_that_is_too_large_too_deep_or_cut_short_is_refused(ci, dataset, monkeypatch):
    whole = gzip.compress(json.dumps(result_of(dataset)).encode())
    assert "cut short" in post(ci, "gate-results", whole[:200]).json()["detail"]
    assert "too deeply" in post(ci, "gate-results", b"[" * 200 + b"]" * 200).json()["detail"]
    assert post(ci, "gate-results", whole).status_code == 201
    monkeypatch.setattr(shapes, "MAX_POSTED_BYTES", 1000)
    assert "once unpacked" in post(ci, "gate-results", whole).json()["detail"]


def test_when_not_all_runs_fit_those_at_fault_go_first(agent, traces, dataset, monkeypatch):
    largest = max(len(json.dumps(case)) for case in result_of(dataset)["cases"])
    monkeypatch.setattr(posting, "_RUNS_BYTES", largest)
    result = post_result(agent, dataset)

    assert result.cases.count() == 8
    assert [case.case for case in result.cases.exclude(runs=None)] == [traces[0].otel_id]


def test_retention_takes_a_results_runs_and_leaves_its_verdict(agent, dataset, owner):
    result = post_result(agent, dataset)
    results.expire_runs()
    assert not result.cases.filter(runs=None).exists()

    results.expire_runs(timezone.now() + timedelta(days=31))

    assert (result.cases.filter(runs=None).count(), result.cases.filter(passed=True).count()) == (
        8,
        7,
    )
    assert (
        "is not here"
        in owner.get(f"{result.get_absolute_url()}cases/{result.cases.first().pk}/").text
    )


def test_a_shadow_run_of_a_trace_that_has_since_grown_is_not_kept(ci, agent, traces):
    agent.traces.update(revision=2)
    one = {"trace_id": traces[0].otel_id, "revision": 1, "candidate": run()}
    assert post(ci, "shadow", {"release": "next", "runs": [one]}).json() == {"kept": 0}


def test_every_release_meets_the_same_sample(agent):
    arrive(agent, *(run(f"item {n}") for n in range(50)))

    one, other = (list(shadowing.sample(agent, r, percent=30, hours=1, most=50)) for r in "ab")

    assert one == other
    assert 3 < len(one) < 30
