from datetime import timedelta

from django.utils import timezone

from evaluations.traces import checking, feedback, retention
from evaluations.traces.configuring import save_rules
from replays.datasets import sweeping
from replays.datasets.models import Dataset
from replays.diagnosis.feed import reading
from replays.diagnosis.feed.promoting import promote_representatives
from replays.diagnosis.feed.resolving import resolve
from replays.diagnosis.feed.sorting import sort_traces
from tests.feed.support import RENAMED, send
from tests.traces.support import seal


def counts(agent):
    sort_traces(agent)
    return {e.cluster.title: e.count for e in reading.entries(agent, reading.ranked(agent))}


def in_an_hour():
    return timezone.now() + timedelta(hours=1)


def test_a_cluster_has_its_count_trend_first_release_and_representative(agent):
    send(agent, 30, release="1.0", days_ago=9)
    send(agent, release="1.2", days_ago=1, **RENAMED)
    send(agent, release="1.1", days_ago=8, **RENAMED)
    latest = send(agent, 9, release="1.2", **RENAMED)
    for number in (17, 4242):
        send(agent, error=f"Order {number} is locked")

    renamed, locked = reading.entries(agent, reading.ranked(agent))
    assert (renamed.cluster.title, renamed.count) == ("Renamed field: get_order.order", 11)
    assert (renamed.cluster.first_release, renamed.cluster.representative) == ("1.1", latest)
    assert (renamed.daily, renamed.trend) == ([0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 9], "rising")
    assert (locked.cluster.error, locked.count, locked.trend) == ("Order … is locked", 2, "new")


def test_one_error_at_many_tools_is_one_cluster_with_their_history(agent):
    send(agent, release="1.1", days_ago=3, error="get_order timed out")
    send(agent, 2, name="get_user", error="get_user timed out")
    send(agent, name="get_user", error="No such user")
    assert agent.clusters.count() == 3
    send(agent, name="get_stock", error="get_stock timed out")
    send(agent, name="get_price", error="get_price timed out")

    wide, other = reading.entries(agent, reading.ranked(agent))
    assert (wide.cluster.title, wide.count) == ("Error, at several tools", 5)
    assert wide.tools == ["get_user", "get_order", "get_price", "get_stock"]
    assert wide.cluster.first_release == "1.1"
    assert wide.cluster.representative
    assert (other.cluster.error, other.tools) == ("No such user", ["get_user"])

    resolve(wide.cluster)
    send(agent, name="get_coupon", error="get_coupon timed out")
    assert [cluster.state for cluster in reading.ranked(agent)] == ["recurred", "open"]


def test_the_feed_follows_feedback_overruling_and_new_rules(agent):
    sound, faulty = send(agent), send(agent, **RENAMED)
    feedback.attach(agent, sound.otel_id, rating=0)
    assert counts(agent) == {
        "Renamed field: get_order.order": 1,
        "Rated badly, with no finding": 1,
    }
    feedback.attach(agent, sound.otel_id, rating=1)
    checking.overrule(finding := faulty.findings.get(), by="Ann", because="It takes both.")
    assert counts(agent) == {}
    checking.reinstate(finding)
    assert counts(agent) == {"Renamed field: get_order.order": 1}
    save_rules(agent, "forbidden_tools: [get_order]")
    seal()
    assert counts(agent) == {"Forbidden tool: get_order": 2}


def test_only_what_has_changed_is_sorted_again(agent, django_assert_max_num_queries):
    trace = send(agent, 5, **RENAMED)
    with django_assert_max_num_queries(5):
        assert sort_traces(agent) == 0
    feedback.attach(agent, trace.otel_id, outcome=0)
    assert sort_traces(agent) == 1


def test_a_fault_recurs_in_the_fixed_release_and_not_in_one_that_lacks_the_fix(agent):
    send(agent, release="1.0", **RENAMED)
    resolve(agent.clusters.get(), fixed_in="1.1")
    send(agent, release="1.0", **RENAMED)
    send(agent, release="0.9", days_ago=2, **RENAMED)
    assert agent.clusters.get().state == "resolved"
    send(agent, release="1.2", **RENAMED)
    assert agent.clusters.values_list("state", "recurred_in").get() == ("recurred", "1.2")


def test_a_fault_that_took_no_release_to_fix_recurs_in_any(agent):
    send(agent, 3, **RENAMED)
    send(agent, error="HTTP 503")
    resolve(agent.clusters.get(layer="tool"))
    send(agent, error="HTTP 503")
    assert [cluster.state for cluster in reading.ranked(agent)] == ["recurred", "open"]


def test_retention_leaves_none_of_a_traces_words_and_a_resolved_fault_is_still_known(agent):
    send(agent, **RENAMED)
    send(agent, error="Ann Private is locked out")
    resolve(agent.clusters.get(layer="tool"))
    retention.expire(timezone.now() + timedelta(days=31))
    assert counts(agent) == {"Error: get_order": 0}
    assert agent.clusters.values_list("error", "representative").get() == ("", None)
    send(agent, error="Ann Private is locked out")
    assert agent.clusters.get().state == "recurred"


def test_a_deleted_representative_is_replaced(agent):
    first, second = send(agent, **RENAMED), send(agent, **RENAMED)
    retention.delete_trace(second)
    sort_traces(agent)
    assert agent.clusters.get().representative == first


def test_each_cluster_is_promoted_once_whichever_schedule_gets_there_first(agent):
    send(agent, **RENAMED)
    sweeping.sweep(agent, in_an_hour())
    send(agent, question="Quite another thing about A17", **RENAMED)
    outage = send(agent, error="HTTP 503")

    assert promote_representatives(agent) is None  # its conversation may still be going
    assert promote_representatives(agent, in_an_hour()).case_count == 2
    assert agent.clusters.get(layer="tool").case == outage.otel_id
    send(agent, question="Yet another question on A17", error="HTTP 503")
    assert promote_representatives(agent, in_an_hour()) is None


def test_nothing_is_promoted_where_the_schedule_is_off(agent):
    Dataset.objects.create(agent=agent, is_scheduled=False)
    send(agent, **RENAMED)
    assert promote_representatives(agent, in_an_hour()) is None
