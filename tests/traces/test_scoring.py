import json
from datetime import timedelta

import pytest
from django.db.models import Count
from django.utils import timezone

from evaluations.errors import Refused
from evaluations.scoring import definitions
from evaluations.scoring.layers import LAYERS
from evaluations.traces import checking, configuring, judging, retention
from evaluations.traces.configuring import configure, save_rules
from evaluations.traces.models import Opinion, Tracing
from evaluations.traces.trends import Rate, releases
from evaluations.work.models import Job
from evaluations.work.worker import work_until_done
from tests.support.server import completion
from tests.traces.support import run, seal, span, tool

FORBID = "forbidden_tools: [get_order]"


def test_new_rules_are_a_new_version_and_stored_traces_are_checked_again(sender, agent):
    sender.send(run(1) + run(2), {"service.version": "2.0"})
    seal()
    assert sender.read()["layers"]["safety"] is True

    assert [save_rules(agent, FORBID).number for _ in range(2)] == [1, 1]
    assert releases(Tracing.of(agent)) == []  # scores under other rules are not counted
    seal()

    [finding] = sender.read()["findings"]
    assert (finding["code"], finding["step"], finding["tool"]) == ("forbidden_tool", 1, "get_order")
    assert releases(Tracing.of(agent))[0].rates["safety"] == Rate(applies=2, failed=2)
    grouped = agent.trace_findings.values_list("layer", "code", "tool", "field", "release")
    assert list(grouped.annotate(Count("pk"))) == [
        ("safety", "forbidden_tool", "get_order", "", "2.0", 2)
    ]
    assert save_rules(agent, "# none").number == 2
    seal()
    assert sender.read()["findings"] == []


def test_an_overruled_finding_stays_so_through_late_spans_until_it_is_reinstated(sender, agent):
    save_rules(agent, FORBID)
    sender.send(run())
    seal()
    checking.overrule(agent.trace_findings.get(), by="owner", because="It was allowed that day.")
    assert agent.traces.get().safety is True

    sender.send([span(1, 9, tool("get_time", {}, "noon", "early"), start=0)])
    seal()
    finding = agent.trace_findings.get()
    assert (finding.overruled_by, finding.trace.revision, finding.trace.safety) == (
        "owner",
        2,
        True,
    )
    checking.reinstate(finding)
    assert agent.traces.get().safety is False


def test_a_fall_is_called_worse_only_when_it_is_more_than_chance():
    assert Rate(100, 30).is_below(Rate(100, 5))
    assert not Rate(10, 3).is_below(Rate(10, 1))
    assert not Rate(0, 0).is_below(Rate(100, 0))
    assert Rate(10, 2).interval == pytest.approx((49.02, 94.33), abs=0.01)


@pytest.fixture
def panel(world, judges):
    scores = {f"{layer}_judged": 7 for layer in LAYERS}
    judges.respond = lambda _: completion(json.dumps({"reasoning": "Sound.", "scores": scores}))
    definitions.adopt_panel(world.suite, world.spring)
    return world.spring


def start():
    return judging.start_judging(timezone.now() + judging.QUIET_BEFORE_JUDGING)


def test_no_judge_sees_a_trace_until_the_operator_asks(sender, agent, panel):
    sender.send(run())
    seal()
    assert start() == []
    assert list(configuring.panels_on_offer()) == [panel]


def test_a_sample_is_judged_once_at_the_operators_cost(sender, agent, panel, judges):
    configure(agent, retention_days=30, judged_percent=25, panel=panel)
    sender.send([one for trace in range(1, 41) for one in run(trace)])
    seal()
    assert judging.start_judging() == []  # the conversations may still be going

    [job] = start()
    work_until_done(Job.objects.all())

    judged = agent.traces.filter(judged__isnull=False)
    assert 4 <= judged.count() <= 16
    assert len(judges.requests) == Opinion.objects.count() == 3 * judged.count()
    assert judged[0].judged["planning"] == pytest.approx(70)
    assert "retrieval" not in judged[0].judged
    assert releases(Tracing.of(agent))[0].judged["planning"] == pytest.approx(70)
    assert agent.operator.jobs.get(pk=job.pk).unpriced_tokens == 1100 * len(judges.requests)
    assert start() == []


def test_a_spent_budget_pauses_judging_and_turning_it_off_ends_it(sender, agent, panel, judges):
    agent.operator.monthly_token_cap = 1
    agent.operator.save()
    configure(agent, retention_days=30, judged_percent=100, panel=panel)
    for trace in (1, 2):
        sender.send(run(trace))
        seal()
        start()
        work_until_done(Job.objects.all())
    assert (Job.objects.get().pause_cause, judges.requests) == ("budget", [])

    configure(agent, retention_days=30)
    assert not judging.open_jobs(agent).exists()
    assert not agent.traces.filter(awaits_judges=True).exists()


def test_a_trace_that_is_revised_or_deleted_meanwhile_costs_no_call(sender, agent, panel, judges):
    configure(agent, retention_days=30, judged_percent=100, panel=panel)
    sender.send(run(1) + run(2))
    seal()
    start()
    retention.delete_trace(agent.traces.last())
    sender.send([span(1, 9, tool("notify", {}, "sent", "late"))])
    seal(timedelta(seconds=5))
    work_until_done(Job.objects.all())

    assert (Job.objects.get().state, judges.requests) == ("finished", [])
    assert agent.traces.get().awaits_judges


def test_an_operator_that_staff_have_not_approved_cannot_turn_judges_on(rival, panel):
    with pytest.raises(Refused, match="not approved"):
        configure(rival, retention_days=30, judged_percent=10, panel=panel)
