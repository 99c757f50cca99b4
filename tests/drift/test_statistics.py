import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaluations.events.recording import encode_scorecard
from evaluations.ledger import canonical
from evaluations.scoring import bootstrap
from replays.drift.curve import Population
from replays.drift.intervals import Interval, student_t
from replays.drift.sampling import spread_out, tier_change_chance, weigh_sample
from replays.drift.split import Split

scores = st.floats(0, 100)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 9, 30, 500])
def test_the_t_quantile_is_scipys(freedom):
    assert student_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.002)


@given(st.lists(st.tuples(scores, scores), max_size=12), scores)
def test_any_population_gives_an_interval_on_the_scale_or_has_too_little_data(pairs, before):
    expected = Population.of(pairs).predict(before)
    assert (expected is None) == (len(pairs) < 5)
    assert expected is None or 0 <= expected.low <= expected.value <= expected.high <= 100


def test_with_a_clear_bend_it_is_the_least_squares_parabola_with_its_textbook_interval():
    draw = np.random.default_rng(1)
    before = draw.uniform(20, 95, 60)
    after = before - (before - 20) * (100 - before) / 80 + draw.normal(0, 1.5, 60)
    design, at = np.vander(before, 3), np.vander([70.0], 3)[0]
    fit, [residual], *_ = np.linalg.lstsq(design, after)
    spread = np.sqrt(residual / 57 * (1 + at @ np.linalg.inv(design.T @ design) @ at))

    population = Population.of([*zip(before, after, strict=True), (50, 0)]).without(50, 0)
    expected = population.predict(70)
    assert expected.value == pytest.approx(at @ fit)
    assert expected.high - expected.value == pytest.approx(stats.t.ppf(0.975, 57) * spread, 1e-4)


def test_agents_with_one_score_give_their_mean_change():
    assert Population.of([(80, 70 + n) for n in range(5)]).predict(60).value == 52


def test_four_points_down_with_two_of_drift_is_two_of_regression_unless_that_is_noise():
    sure, unsure = (Split.estimated(80, Interval.around(78, m), 76, 0.5) for m in (1, 3))
    assert (sure.judge_effect, sure.agent_effect.value, sure.verdict) == (-2, -2, "regressed")
    assert unsure.verdict == "cannot_tell"


@pytest.mark.parametrize(
    ("changes", "objection"),
    [
        ([0.5, -0.5] * 6, None),
        ([-3] * 12, "is over"),
        ([-1.5, -2.4] * 6, "may be over"),
        ([(n - 5.5) / 3 for n in range(12)], "spread"),
        ([0] * 5 + [2, -2] + [0] * 5, "order"),
        ([0] * 4, "too few"),
    ],
)
def test_a_sample_defers_only_when_level_spread_and_order_all_hold(changes, objection):
    pairs = [(50 + 3 * n, 50 + 3 * n + change) for n, change in enumerate(changes)]
    objections = weigh_sample(pairs, threshold=2).objections
    assert [objection in text for text in objections] == ([True] if objection else [])


@given(st.integers(0, 200), st.integers(2, 30))
def test_a_sample_has_both_ends_and_no_repeats(size, count):
    sample = spread_out(range(size), count)
    assert len(set(sample)) == min(size, count)
    assert not size or (sample[0], sample[-1]) == (0, size - 1)


def test_a_score_just_over_a_threshold_is_likelier_to_change_tier():
    near, far = (tier_change_chance(s, Interval.around(s - 3, 4), [75, 85]) for s in (86, 83))
    assert near > 0.5 > far


@given(st.lists(st.integers(0, 100), min_size=1, max_size=80))
def test_the_bootstrap_follows_its_published_recipe(values):
    means = []
    for resample in range(1000):
        stream = hashlib.shake_256(f"seed:{resample}".encode()).digest(4 * len(values))
        picks = np.frombuffer(stream, "<u4") % len(values)
        means.append(np.array(values)[picks].sum() / len(values))
    found = bootstrap.interval([{"only": value} for value in values], {"only": 1}, "seed", 1000)
    assert found == pytest.approx(np.percentile(means, [2.5, 97.5]), abs=1e-6)


@given(
    st.dictionaries(
        st.text(max_size=4),
        st.one_of(st.floats(allow_nan=False, allow_infinity=False), st.integers(), st.text()),
        max_size=3,
    )
)
def test_a_scorecard_is_encoded_as_any_canonical_json_is(line):
    for lines in ([line], [{"\U0001f600": 1, "\uff5e": 2}], [{"a": 8.0}], [{"a": 1e-6, "b": 1e-5}]):
        assert encode_scorecard(lines) == canonical.encode(lines)
