"""Which cuts of a numeric column count, and what the best is worth, however it was found.

A cut's *score* is minus the information left in its two branches, in bits.
"""

from __future__ import annotations

import math
from typing import Any

from metacost_nb.c45.information import GAIN_TOLERANCE, WEIGHT_TOLERANCE, xlgx
from metacost_nb.common.arrays import Floats
from metacost_nb.runtime.jit import helper

_LARGEST_MINIMUM_SIDE = 25.0


@helper
def least_side(known_weight: float, limits: Any) -> Any:
    """The weight that a cut must leave on each hand."""
    side = 0.1 * known_weight / limits.n_classes
    side = limits.min_cases if side <= limits.min_cases else min(side, _LARGEST_MINIMUM_SIDE)
    return side - WEIGHT_TOLERANCE


@helper
def unsplit_score(known: Floats, known_weight: float, table: Floats) -> float:
    score = -xlgx(known_weight, table)
    for c in range(known.size):
        score += xlgx(known[c], table)
    return score


@helper
def rating(
    gain: float, weight: float, known_weight: float, left_weight: float, at: int, table: Floats
) -> tuple[float, float, int]:
    """The gain, the split information and the cut's place; the gain is -inf if it is none."""
    if gain <= GAIN_TOLERANCE * weight:
        return -math.inf, 0.0, 0
    sides = xlgx(left_weight, table) + xlgx(known_weight - left_weight, table)
    return gain, xlgx(weight, table) - sides - xlgx(weight - known_weight, table), at
