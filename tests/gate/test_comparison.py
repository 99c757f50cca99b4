from dataclasses import replace
from itertools import permutations

import pytest

from evaluations.errors import Refused
from evaluations.scoring.layers import DEFAULT_RULES, Finding, Result, ScoredRun
from replays.agents.gate import Settings, compare
from replays.agents.gate.sides import Scorers, score_sides
from tests.layers.runs import call, recording, says, user
from tests.support import faults
from tests.support.shared import needs_shared

LOOP = Result(0, (Finding("planning", "loop", "Again.", 3, "get"),))
RESULTS = {"+": Result(1), "-": Result(0), " ": Result(None), "L": LOOP}


def side(**marks):
    """A run for each column of marks: + passes, - fails, L loops and a space does not apply."""
    columns = enumerate(zip(*marks.values(), strict=True))
    return [
        ScoredRun(str(case), "v1", {n: RESULTS[m] for n, m in zip(marks, column, strict=True)})
        for case, column in columns
    ]


def gate(baseline, candidate, rules=DEFAULT_RULES):
    return compare(*score_sides(baseline, candidate, Scorers(rules)))


def test_a_gain_in_one_dimension_does_not_pay_for_a_loss_in_another():
    before, after = side(outcome="-" * 8, planning="+" * 8), side(outcome="+" * 8, planning="L" * 8)
    decision = compare(before, after)
    assert (decision.verdict, decision.regressed) == ("regression", ["planning"])
    assert decision.dimensions[1].cases[0].findings == LOOP.findings


def test_a_layer_that_does_not_apply_stays_out_even_with_a_floor():
    runs = side(outcome="+" * 6, retrieval=" " * 6)
    decision = compare(runs, runs, Settings(floors={"retrieval": 90}))
    assert (decision.verdict, decision.dimensions[1].verdict) == ("pass", "not_applicable")


def test_a_new_fault_counts_where_the_baseline_gave_nothing_to_check():
    assert compare(side(planning=" " * 8), side(planning="L" * 8)).regressed == ["planning"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("+++++", "+++++"),
        ("+++++", "-----"),
        ("      ", "      "),
        ("++++++++", "++++++"),
        ("++++++++", "+++++++ "),
        ("++++++", "----++"),
    ],
    ids=["five", "five lost", "nothing applies", "cases lost", "outcome lost", "most of few lost"],
)
def test_too_little_evidence_is_inconclusive(before, after):
    assert compare(side(outcome=before), side(outcome=after)).verdict == "inconclusive"


def test_a_case_that_could_not_be_played_back_is_inconclusive_and_hides_no_regression():
    good, bad = side(outcome="+" * 9), side(outcome="-" * 9)
    stuck = replace(good[0], unplayable="It diverged at step 2.")
    assert compare(good, [stuck, *good[1:]]).verdict == "inconclusive"
    assert compare(good, [stuck, *bad[1:]]).verdict == "regression"


def test_a_floor_blocks_even_an_agent_that_is_no_worse():
    runs = side(outcome="+++++++---")
    assert compare(runs, runs, Settings(floors={"outcome": 70})).verdict == "pass"
    (outcome,) = compare(runs, runs, Settings(floors={"outcome": 71})).dimensions
    assert (outcome.verdict, [blame.case for blame in outcome.cases]) == ("regression", list("789"))


def test_a_pinned_case_must_be_there_and_pass_in_every_trial():
    good, once = side(outcome="+" * 6, planning="+" * 6), side(outcome="+" * 6, planning="L+++++")
    assert compare(good, good + once).verdict == "pass"
    assert compare(good, good + once, Settings(pinned={"0": ()})).regressed == ["planning"]
    assert compare(good, once, Settings(pinned={"0": ("outcome",)})).verdict == "pass"
    assert compare(good, good, Settings(pinned={"99": ()})).verdict == "inconclusive"


def test_repeated_trials_of_one_case_are_not_many_cases():
    decision = compare(side(outcome="+" * 10) * 20, side(outcome="-" + "+" * 9) * 20)
    assert (decision.verdict, decision.dimensions[0].p_value) == ("pass", 0.5)


def test_other_rubric_versions_and_unknown_dimensions_are_refused():
    runs = side(outcome="+" * 6)
    with pytest.raises(Refused, match="different rubric versions"):
        compare(runs, [replace(run, rubric="v2") for run in runs])
    with pytest.raises(Refused, match='no dimension "outcom"'):
        compare(runs, runs, Settings(floors={"outcom": 50}))


def test_a_field_renamed_in_every_result_is_drift_from_the_baseline():
    def runs(result):
        steps = [user("Price?"), call("get_price", result, item="pen"), says("Five.")]
        return [recording(*steps, case=str(case)) for case in range(8)]

    decision = gate(runs({"price": 5}), runs({"unit_price": 5}))
    assert decision.regressed == ["tool_arguments"]
    assert decision.dimensions[3].cases[0].findings[0].fault[1:] == (
        "result_drift",
        "get_price",
        "price",
    )


@needs_shared
def test_an_unchanged_agent_passes():
    trials = [score_sides(faults.real_runs(path), [], Scorers())[0] for path in faults.TRIALS]
    verdicts = [compare(*pair).verdict for pair in permutations(trials, 2)]
    assert len(verdicts) == 12
    assert verdicts.count("pass") >= 11


@needs_shared
def test_the_base_model_loses_on_outcome_and_its_fine_tune_on_loops():
    base, tuned = (
        faults.real_runs(faults.TAU2 / f"telecom.{name}.json.gz")
        for name in ("gpt-4.1", "gpt-4.1-sft")
    )
    assert "outcome" in gate(tuned, base).regressed
    decision = gate(base, tuned)
    outcome, planning, *_ = decision.dimensions
    assert (outcome.verdict, decision.regressed) == ("pass", ["planning"])
    assert sum(any(f.code == "loop" for f in blame.findings) for blame in planning.cases) >= 5


@needs_shared
@pytest.mark.parametrize("corrupt", [faults.a_day_later, faults.american])
@pytest.mark.parametrize("has_schemas", [True, False])
def test_corrupt_dates_are_blocked_on_arguments_alone(corrupt, has_schemas):
    pairs = [(run, faults.with_corrupt_dates(run, corrupt)) for run in faults.real_runs()[:50]]
    clean, corrupted = zip(*[pair for pair in pairs if pair[0] != pair[1]][:17], strict=True)
    decision = gate(clean, corrupted, faults.airline_rules() if has_schemas else DEFAULT_RULES)
    _, _, selection, arguments, *_ = decision.dimensions
    assert (decision.paired_cases, decision.regressed) == (17, ["tool_arguments"])
    assert selection.verdict == "pass"
    named = {(f.tool, f.field) for blame in arguments.cases for f in blame.findings}
    assert {("search_direct_flight", "date"), ("book_reservation", "flights[].date")} <= named
