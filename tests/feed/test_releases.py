from dataclasses import replace

from certification.site.demo import loop, story, traces
from evaluations.evidence.trajectory import Harness, Kind, Step, Tool
from evaluations.scoring.models import Suite
from replays.datasets.models import GateResult
from replays.diagnosis.models import ReleaseRecord
from replays.diagnosis.releases.changes import changes_between
from replays.diagnosis.releases.recording import record_new_passes
from tests.layers.runs import recording, user


def gated(agent, verdict, rubric="a", regressed=(), **cases):
    result = agent.gate_results.create(
        release="r", rubric=rubric * 64, verdict=verdict, decision={"regressed": list(regressed)}
    )
    for case, passed in cases.items():
        result.cases.create(case=case, passed=passed)
    record_new_passes()
    return ReleaseRecord.objects.filter(result=result, has_fix=True).first()


def test_a_record_says_what_is_fixed_still_failing_and_newly_broken(agent):
    assert gated(agent, "pass", a=True, b=False, c=True, d=False) is None
    assert gated(agent, "regression", regressed=["safety"], a=False, b=False, d=True) is None
    record = gated(agent, "pass", a=True, b=False, c=False, d=True, e=None)
    assert record.layers == ["safety"]
    assert record.validation["fixed"] == ["a", "d"]
    assert (record.validation["still_failing"], record.validation["newly_broken"]) == (["b"], ["c"])
    assert gated(agent, "pass", a=True, b=False, c=False, d=True) is None


def test_a_pass_under_other_rules_is_no_fix(agent):
    gated(agent, "regression", regressed=["safety"], a=False)
    assert gated(agent, "pass", rubric="b", a=True) is None


def test_changes_to_the_harness_are_put_in_words():
    def run(prompt, model, *tools):
        made = recording(Step(Kind.SYSTEM, prompt), user("Hello."))
        return replace(made, harness=Harness(model, tools=tools))

    before = run("Be kind.\nGuess.", "small", Tool("pay", "Pays."), Tool("wipe"))
    assert changes_between(before, run("Be kind.\nAsk.", "large", Tool("pay", "In cents."))) == [
        "The model was small, and is large.",
        "The description of pay is now: In cents.",
        "The tool wipe was removed.",
        "The prompt gained: Ask.",
        "The prompt lost: Guess.",
    ]
    assert changes_between(before, run("", "")) == []


def test_the_demo_really_goes_round_the_loop_and_only_once(db):
    story.tell([], say=lambda text: None)
    traces.send_traces(Suite.named(story.SUITE))
    for _ in range(2):
        loop.close_the_loop()
    record = ReleaseRecord.objects.get()
    verdicts = GateResult.objects.order_by("pk").values_list("verdict", flat=True)
    assert list(verdicts) == ["regression", "pass"]
    assert record.layers[0] == "tool_arguments"
    assert record.agent.clusters.get(field="query").fixed_in == "1.2"
