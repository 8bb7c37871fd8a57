"""The formulas for a cut of a numeric column, however it was found.

A cut's *score* is minus the information left in its two branches, in bits:

    sum over classes of (xlgx(left) + xlgx(right)) - xlgx(left's total) - xlgx(right's total)

Only cases that have a value count. The best cut is the one of highest score. Its *gain* is its
score, less `unsplit_score`, less release 8's penalty of log2(the number of valid cuts).
"""

from __future__ import annotations

import math
from typing import Any

from metacost_nb.c45.information import GAIN_TOLERANCE, WEIGHT_TOLERANCE, xlgx
from metacost_nb.common.arrays import Floats
from metacost_nb.runtime.jit import helper

# Release 8 asks for a tenth of the average class on each side, but never for more than 25.
_SHARE_OF_A_CLASS, _LARGEST_MINIMUM_SIDE = 0.1, 25.0


@helper
def min_side_weight(known_weight: float, settings: Any) -> Any:
    """The weight that a valid cut leaves on each side."""
    side = _SHARE_OF_A_CLASS * known_weight / settings.n_classes
    side = settings.min_cases if side <= settings.min_cases else min(side, _LARGEST_MINIMUM_SIDE)
    return side - WEIGHT_TOLERANCE


@helper
def unsplit_score(known: Floats, known_weight: float, lookup: Floats) -> float:
    """The score of making no cut, given the class weights of the cases that have a value."""
    score = -xlgx(known_weight, lookup)
    for c in range(known.size):
        score += xlgx(known[c], lookup)
    return score


@helper
def gain_and_split_info(
    gain: float, weight: float, known_weight: float, left_weight: float, at: int, lookup: Floats
) -> tuple[float, float, int]:
    """The gain, the split information and the cut's place `at`. The gain is -inf unless positive.

    In the split information, the cases with a missing value count as a third branch.
    """
    if gain <= GAIN_TOLERANCE * weight:
        return -math.inf, 0.0, 0
    sides = xlgx(left_weight, lookup) + xlgx(known_weight - left_weight, lookup)
    return gain, xlgx(weight, lookup) - sides - xlgx(weight - known_weight, lookup), at
