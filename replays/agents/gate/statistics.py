"""Paired tests and their power. They need only the standard library, which starts quickly."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

POWER = 0.8
_EXACT_UP_TO = 150
_NORMAL = NormalDist()


@dataclass(frozen=True, slots=True)
class Test:
    p_value: float
    # The least that it could have been, had every case that changed got worse.
    least: float


def sign_flip_test(drops: Sequence[float]) -> Test:
    """How often swapping the two sides of each case at random gives so large a total drop.

    With one pass-or-fail trial a side, this is McNemar's exact test. A case counts once however
    many trials it has, because its trials are not independent of one another.
    """
    steps = [step for drop in drops if (step := round(drop * 100))]
    if not steps:
        return Test(1, 1)
    unit = math.gcd(*steps)
    sizes = [abs(step) // unit for step in steps]
    dropped = sum(step for step in steps if step > 0) // unit
    if len(steps) > _EXACT_UP_TO:
        spread = math.sqrt(sum(size * size for size in sizes)) / 2
        return Test(_NORMAL.cdf((sum(sizes) / 2 - dropped + 0.5) / spread), 0)
    # The product of (1 + x^size), as one integer with a slot for each coefficient.
    slot, ways = len(steps) + 1, 1
    for size in sizes:
        ways += ways << (size * slot)
    as_large = (ways >> (dropped * slot)) % (2**slot - 1)  # the sum of the slots that are left
    return Test(as_large / 2 ** len(steps), 0.5 ** len(steps))


def levels(tests: Mapping[str, Test], alpha: float) -> dict[str, float]:
    """The level that each test is held to, so that all together err with a chance of `alpha`.

    Holm's steps with Tarone's count: a dimension in which too few cases changed for it ever to
    be significant cannot raise a false alarm, so it takes none of `alpha` from the others.
    """
    held_to: dict[str, float] = {}
    waiting = dict(tests)
    while waiting:
        level = shared_level([test.least for test in waiting.values()], alpha)
        held_to |= dict.fromkeys(waiting, level)
        standing = {name: test for name, test in waiting.items() if test.p_value > level}
        waiting = standing if len(standing) < len(waiting) else {}
    return held_to


def shared_level(least: Sequence[float], alpha: float) -> float:
    shares = range(1, len(least) + 1)
    return alpha / next(k for k in shares if sum(p <= alpha / k for p in least) <= k)


def detectable_drop(
    pairs: Sequence[tuple[float, float]], trials: float, level: float, *, has_dropped: bool
) -> float | None:
    """The smallest fall in the mean that would be caught with a chance of `POWER`.

    The noise is what these pairs show, made even between the sides. On top of it, each of the
    candidate's trials is spoilt with some chance, and the least chance that is enough is sought.
    """
    count, critical = len(pairs), _NORMAL.inv_cdf(1 - level)
    if 0.5**count > level:
        return None
    if has_dropped:  # then only the cases that improved show the noise
        noise = 2 * fmean(max(after - before, 0) ** 2 for before, after in pairs)
        sides = [before for before, _ in pairs]
    else:
        noise = fmean((before - after) ** 2 for before, after in pairs)
        sides = [side for pair in pairs for side in pair]
    mean, square = fmean(sides), fmean(side * side for side in sides)
    noise = min(noise, 2 * mean * (1 - mean))

    def power(spoilt: float) -> float:
        drop = spoilt * mean
        second = (1 - spoilt) * (noise + spoilt * mean / trials) + spoilt**2 * square
        # The threshold rises with the cases that changed, which steadies the difference.
        slope = critical / (2 * math.sqrt(count * second))
        variance = second - drop**2 - 2 * slope * drop * (1 - second) / trials
        variance += slope**2 * second * (1 - second) / trials
        margin = count * drop - critical * math.sqrt(count * second) - 1 / trials
        return _NORMAL.cdf(margin / math.sqrt(count * max(variance, 1e-9)))

    if not mean or power(1) < POWER:
        return None
    low, high = 0.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (low, middle) if power(middle) >= POWER else (middle, high)
    return high * mean
