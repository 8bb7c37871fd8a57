"""Paired tests. Each takes the differences between two methods, and gives a two-sided p-value."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import number_array

# Counting takes time in proportion to the cube of this. Past it, the normal curve is close.
MOST_EXACT_PAIRS = 500
# Sizes this close, as a share of the largest, differ only by rounding.
_TIE_TOLERANCE = 1e-12


def sign_test(differences: Any) -> float:
    """The exact chance of so uneven a count of gains and losses. Zeros are dropped."""
    values = _nonzero(differences)
    n, fewer = len(values), int(min((values < 0).sum(), (values > 0).sum()))
    ways = tail = 1
    for k in range(fewer):
        ways = ways * (n - k) // (k + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << n))


def wilcoxon_test(differences: Any) -> float:
    """The signed-rank test, exact with ties too. Zeros are dropped; tied sizes share a rank."""
    values = _nonzero(differences)
    if len(values) == 0:
        return 1.0
    order = np.argsort(np.abs(values))
    sizes = np.abs(values)[order]
    group = np.cumsum(np.diff(sizes, prepend=sizes[0]) > _TIE_TOLERANCE * float(sizes[-1]))
    counts = np.bincount(group)
    ranks = (2 * np.cumsum(counts) - counts + 1)[group]  # doubled, so that they are whole
    gains = int(ranks[values[order] > 0].sum())
    smaller = min(gains, int(ranks.sum()) - gains)
    if len(values) > MOST_EXACT_PAIRS:
        spread = math.sqrt(np.square(ranks, dtype=np.float64).sum() / 2)
        return math.erfc((ranks.sum() / 2 - smaller) / spread)
    chances = np.zeros(smaller + 1)  # of each rank sum, under random signs
    chances[0] = 1.0
    for rank in ranks.tolist():
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def corrected_stderr(values: Floats, test_ratio: float) -> float:
    """The standard error of a mean over splits whose training rows overlap.

    This is Nadeau and Bengio's correction. `test_ratio` is test rows over training rows.
    """
    scale = float(np.abs(values).max()) or 1.0  # so that the squares cannot overflow
    with np.errstate(under="ignore"):
        return scale * math.sqrt((values / scale).var(ddof=1) * (1 / len(values) + test_ratio))


def corrected_t_test(differences: Any, test_ratio: float) -> float:
    """Student's paired test, with `corrected_stderr`."""
    values = number_array(differences, "differences")
    if len(_nonzero(values)) == 0 or len(values) < 2:
        return 1.0
    with np.errstate(under="ignore"):
        values = values / np.abs(values).max()
    if np.ptp(values) <= _TIE_TOLERANCE:  # a few equal differences are no certainty
        return sign_test(values)
    return t_tails(float(values.mean()) / corrected_stderr(values, test_ratio), len(values) - 1)


def t_tails(t: float, freedom: int) -> float:
    """The chance that Student's t is further from 0 than this, by its finite series."""
    angle, odd = math.atan(abs(t) / math.sqrt(freedom)), freedom % 2
    term, total = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = math.sin(angle) * total
    return max(0.0, 1 - ((angle + inside) * 2 / math.pi if odd else inside))


def holm(p_values: list[float]) -> list[float]:
    """The p-values raised so that the chance of any false finding among them is what each says."""
    order = np.argsort(p_values, kind="stable")
    raised = np.empty(len(order))
    raised[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(1.0, p) for p in raised.tolist()]


def _nonzero(differences: Any) -> Floats:
    values = number_array(differences, "differences")
    if values.ndim != 1:
        raise ValueError(f"differences must be one sequence, not shape {values.shape}")
    sizes = np.abs(values)
    return np.asarray(values[sizes > _TIE_TOLERANCE * float(sizes.max(initial=0.0))])
