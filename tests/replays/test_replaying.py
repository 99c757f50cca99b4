import pytest

from evaluations.agents.versions import Declaration, declare_version
from evaluations.errors import Refused
from evaluations.ledger.models import Blob
from evaluations.scoring import definitions
from replays.judges.disclosure import disclose
from replays.judges.requests import request_replay
from tests.support.server import free_port, verdict


def test_a_replay_calls_the_same_judges_afresh(world):
    original = world.evaluate(8)
    world.server.respond = lambda request: verdict(6, model="quietly-updated")
    replay = world.replay(original, world.spring)
    assert (replay.kind, replay.delta) == ("replay", -20)
    assert {(c.what, c.after) for c in disclose(replay).panel_changes} == {
        ("served_model", "quietly-updated")
    }


def test_a_replay_of_a_replay_points_to_the_original(world):
    original = world.evaluate(8)
    assert world.replay(world.replay(original), world.spring).replay_of == original


def test_the_disclosure_names_each_difference_between_the_panels(world):
    original = world.evaluate(8)
    world.judge("spring-2", retires_on="2020-01-01")
    judges = [
        world.judge("spring-0", model="openai/newer"),
        world.judge("spring-1", prompt="Be harsh.", temperature=1),
        world.judge("stand-in"),
    ]
    replay = world.replay(original, definitions.define_panel("new", judges, trim=0.4)[0])
    changes = disclose(replay).panel_changes
    assert [(change.what, change.judge) for change in changes] == [
        ("model", "spring-0"),
        ("served_model", "spring-0"),
        ("prompt", "spring-1"),
        ("sampling", "spring-1"),
        ("retired", "spring-2"),
        ("added", "stand-in"),
        ("trim", ""),
    ]
    assert "was retired, and stand-in is its substitute" in str(changes[4])


def test_asking_again_joins_the_replay_under_way(world):
    original = world.evaluate(8)
    first, second = (request_replay(original, "judge_update", panel=world.autumn) for _ in "12")
    assert first == second


def test_a_requested_replay_is_allowed_once_per_panel(world, operator):
    original = world.evaluate(8)
    world.replay(original, world.spring, "operator_request", payer=operator)
    with pytest.raises(Refused, match="has had its replay"):
        request_replay(original, "operator_request", payer=operator)


def test_a_changed_suite_is_another_evaluation(world):
    original = world.evaluate(8)
    world.add_suite("basics", 11)
    with pytest.raises(Refused, match="Evaluate the agent on basics v2"):
        world.replay(original)


def test_a_changed_agent_needs_new_evidence_but_cannot_hide_behind_that(world):
    plain, certified = world.evaluate(8, agent="plain"), world.evaluate(8, agent="certified")
    world.certify(certified)
    for event in (plain, certified):
        declare_version(event.agent, Declaration(system_prompt="Changed."))

    with pytest.raises(Refused, match="Submit new evidence"):
        world.replay(plain)
    assert world.replay(plain, reason="integrity").composite == 70
    assert world.replay(certified).composite == 70


def test_erased_evidence_cannot_be_replayed(world):
    original = world.evaluate(8)
    Blob.objects.filter(pk=original.evidence.transcripts.first().content_id).update(body=None)
    with pytest.raises(Refused, match="erased"):
        world.replay(original)


def test_a_stuck_replay_gives_way_to_one_under_the_mended_panel(world):
    original = world.evaluate(8)
    down = world.panel("autumn", api_base=f"http://127.0.0.1:{free_port()}/v1")
    stuck = request_replay(original, "judge_update", panel=down)
    assert world.work(stuck).state == "paused"
    world.replay(original, world.panel("autumn"))
    assert world.work(stuck).state == "replaced", "or it could end later, and become the score"


def test_a_stuck_replay_is_mended_by_seating_the_same_judges_under_new_names(world):
    original = world.evaluate(8)
    keyless = world.panel("autumn", api_key_env="NO_SUCH_KEY")
    assert world.work(request_replay(original, "judge_update", panel=keyless)).state == "paused"
    judges = [world.judge(f"renamed-{n}", model=f"openai/autumn-{n}") for n in range(3)]
    assert world.replay(original, definitions.define_panel("autumn", judges)[0]).composite == 70
