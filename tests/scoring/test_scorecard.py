from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng

from evaluations.scoring.arithmetic import exact, shown, trimmed_mean
from evaluations.scoring.scorecard import Rule, reach_verdict
from evaluations.scoring.specs import Dimension, PanelSpec, RubricSpec

RUBRIC = RubricSpec(0, 10, (Dimension("quality", 1),))
FIVE = PanelSpec(tuple("abcde"), 0.2, 3)
SCORES = st.integers(0, 100).map(lambda tenths: tenths / 10)


def line(*scores, silent=False, checks=None):
    judgments = [{"status": "ok", "scores": {"quality": score}} for score in scores]
    judgments.append({"status": "refused", "scores": {}})
    return {"case": "c", "silent": silent, "checks": checks or {}, "judgments": judgments}


def verdict(lines, rubric=RUBRIC, seed="seed"):
    return reach_verdict(lines, rubric, FIVE, Rule(seed, 90, resamples=200))


@pytest.mark.parametrize(
    ("scores", "seats", "expected"),
    [
        ([0, 6, 7, 8, 10], 5, 7),
        ([0, 6, 7, 10], 5, Fraction(13, 2)),
        ([0, 6, 10], 5, 6),
        ([0, 6, 9], 3, 5),
        ([0, 10], 5, 5),
        ([0, 0, 5, 6, 10, 10], 10, Fraction(11, 2)),
    ],
)
def test_the_trim_follows_the_panels_size(scores, seats, expected):
    assert trimmed_mean(scores, seats, 0.2) == expected


@given(st.lists(SCORES, min_size=2, max_size=4), SCORES)
def test_one_wild_judge_of_five_cannot_pull_a_case_past_the_others(others, wild):
    assert exact(min(others)) <= trimmed_mean([*others, wild], 5, 0.2) <= exact(max(others))


def test_a_judges_failure_is_not_a_zero_and_an_agents_silence_is():
    result = verdict([line(8, 8, 8)] * 8 + [line(9, 9), line(silent=True)])
    assert (result.scored_cases, result.status) == (9, "conclusive")
    assert result.composite == pytest.approx(640 / 9)
    assert result.assured_composite == 64


def test_under_the_coverage_threshold_it_is_inconclusive():
    assert verdict([line(8, 8, 8)] * 89 + [line()] * 11).status == "inconclusive"
    assert verdict([line()]).composite is None


@given(st.lists(st.lists(SCORES, min_size=3, max_size=5), min_size=2, max_size=12))
def test_making_an_answer_unreadable_never_raises_what_a_tier_rests_on(cases):
    lines = [line(*scores) for scores in cases]
    whole, hidden = verdict(lines), verdict([line(), *lines[1:]])
    assert hidden.assured_composite <= whole.assured_composite == whole.composite


def test_a_score_on_a_threshold_is_exactly_on_it():
    rubric = RubricSpec(1, 5, (Dimension("quality", 0.1),))
    assert verdict([line(4.4, 4.4, 4.4)] * 7, rubric).composite == 85


def test_a_dimension_is_the_mean_of_the_cases_that_it_applies_to():
    dimensions = (
        Dimension("quality", 3),
        Dimension("a", 1, check="x"),
        Dimension("b", 9, check="x"),
    )
    result = verdict(
        [line(8, 8, 8, checks={"a": 0.4}), line(6, 6, 6)], RubricSpec(0, 10, dimensions)
    )
    assert result.dimensions == {"quality": 70, "a": 40}
    assert result.composite == 62.5


def test_the_interval_is_seeded_and_as_wide_as_theory_says():
    scores = default_rng(1).uniform(0, 10, 400).round(1)
    lines = [line(s, s, s) for s in scores.tolist()]
    low, high = verdict(lines).interval
    assert verdict(lines).interval == (low, high) != verdict(lines, seed="other").interval
    assert low < scores.mean() * 10 < high
    assert high - low == pytest.approx(2 * 1.96 * scores.std() * 10 / 20, rel=0.15)


@given(st.floats(0, 100))
def test_a_shown_score_is_close_and_never_crosses_a_whole_number(score):
    assert int(float(shown(score))) == int(score)
    assert abs(float(shown(score)) - score) <= 0.01
