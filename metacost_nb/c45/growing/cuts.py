"""Scoring cuts of a numeric column, and the search for the best among a column's few values.

A cut's *score* is minus the information left in its two branches, in bits:

    sum over classes of (xlgx(left) + xlgx(right)) - xlgx(left's total) - xlgx(right's total)

Only cases that have a value count. The best cut is the one of highest score. Its *gain* is its
score, less `unsplit_score`, less release 8's penalty of log2(the number of valid cuts).
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.c45.measures import GAIN_TOLERANCE, WEIGHT_TOLERANCE, xlgx
from metacost_nb.common.arrays import Floats
from metacost_nb.runtime.jit import helper, inlined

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


@inlined
def best_coded_cut(
    groups: Floats, known: Floats, weight: float, settings: Any, lookup: Floats, lefts: Floats
) -> tuple[float, float, int]:
    """Score the cut after each value in turn, from running sums of the class weights.

    groups: the values present at the node, in rising order, x (k classes, then their total).
    known: k class weights of the cases that have a value. `weight` includes the others too.
    lefts: 2k of scratch: the class weights left of the cut, then each class's part of the score.

    Return what `gain_and_split_info` does. The cut's place is the first group on its right.
    """
    k, known_weight = np.uint64(known.size), 0.0
    for c in range(known.size):
        lefts[c] = 0.0
        known_weight += known[c]
    side, margin = min_side_weight(known_weight, settings), GAIN_TOLERANCE * weight
    is_tabulated = settings.is_whole and weight < lookup.size
    best, best_at, best_weight, left_weight, n_cuts = -math.inf, 0, 0.0, 0.0, 0
    for g in range(groups.shape[0] - 1):
        group, score = groups[g], 0.0
        left_weight += group[k]
        right_weight = known_weight - left_weight
        if is_tabulated:
            for c in range(known.size):
                lefts[c] = left = lefts[c] + group[c]
                score += lookup[np.uint32(left)] + lookup[np.uint32(known[c] - left)]
            score -= lookup[np.uint32(left_weight)] + lookup[np.uint32(right_weight)]
        else:
            terms = lefts[k:]
            for c in range(known.size):
                if g == 0 or group[c] > 0.0:
                    lefts[c] = left = lefts[c] + group[c]
                    terms[c] = xlgx(left, lookup) + xlgx(known[c] - left, lookup)
                score += terms[c]
            score -= xlgx(left_weight, lookup) + xlgx(right_weight, lookup)
        if min(left_weight, right_weight) >= side:
            n_cuts += 1
            if score > best + margin:
                best, best_at, best_weight = score, g + 1, left_weight
    if n_cuts == 0:
        return -math.inf, 0.0, 0
    gain = best - unsplit_score(known, known_weight, lookup) - math.log2(n_cuts)
    return gain_and_split_info(gain, weight, known_weight, best_weight, best_at, lookup)
