"""Resamples as a count for each row."""

from __future__ import annotations

import numpy as np

from metacost_nb.core.arrays import Floats
from metacost_nb.core.training import Sample

# Past this many draws a row, one multinomial draw is cheaper than the draws themselves.
_MOST_DRAWS_A_ROW = 32


def bootstrap(sample: Sample, n: int, random: np.random.Generator) -> Sample:
    """`n` draws with replacement, each row's chance in proportion to its weight."""
    weights = sample.weights[sample.rows]
    counts: Floats = np.zeros(len(sample.weights))
    if n > _MOST_DRAWS_A_ROW * len(weights):
        counts[sample.rows] = random.multinomial(n, weights / weights.sum())
        return sample.reweighted(counts)
    if (weights == 1).all():
        drawn = (random.random(n) * len(weights)).astype(np.int64)
    else:
        ends = np.cumsum(weights)
        drawn = np.searchsorted(ends[:-1], np.sort(random.random(n)) * ends[-1], side="right")
    counts[sample.rows] = np.bincount(drawn, minlength=len(weights))
    return sample.reweighted(counts)
