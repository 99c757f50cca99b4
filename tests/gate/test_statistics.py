from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replays.agents.gate import statistics
from tests.gate import simulation


@given(st.lists(st.integers(-8, 8), max_size=9))
def test_the_p_value_is_the_share_of_swaps_that_drop_as_far(eighths):
    steps = [12 * step for step in eighths]
    swaps = [sum(signed) for signed in product(*((step, -step) for step in steps))]
    expected = sum(total >= sum(steps) for total in swaps) / len(swaps)
    assert statistics.sign_flip_test([s / 100 for s in steps]).p_value == pytest.approx(expected)


@pytest.mark.parametrize(("worse", "better"), [(12, 0), (10, 5), (90, 60), (180, 140)])
def test_single_trials_agree_with_scipy(worse, better):
    from scipy.stats import binom

    test = statistics.sign_flip_test([1] * worse + [-1] * better + [0] * 30)
    assert test.p_value == pytest.approx(binom.sf(worse - 1, worse + better, 0.5), rel=0.02)


def test_alpha_is_shared_among_the_dimensions_that_could_raise_an_alarm():
    noisy, still = statistics.Test(0.025, 0.0001), statistics.Test(1, 1)
    assert statistics.levels({"a": noisy, "b": still, "c": still}, 0.05)["a"] == 0.05
    assert statistics.levels(dict.fromkeys("abcd", noisy), 0.05)["a"] == 0.0125
    clear = statistics.Test(0.0001, 0.0001)
    stepped = statistics.levels({"a": noisy, "b": noisy, "c": clear}, 0.06)
    assert stepped == pytest.approx({"a": 0.03, "b": 0.03, "c": 0.02})


@pytest.mark.parametrize(("shape", "trials"), [((0.4, 0.55), 1), ((0.4, 0.55), 4), ((4, 0.4), 1)])
def test_the_drop_that_the_gate_says_it_sees_is_caught_about_four_times_in_five(shape, trials):
    alarms, _, caught = simulation.errors(simulation.pass_rates(50, shape), trials)
    assert alarms <= 0.05
    assert 0.72 <= caught <= 0.88
