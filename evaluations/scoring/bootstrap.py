import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from evaluations.scoring.arithmetic import CaseScores


def interval(
    cases: Sequence[CaseScores], weights: Mapping[str, float], seed: str, resamples: int
) -> tuple[float, float]:
    """A 95% percentile interval for the composite, from resampling whole cases."""
    scores = np.array([[float(case.get(name, 0)) for name in weights] for case in cases])
    applies = np.array([[name in case for name in weights] for case in cases], dtype=float)
    totals = np.empty((resamples, len(weights)))
    counts = np.empty_like(totals)
    for resample in range(resamples):
        # SHAKE, because NumPy's generators may change and other languages lack them.
        stream = hashlib.shake_256(f"{seed}:{resample}".encode()).digest(4 * len(cases))
        drawn = np.bincount(np.frombuffer(stream, "<u4") % len(cases), minlength=len(cases))
        totals[resample], counts[resample] = drawn @ scores, drawn @ applies
    present = np.array(list(weights.values())) * (counts > 0)
    composites = (totals / np.maximum(counts, 1) * present).sum(axis=1) / present.sum(axis=1)
    low, high = np.percentile(composites, [2.5, 97.5])
    return round(float(low), 6), round(float(high), 6)
