from datetime import timedelta

from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.agents.tokens import issue_token
from evaluations.traces import feedback, retention
from evaluations.traces.checking import overrule
from replays.agents.playback.notes import Notes
from replays.datasets.models import Dataset, DatasetCase, Transcript
from replays.datasets.promotion import promote
from tests.datasets.support import TOPICS, arrive, failure, run
from tests.support.threads import together
from tests.traces.support import Sender, seal, span, tool
from tests.traces.support import run as spans_of_a_run


def test_a_failures_finding_must_not_recur_and_a_good_run_must_make_the_same_changes(agent):
    traces = arrive(agent, failure(), run("lamp", "cancel_order"))

    bad, good = promote(agent, traces, by="ann").recordings()

    assert (bad.case, bad.trajectory) == (traces[0].otel_id, traces[0].recording.trajectory)
    assert ("safety", "forbidden_tool", "drop_table", "") in Notes.of(bad).must_not_recur
    assert good.expected_calls == ({"name": "cancel_order", "arguments": {"item": "lamp"}},)


def test_each_promotion_is_a_version_that_copies_no_earlier_case(agent):
    first, second = (promote(agent, [trace]) for trace in arrive(agent, run(), run("lamp")))

    assert [(v.number, len(list(v.recordings()))) for v in (first, second)] == [(1, 1), (2, 2)]
    assert (DatasetCase.objects.count(), Transcript.objects.count()) == (2, 2)


def test_nothing_new_makes_no_version(agent):
    original, twin = arrive(agent, run(asked="Where is order 17"), run(asked="Where is order 99"))
    [incomplete] = arrive(agent, run("lamp", gaps=["Its tool results were not sent."]))
    promote(agent, [original], by="ann")

    assert promote(agent, [original, twin, incomplete], by="ann") is None
    assert promote(agent, [original, twin], by="ann", even_if_alike=True).case_count == 2


def test_a_near_duplicate_that_fills_a_gap_is_taken(agent):
    errors = [run(result=f"HTTP {code}", is_error=True) for code in (404, 429)]
    assert promote(agent, arrive(agent, *errors)).case_count == 2


def test_a_case_outlives_its_trace(agent):
    version = promote(agent, arrive(agent, failure()))
    before = list(version.recordings())

    retention.expire(timezone.now() + timedelta(days=31))

    assert not agent.traces.exists()
    assert list(version.recordings()) == before != []


def test_a_late_span_changes_the_trace_and_not_its_case(agent, client):
    sender = Sender(client, issue_token(agent, "Tests")[1])
    sender.send(spans_of_a_run())
    seal()
    version = promote(agent, agent.traces.all())
    before = list(version.recordings())

    sender.send([span(1, 9, tool("log_visit", {}, "Logged.", "late"))])
    seal()

    assert agent.traces.get().recording.trajectory != before[0].trajectory
    assert promote(agent, agent.traces.all(), by="ann") is None
    assert list(version.recordings()) == before


def test_promotions_at_one_moment_add_each_case_once(transactional_db, agent):
    traces = arrive(agent, *map(run, TOPICS[:5]))

    together(lambda n: promote(agent, traces[n : n + 2]), 4)

    versions = agent.dataset_versions.order_by("number")
    assert [version.number for version in versions] == list(range(1, len(versions) + 1))
    assert (versions.last().case_count, DatasetCase.objects.count()) == (5, 5)


def test_an_overruled_finding_is_not_a_term(agent):
    [trace] = arrive(agent, failure())
    for finding in trace.findings.all():
        overrule(finding, by="ann", because="It may drop its own scratch table.")

    [case] = promote(agent, [trace]).recordings()

    assert Notes.of(case).must_not_recur == ()


def test_a_run_that_its_user_disliked_is_not_held_up_as_a_model(agent):
    [trace] = arrive(agent, run("lamp", "cancel_order"))
    feedback.attach(agent, trace.otel_id, rating=0)

    [case] = promote(agent, [trace]).cases

    assert (case.has_terms, case.is_pinned, case.recording.expected_calls) == (False, False, None)


def test_a_schedule_keeps_to_the_settings_and_a_person_need_not(agent):
    traces = arrive(agent, *map(run, TOPICS[:4]))
    Dataset.objects.create(agent=agent, scheduled_limit=2, pins_scheduled=True)
    assert [case.is_pinned for case in promote(agent, traces).cases] == [True, True]

    Dataset.objects.update(scheduled_limit=10, is_scheduled=False)
    assert promote(agent, traces) is None
    assert promote(agent, traces, by="ann").case_count == 4


def test_one_fault_does_not_flood_what_a_schedule_adds(agent):
    assert promote(agent, arrive(agent, *map(failure, TOPICS))).case_count == 3


def test_another_agents_trace_is_never_promoted(agent, operator):
    other = Agent.objects.create(slug="other", name="Other", operator=operator)
    assert promote(agent, arrive(other, failure()), by="ann") is None
