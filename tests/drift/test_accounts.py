import pytest
from django.template.loader import render_to_string
from rest_framework import serializers

from certification.drift.serializers import DriftField
from certification.oracle.scores import Score
from evaluations.events.models import Event
from evaluations.scoring import definitions
from replays.drift.accounts import account_for
from tests.support.server import verdict


class Row(serializers.Serializer):
    drift = DriftField(source="*")


class ScoreRow(serializers.Serializer):
    drift = DriftField(source="event")


def words(event):
    return render_to_string("drift/parts/score.html", {"event": event})


def replay_others(world, count=5):
    return [world.replay(world.evaluate(4 + n, agent=f"other-{n}")) for n in range(count)]


def test_a_score_not_yet_replayed_says_what_the_adopted_panel_would_give(world):
    event = world.evaluate(8)
    assert words(event).strip() == ""
    definitions.adopt_panel(world.suite, world.autumn)
    assert "too little data" in words(event)

    for n in range(5):
        world.replay(world.evaluate(4 + n, agent=f"other-{n}"))
        assert (account_for(event).forecast.expected is None) == (n < 4)
    assert "would likely give 70.00" in words(event)
    assert ScoreRow(Score(event)).data["drift"]["forecast"]["drift"]["value"] == pytest.approx(-10)
    assert ScoreRow(Score(event, as_of=event.recorded_at)).data["drift"] is None

    world.replay(event)
    assert account_for(event).forecast is None


def test_a_replay_is_other_agents_drift_plus_a_remainder_that_is_no_regression(world):
    replay_others(world)
    replay = world.replay(world.evaluate(0.5))  # no judge goes below zero
    account = account_for(replay)
    assert (account.replay.agents, account.change) == (5, None)
    assert "regress" not in words(replay)
    assert account.replay.drift.value + account.remainder == pytest.approx(replay.delta)


def test_new_evidence_is_split_by_estimate_until_a_control_replay_makes_it_exact(world):
    old = world.evaluate(9)
    definitions.adopt_panel(world.suite, world.autumn)
    new = world.evaluate(7, panel=world.autumn)
    assert account_for(new).change.split is None
    assert "cannot tell" in words(new)

    replay_others(world)
    split = account_for(new).change.split
    assert (split.is_exact, split.verdict) == (False, "regressed")
    assert (split.judge_effect, split.agent_effect.value) == pytest.approx((-10, -20))

    control = world.replay(old, standing="control")
    change = Row(new).data["drift"]["change"]
    assert (change["control"], change["total"]) == (str(control.pk), -30)
    assert change["split"]["exact"]
    assert (change["split"]["judge_effect"], change["split"]["agent_effect"]["value"]) == (-10, -20)


def test_a_change_within_the_noise_between_cases_is_not_called_a_regression(world):
    world.evaluate([9, 5] * 5)
    new = world.evaluate([5, 8.5] * 5)
    assert "cannot tell whether the agent changed" in words(new)
    assert "under the same judges" in words(new)


def test_an_agent_counts_once_with_its_newest_evidence(world):
    old, new = world.evaluate(5, agent="twice"), world.evaluate(7, agent="twice")
    for event in (new, old, new):
        world.replay(event)
    bystander = world.evaluate(8)
    definitions.adopt_panel(world.suite, world.autumn)
    assert account_for(bystander).forecast.agents == 1


def test_a_list_costs_no_query_per_row(world, django_assert_max_num_queries):
    replay_others(world)
    world.evaluate(8)
    definitions.adopt_panel(world.suite, world.autumn)
    events = list(Event.objects.with_lineage())
    with django_assert_max_num_queries(5):
        rows = Row(events, many=True).data
    assert sum(bool(row["drift"]["text"]) for row in rows) == 6


def test_new_evidence_is_compared_at_its_first_conclusive_verdict(world):
    world.evaluate(8)
    inconclusive = world.evaluate(["unreadable"] * 10)
    world.server.respond = lambda _: verdict(6)
    first, second = (world.replay(inconclusive, world.spring) for _ in range(2))
    assert (account_for(first).change.total, account_for(second).change) == (-20, None)
