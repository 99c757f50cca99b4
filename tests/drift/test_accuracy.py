"""The figures in docs/drift.md. Run with -s to see them."""

import random
from itertools import pairwise
from statistics import NormalDist, fmean, geometric_mean

import pytest

from replays.drift.curve import Population
from replays.drift.intervals import margin_of_mean
from replays.drift.split import Split
from tests.drift.data import SETS, agent_scores, case_scores, means, path
from tests.support.shared import needs_shared

pytestmark = needs_shared
CASES = 240
STRICTER = [name for name, (_, _, mean) in SETS.items() if mean < 0] + ["jury"]


def offset_errors(pairs):
    total = sum(after - before for before, after in pairs)
    return [abs(b + (total - (a - b)) / (len(pairs) - 1) - a) for b, a in pairs]


@pytest.mark.same_on_postgresql
def test_the_estimate_beats_a_constant_offset_on_real_changes_of_judge(command):
    ratios = []
    for name, (top, count, mean) in SETS.items():
        for side in ("before", "after"):
            names = ["--suite", name, "--panel", f"{name}.{side}"]
            command("import_scores", path(name, side), *names, "--scale", 1, top)
        panels = ["--from", f"{name}.before", "--to", f"{name}.after"]
        report = command("drift", "--suite", name, *panels)
        agents = report["agents"]
        error = fmean(abs(row["expected"] - row["after"]) for row in agents)
        offset = fmean(offset_errors([(row["before"], row["after"]) for row in agents]))
        covered = fmean(row["low"] <= row["after"] <= row["high"] for row in agents)
        print(f"{name}: {error:.2f} against {offset:.2f}, {error / offset:.2f}, {covered:.1%}")
        assert (len(agents), round(report["mean"], 2)) == (count, mean)
        assert error / offset <= 1.05
        assert 0.9 <= covered <= 0.99
        ratios.append(error / offset)
    print(f"geometric mean {geometric_mean(ratios):.3f}")
    assert geometric_mean(ratios) <= 0.67


@pytest.mark.parametrize("size", [6, 7, 8, 9, 10])
def test_with_few_agents_it_is_no_worse_than_a_constant_offset(size):
    draw, errors, offsets, covered = random.Random(size), [], [], []
    for everyone in map(agent_scores, SETS):
        for _ in range(100):
            pairs = draw.sample(everyone, size)
            population = Population.of(pairs)
            offsets += offset_errors(pairs)
            for before, after in pairs:
                expected = population.without(before, after).predict(before)
                errors.append(abs(expected.value - after))
                covered.append(expected.low <= after <= expected.high)
    print(f"{size} agents: {sum(errors) / sum(offsets):.2f}, covering {fmean(covered):.1%}")
    assert sum(errors) / sum(offsets) <= 1.05
    assert fmean(covered) >= 0.9


def neighbours(name):
    """Agents next to each other by score, as a stand-in for two runs of one agent."""
    ranked = sorted(case_scores(name).values(), key=lambda cases: means(cases.values()))
    for one, other in pairwise(ranked):
        yield [(one[case], other[case]) for case in sorted(one.keys() & other.keys())]


def simulate(name, drop, count=CASES, trials=400):
    """The shares of agents called regressed, with a control replay and without.

    Each case gets the real scores of two real answers to it. A coin decides which is the old
    run's and which the new one's, so that the agent is the same but for `drop`.
    """
    draw, runs, everyone = random.Random(name), list(neighbours(name)), agent_scores(name)
    everyone.sort()
    exact = estimated = 0
    for _ in range(trials):
        rank = draw.randrange(len(runs))
        cases = [draw.sample(answers, 2) for answers in draw.choices(runs[rank], k=count)]
        before, control = means([old for old, _ in cases])
        new = [answer[1] - drop for _, answer in cases]
        margin = margin_of_mean([n - old[1] for n, (old, _) in zip(new, cases, strict=True)])
        exact += Split.exact(before, control, fmean(new), margin).verdict == "regressed"
        others = draw.sample(everyone[:rank] + everyone[rank + 2 :], min(12, len(everyone) - 2))
        margin = margin_of_mean([n - old[0] for n, (old, _) in zip(new, cases, strict=True)])
        split = Split.estimated(before, Population.of(others).predict(before), fmean(new), margin)
        estimated += split.verdict == "regressed"
    return exact / trials, estimated / trials


@pytest.mark.parametrize("name", STRICTER)
def test_an_unchanged_agent_under_stricter_judges_is_seldom_called_regressed(name):
    exact, estimated = simulate(name, drop=0)
    print(f"{name}: {exact:.1%} with a control, {estimated:.1%} without")
    assert max(exact, estimated) <= 0.05


def most_that_can_be_found(name, drop):
    """By any test of the mean with 5% false alarms, even one that knows the noise beforehand."""
    normal = NormalDist()
    spreads = [fmean((a[1] - b[1]) ** 2 for a, b in run) ** 0.5 for run in neighbours(name)]
    return fmean(normal.cdf(drop * CASES**0.5 / s - normal.inv_cdf(0.95)) for s in spreads)


def test_a_drop_that_is_too_faint_for_any_test_on_240_cases_is_found_on_720():
    name = "elyza.gpt-4.1-to-gpt-5.1"
    ceiling, (found, _) = most_that_can_be_found(name, 5), simulate(name, drop=5, count=720)
    print(f"{name}: at most {ceiling:.1%} on {CASES} cases; found in {found:.1%} on 720")
    assert ceiling < 0.9 <= found


TOO_NOISY = pytest.mark.xfail(
    strict=True, reason="two answers differ by too much under one judge on a five-point scale"
)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[TOO_NOISY] * ("elyza" in name)) for name in STRICTER]
)
def test_with_a_control_a_real_drop_of_five_points_is_found(name):
    found, _ = simulate(name, drop=5)
    print(f"{name}: found in {found:.1%}")
    assert found >= 0.9
