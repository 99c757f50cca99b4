import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from evaluations.scoring.arithmetic import CaseScores

_DRAWS_AT_ONCE = 2**15


def interval(
    cases: Sequence[CaseScores], weights: Mapping[str, float], seed: str, resamples: int
) -> tuple[float, float]:
    """A 95% percentile interval for the composite, from resampling whole cases."""
    scores = np.array([[float(case.get(name, 0)) for name in weights] for case in cases])
    applies = np.array([[name in case for name in weights] for case in cases], dtype=float)
    totals = np.empty((resamples, len(weights)))
    counts = np.empty_like(totals)
    at_once = max(1, _DRAWS_AT_ONCE // len(cases))
    for start in range(0, resamples, at_once):
        end = min(start + at_once, resamples)
        drawn = _draw(seed, range(start, end), len(cases))
        totals[start:end], counts[start:end] = (drawn @ scores)[:, 0], (drawn @ applies)[:, 0]
    present = np.array(list(weights.values())) * (counts > 0)
    composites = (totals / np.maximum(counts, 1) * present).sum(axis=1) / present.sum(axis=1)
    low, high = np.percentile(composites, [2.5, 97.5])
    return round(float(low), 6), round(float(high), 6)


@lru_cache(maxsize=16)  # an import wants the same draws for each of its agents
def _draw(seed: str, resamples: range, cases: int) -> NDArray[np.float64]:
    """For each resample, a row of how often each case is drawn."""
    # SHAKE, because NumPy's generators may change and other languages lack them.
    stream = b"".join(
        [hashlib.shake_256(f"{seed}:{n}".encode()).digest(4 * cases) for n in resamples]
    )
    picks = np.frombuffer(stream, "<u4").reshape(-1, cases) % cases
    cells = picks + np.arange(len(resamples))[:, None] * cases
    return np.bincount(cells.ravel(), minlength=picks.size).astype(float).reshape(-1, 1, cases)
