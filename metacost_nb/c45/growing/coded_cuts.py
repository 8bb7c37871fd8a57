"""The best cut of a numeric column of few values, from the node's class histogram."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.c45.growing.cut_scores import gain_and_split_info, min_side_weight, unsplit_score
from metacost_nb.c45.information import GAIN_TOLERANCE, xlgx
from metacost_nb.common.arrays import Floats
from metacost_nb.runtime.jit import inlined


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
