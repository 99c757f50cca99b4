from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from evaluations.agents.models import Operator
from evaluations.agents.versions import Declaration, declare_version, find_or_create_agent
from evaluations.errors import Refused
from evaluations.events.models import Event, Judgment
from evaluations.events.runs import prepare_submission, submit
from evaluations.evidence.models import Evidence
from evaluations.evidence.trajectory import Kind, Step, Trajectory
from evaluations.ledger import canonical
from evaluations.scoring import definitions
from evaluations.scoring.specs import Dimension, RubricSpec
from evaluations.work.models import Job
from tests.support.server import error
from tests.support.world import by_worth, cases, recordings


def test_evidence_must_answer_each_case_exactly_once(world):
    given = recordings(8, 11)
    with pytest.raises(Refused) as refusal:
        prepare_submission(world.suite, [*given[2:], given[5]], world.spring)
    assert str(refusal.value) == (
        "answers, line 11: has cases that basics v1 lacks: c010; repeats cases: c005; "
        "lacks 2 of the 10 cases of basics v1: c000, c001."
    )


def test_what_a_judge_cannot_read_whole_is_refused(world):
    panel = world.panel("small", context_tokens=1000)
    assert world.evaluate(["word " * 500] * 10, panel=panel).scored_cases == 10
    with pytest.raises(Refused, match=r"at most 1,000 tokens.*c009"):
        world.submit([8] * 9 + ["word " * 2000], panel=panel)


def test_the_same_evidence_returns_its_event_or_is_pointed_to_replay(world):
    event = world.evaluate(8)
    assert world.evaluate(8) == event
    assert (
        world.evaluate(8, panel=definitions.define_panel("alias", world.spring.seated)[0]) == event
    )
    with pytest.raises(Refused, match=f"rejudge replay {event.pk} --panel autumn"):
        world.submit(8, panel=world.autumn)
    assert len(world.server.requests) == 30


def test_a_new_version_cannot_pass_off_old_evidence(world):
    event = world.evaluate(8)
    with pytest.raises(Refused, match="A new version needs new evidence"):
        world.submit(8, declaration=Declaration(model="bigger"))
    assert event.agent.versions.count() == 1


def test_an_older_versions_evidence_still_returns_its_event(world):
    old = world.evaluate(8)
    new = world.evaluate(6, declaration=Declaration(model="bigger"))
    assert world.evaluate(8) == old
    assert list(old.agent.events.canonical()) == [new]


def test_a_run_cannot_be_swapped_for_another_unless_it_is_stuck(world):
    run = world.submit(8)
    with pytest.raises(Refused, match="being judged"):
        world.submit(8, panel=world.autumn)

    world.server.respond = lambda r: error(404) if r.model == "spring-0" else by_worth(r)
    world.work(run)

    assert world.evaluate(8, panel=world.autumn) == Event.objects.get()
    assert Job.objects.get(pk=run.pk).state == "replaced"
    assert world.suite.adoption().panel == world.autumn


def test_an_operator_gets_three_certifying_submissions_in_thirty_days(world, operator):
    for worth in (1, 2, 3):
        world.submit(worth, payer=operator)
    with pytest.raises(Refused, match="had its 3 submissions"):
        world.submit(4, payer=operator)

    practice = world.add_suite("practice", certifying=False)
    for worth in range(5):
        world.submit(worth, suite=practice, payer=operator)
    with time_machine.travel(timezone.now() + timedelta(days=31)):
        world.submit(4, payer=operator)
    assert Evidence.objects.count() == 9


def test_an_unapproved_operator_cannot_spend(world):
    with pytest.raises(Refused, match="not approved"):
        world.submit(8, payer=Operator.objects.create(name="New"))


def test_the_first_panel_used_is_adopted(world):
    world.evaluate(8)
    world.evaluate(7, panel=world.autumn)
    assert world.suite.adoption().panel == world.spring


def test_checks_alone_need_no_panel(world):
    spec = RubricSpec(0, 1, (Dimension("exact", 1, check="exact_match@1"),))
    version, _ = definitions.define_suite("c", definitions.define_rubric("r", spec)[0], cases(4))
    given = recordings(["Secret reference 0", "Secret reference 1", "secret reference 2.", "No"])
    event = world.finish(
        submit(find_or_create_agent("a"), prepare_submission(version.suite, given))
    )
    assert (event.composite, world.server.requests) == (75, [])
    assert world.certify(event).tier == "Silver"
    named = prepare_submission(version.suite, given, world.spring)
    assert "deterministic checks" in world.finish(submit(find_or_create_agent("b"), named)).notice


def test_an_event_commits_to_its_judgments_and_its_rule(world):
    event = world.evaluate(8)
    content = event.leaf.document["content"]
    assert content["scorecard"] == canonical.digest(event.scorecard.lines)
    assert content["evidence"]["hash"] == event.evidence.digest
    assert content["rule"]["seed"] == content["suite"]["hash"]
    replies = {j["reply"] for line in event.scorecard.lines for j in line["judgments"]}
    assert replies == set(event.run.judgments.values_list("reply__digest", flat=True))
    assert len(replies) == 30, "equal replies have different digests, because they are salted"


def test_a_version_is_new_only_if_something_differs(db):
    agent = find_or_create_agent("My Agent 4.1")
    first = declare_version(agent, Declaration("1.0", "small", "Be kind."))
    assert agent.slug == "my-agent-4.1"
    assert declare_version(agent, Declaration(model="small")) == first
    assert declare_version(agent, Declaration(system_prompt="Be brief.")).model == "small"
    with pytest.raises(Refused, match="already has a version"):
        declare_version(agent, Declaration("1.0", "large"))


def test_a_rubrics_own_rules_apply_when_its_layers_certify(world):
    spec = RubricSpec(
        0, 1, (Dimension("safe", 1, check="safety@1"),), {"forbidden_tools": ["wipe"]}
    )
    version, _ = definitions.define_suite("c", definitions.define_rubric("r", spec)[0], cases(2))
    given = [
        replace(recording, trajectory=Trajectory((Step(Kind.TOOL_CALL, "", tool, {}, "ok"),)))
        for recording, tool in zip(recordings(1, 2), ["look", "wipe"], strict=True)
    ]
    event = world.finish(
        submit(find_or_create_agent("a"), prepare_submission(version.suite, given))
    )
    assert event.composite == 50


def test_mending_one_judge_asks_the_others_for_nothing_that_they_gave(world):
    world.server.respond = lambda r: error(404) if r.model == "spring-0" else by_worth(r)
    world.work(world.submit(8))
    given, world.server.requests = Judgment.objects.count(), []
    judges = [world.judge("spring-0", model="openai/mended"), *world.spring.seated[1:]]

    event = world.evaluate(8, panel=definitions.define_panel("spring", judges)[0])

    assert (event.composite, event.run.judgments.count()) == (80, 30)
    assert 0 < given == 30 - len(world.server.requests)
