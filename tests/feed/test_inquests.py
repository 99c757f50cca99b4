import json
from datetime import timedelta

import pytest
from django.utils import timezone

from evaluations.errors import Refused
from evaluations.scoring import definitions
from evaluations.traces import retention
from evaluations.work.models import Job
from replays.diagnosis.causes import briefs
from replays.diagnosis.context import diagnose_trace
from replays.diagnosis.inquests import Allowance, ask_judge
from replays.diagnosis.models import Inquest
from tests.feed.support import RENAMED, send
from tests.support.console import bearer, work
from tests.support.server import completion


def claim(quote):
    fix = {"fix_kind": "tool_description", "fix": "Say that it is called order."}
    where = {"step": 1, "quote": quote, "layer": "tool_arguments", "component": "harness"}
    return where | fix | {"summary": f"The description misleads: {quote}"}


def examiner(request):
    causes = [claim("It has shipped."), claim("Words that nobody said")]
    is_survey = request.body["messages"][0]["content"] == briefs.SURVEY
    return completion(json.dumps({"causes": causes * is_survey, "verdicts": [], "order": [2]}))


@pytest.fixture
def judge(world, judges):
    definitions.adopt_panel(world.suite, world.spring)
    judges.respond = examiner
    return world.spring.seated[0]


def test_a_trace_is_compared_with_its_passing_runs_and_the_release_before(agent):
    same = send(agent, release="1.0", days_ago=3)
    other = send(agent, release="1.0", days_ago=2, question="And what of A17?")
    send(agent, release="1.1", days_ago=1, **RENAMED)
    diagnosed = diagnose_trace(send(agent, release="1.1", **RENAMED))
    assert (diagnosed.passing, diagnosed.earlier) == ([same], other)
    assert (diagnosed.causes[0].step, diagnosed.causes[0].tool) == (1, "get_order")


def test_a_judge_is_asked_once_at_the_operators_cost_and_its_quotes_are_checked(
    agent, judge, judges, member
):
    trace = send(agent, **RENAMED)
    page = f"/console/agents/desk/errors/diagnosis/{trace.otel_id}/"
    for _ in range(2):
        assert "is reading" in member.post(page, {"judge": judge.pk}, follow=True).text
    work()
    member.post(page, {"judge": judge.pk})

    job, shown = Job.objects.get(), member.get(page).text
    assert (job.state, job.payer) == ("finished", agent.operator)
    assert job.unpriced_tokens == 1100 * len(judges.requests) > 0
    assert job.unpriced_tokens <= Allowance.for_run(trace.recording).most(judge).unpriced_tokens
    assert "The description misleads: It has shipped." in shown
    assert "nobody said" not in shown

    retention.expire(timezone.now() + timedelta(days=31))
    assert not Inquest.objects.exists()


def test_a_spent_budget_pauses_the_job_before_any_call(agent, judge, judges):
    agent.operator.monthly_token_cap = 100
    agent.operator.save()
    ask_judge(send(agent, **RENAMED), judge)
    work()
    assert (Job.objects.get().pause_cause, judges.requests) == ("budget", [])


def test_a_judge_that_makes_no_sense_leaves_the_checks_causes(agent, judge, judges):
    judges.respond = lambda request: completion("No idea.")
    client, path = bearer(agent.operator), "/api/v1/operator/agents/desk/diagnoses/"
    path += send(agent, **RENAMED).otel_id
    assert client.post(path, {"judge": "nobody"}, "application/json").status_code == 400
    assert client.post(path, {"judge": judge.name}, "application/json").status_code == 202
    work()
    answer = client.get(path).json()
    assert "could not be read" in answer["inquest"]["review"]["trouble"]
    assert answer["causes"][0]["tool"] == "get_order"


def test_a_trace_that_is_deleted_meanwhile_goes_to_no_judge(agent, judge, judges):
    ask_judge(trace := send(agent, **RENAMED), judge)
    retention.delete_trace(trace)
    work()
    assert (Job.objects.get().state, judges.requests) == ("finished", [])


def test_only_an_approved_operator_asks_and_only_a_judge_on_offer(agent, judge, world):
    trace = send(agent, **RENAMED)
    with pytest.raises(Refused, match="no panel"):
        ask_judge(trace, world.autumn.seated[0])
    with pytest.raises(Refused, match="did not fail"):
        ask_judge(send(agent), judge)
    trace.agent.operator.approved_at = None
    with pytest.raises(Refused, match="not approved"):
        ask_judge(trace, judge)
