from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from evaluations.evidence.trajectory import Recording
from replays.datasets import coverage, sweeping, tasks
from replays.datasets.promotion import promote
from replays.datasets.strata import error_code, strata_of
from tests.datasets.support import arrive, failure, run


def later():
    return time_machine.travel(timezone.now() + timedelta(hours=1))


def test_the_schedule_takes_failures_and_one_of_each_frequent_conversation(agent):
    common = [run(asked=f"Where is order {number}") for number in range(4)]
    arrive(agent, failure("rug"), run("lamp"), *common)

    tasks.promote_traces()
    assert not agent.dataset_versions.exists(), "the conversations may still be going on"
    with later():
        tasks.promote_traces()
        tasks.promote_traces()

    [version] = agent.dataset_versions.all()
    openings = sorted(version.cases.values_list("opening", flat=True))
    assert [opening[:12] for opening in openings] == ["Where is my ", "Where is ord"]
    assert openings[0].endswith("rug")


def test_a_flood_of_one_fault_does_not_hide_a_rare_one(agent, monkeypatch):
    monkeypatch.setattr(sweeping, "FAILURES", 4)
    looping = run("lamp")
    looping["steps"][1:2] *= 4
    [rare] = arrive(agent, looping)
    arrive(agent, *(failure(asked=f"Where is my kettle {n}") for n in range(10)))

    with later():
        assert sweeping.sweep(agent).cases.filter(key=rare.otel_id).exists()


def test_the_schedule_fills_a_gap_that_keeps_showing(agent):
    arrive(agent, *(run(topic, "get_stock") for topic in ("lamp", "rug", "sofa")), run("desk"))
    with later():
        [case] = sweeping.sweep(agent).cases
    assert ["tool", "get_stock", ""] in case.strata


def test_a_gap_is_what_live_traffic_has_and_the_dataset_lacks(agent):
    plain, refused = arrive(
        agent, run(), run("rug", arguments={"item": ""}, result="HTTP 429", is_error=True)
    )
    promote(agent, [plain])

    tallies = coverage.Survey(coverage.newest(agent.traces.all())).against_dataset(agent)

    assert [(t.stratum.detail, t.traces, t.cases) for t in tallies] == [
        ("item: empty", 1, 0),
        ("429", 1, 0),
        ("", 2, 1),
    ]
    assert tallies[0].example == refused.otel_id


@pytest.mark.parametrize(
    ("result", "code"),
    [
        ('{"error": {"code": "card_declined", "message": "No."}}', "card_declined"),
        ('{"status": 503}', "503"),
        ('{"status": "error", "message": "Seat 14C is taken"}', "seat is taken"),
        ("Request failed with status 429", "429"),
        ("TimeoutError: no answer in 500 ms", "TimeoutError"),
        ("Error: flight HAT030 not available on date 2024-05-13", "flight not available on date"),
        ("Error: user 'ann smith' not found", "user not found"),
        ("Error: you paid 450 too little", "you paid too little"),
        ("", "no message"),
    ],
)
def test_an_errors_code_holds_none_of_its_values(result, code):
    assert error_code(result) == code


def test_edge_cases_are_named_by_field():
    arguments = {"a": None, "b": [{"n": 0}, {"n": -2}], "c": "Zoë", "d": {}, "e": False, "f": 3}
    details = [s.detail for s in strata_of(Recording.from_document(run(arguments=arguments)))]
    assert details == ["", "a: null", "b[].n: zero", "b[].n: negative", "c: not ASCII", "d: empty"]
