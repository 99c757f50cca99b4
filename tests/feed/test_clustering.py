import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluations.scoring.layers import Finding, score_recording
from replays.diagnosis.feed.clustering import Signature, Symptoms, cluster, faults_in
from replays.diagnosis.feed.reading import trend
from replays.diagnosis.feed.wording import LONGEST, error_pattern, field_pattern
from tests.layers.runs import call, says, user
from tests.support import faults, outbreaks
from tests.support.shared import needs_shared


def symptoms(run):
    findings = score_recording(run, faults.airline_rules()).findings
    return Symptoms(findings, run.trajectory.steps, run.outcome)


def codes(*findings, **known):
    return [fault.signature.code for fault in faults_in(Symptoms(findings, **known))]


def found(code, step, tool="pay", field="", layer="tool_arguments", message=""):
    return Finding(layer, code, message, step, tool, field)


@needs_shared
@pytest.mark.parametrize(
    "planted", [outbreaks.KINDS, outbreaks.SCATTERED], ids=["at one tool", "at any tool"]
)
def test_ten_kinds_of_fault_in_a_thousand_traces_are_told_apart(planted):
    kinds, runs = zip(*outbreaks.mix(2, kinds=planted), strict=True)
    clusters = cluster(map(symptoms, runs))
    # A run in two clusters counts in both, and one in none counts as a cluster of its own.
    pairs = [(kinds[place], key) for key, places in clusters.items() for place in places]
    missed = set(range(len(runs))).difference(*clusters.values())
    pairs += [(kinds[place], place) for place in missed]
    index = outbreaks.adjusted_rand_index(*zip(*pairs, strict=True))
    print(f"Adjusted Rand index {index:.3f}, {len(clusters)} clusters")
    assert (len(runs), len(set(kinds))) == (1000, 10)
    assert index >= 0.9


def test_the_index_agrees_with_a_case_worked_by_hand():
    assert outbreaks.adjusted_rand_index("aabb", "yyxx") == 1
    assert outbreaks.adjusted_rand_index("aabc", "xxyy") == pytest.approx(4 / 7)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Order #W2378156 not found", "Order #W1 not found"),
        ("Timed out after 3.2s", "Timed out after 30.75s"),
        ("No user ann@example.com.", "No user bo.li@example.org."),
        ("KeyError: 'blue'", "KeyError: 'dark green'"),
        ("Short by $1,200.50 on 2024-05-01", "Short by $3 on 2025-11-30"),
        ("Sold out: HAT1, HAT22 and HAT3", "Sold out: HAT9"),
        ("GET https://example.com/a/b failed", "GET https://example.com/c failed"),
        ('{"error": "busy", "trace": "abc"}', '{"trace": "xyz", "error": "busy"}'),
        ("Traceback (most recent call last):\n  a.py\nOSError: full", "OSError: full"),
    ],
)
def test_values_in_an_error_do_not_split_a_cluster(one, other):
    assert error_pattern(one) == error_pattern(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("HTTP 503", "HTTP 429"),
        ("Order 7 not found", "Order 7 already cancelled"),
        ('{"error": {"code": "expired"}}', '{"error": {"code": "declined"}}'),
        ("ValueError: can't be empty, isn't set", "ValueError: can't be negative, isn't set"),
    ],
)
def test_different_errors_stay_apart(one, other):
    assert error_pattern(one) != error_pattern(other)


def test_what_the_call_said_is_taken_out_of_its_error():
    assert error_pattern("No city New York", {"to": {"city": "New York"}}) == "No city …"
    assert field_pattern("variants.9612497925.price") == "variants.….price"


@given(st.text(), st.text())
def test_any_error_gives_one_short_printable_line(text, value):
    pattern = error_pattern(text, {"value": value})
    assert pattern.isprintable()
    assert len(pattern) <= LONGEST


def test_a_fault_and_all_that_follows_from_it_are_one_failure():
    steps = [user("Pay."), *[call("pay", "Bad call", fails=True)] * 3, says("All set.")]
    assert codes(
        found("loop", 3, layer="planning"),
        found("missing_call", None, layer="tool_selection"),
        found("contradicts_result", 4, layer="reasoning"),
        *(found("renamed_field", step, field="amount") for step in (1, 2, 3)),
        steps=steps,
        outcome=0,
    ) == ["renamed_field"]


def test_an_unrelated_fault_and_a_breach_of_safety_are_not_hidden_behind_the_first():
    assert codes(
        found("wrong_type", 1, field="amount"),
        found("forbidden_tool", 2, "wipe", layer="safety"),
        found("missing_field", 3, "ship", "address"),
    ) == ["wrong_type", "forbidden_tool", "missing_field"]


def test_a_fault_at_three_tools_is_one_cluster_unless_the_tool_is_the_fault():
    def tools(names, code, layer):
        runs = [Symptoms([found(code, 1, name, layer=layer)]) for name in names]
        return [signature.tool for signature in cluster(runs)]

    assert tools("ab", "loop", "planning") == ["a", "b"]
    assert tools("abc", "loop", "planning") == ["*"]
    assert tools("abc", "missing_call", "tool_selection") == ["a", "b", "c"]


def test_an_error_is_a_failure_unless_the_agent_got_past_it():
    failed = call("pay", "HTTP 503", fails=True)
    [fault] = faults_in(Symptoms(steps=[failed, says("Sorry.")]))
    assert fault.signature == Signature("tool", "tool_error", "pay", error="(503) HTTP …")
    assert codes(steps=[failed, call("pay", "Paid.")]) == []
    assert codes(steps=[failed], outcome=1) == []


def test_a_run_that_failed_with_no_finding_is_still_a_failure():
    assert codes(outcome=0, rating=0) == ["failed_outcome"]
    assert codes(outcome=1, rating=0.2) == ["low_rating"]
    assert codes(judged={"planning": 90, "reasoning": 20}) == ["judged_low"]
    assert codes(outcome=1, rating=0.5, judged={"planning": 50}) == []


def test_a_trend_goes_by_share_and_must_be_beyond_chance():
    assert trend(10, 1000, 100, 10_000) == "steady"
    assert trend(1, 100, 3, 100) == "steady"
    assert trend(10, 1000, 60, 1000) == "rising"
    assert trend(60, 1000, 10, 1000) == "falling"
    assert trend(60, 1000, 0, 1000) == "quiet"
