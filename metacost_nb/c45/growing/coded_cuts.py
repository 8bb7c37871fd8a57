"""The best cut of a numeric column of few values, from its groups of rows of one value."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.c45.growing.cut_scores import least_side, rating, unsplit_score
from metacost_nb.c45.information import GAIN_TOLERANCE, xlgx
from metacost_nb.common.arrays import Floats
from metacost_nb.runtime.jit import inlined


@inlined
def best_coded_cut(
    groups: Floats, known: Floats, weight: float, limits: Any, table: Floats, lefts: Floats
) -> tuple[float, float, int]:
    """Like `best_cut`, with the first group on the right for the cut's place."""
    k, known_weight = np.uint64(known.size), 0.0
    for c in range(known.size):
        lefts[c] = 0.0
        known_weight += known[c]
    side, margin = least_side(known_weight, limits), GAIN_TOLERANCE * weight
    is_tabulated = limits.is_whole and weight < table.size
    best, best_at, best_weight, left_weight, n_cuts = -math.inf, 0, 0.0, 0.0, 0
    for g in range(groups.shape[0] - 1):
        group, score = groups[g], 0.0
        left_weight += group[k]
        right_weight = known_weight - left_weight
        if is_tabulated:
            for c in range(known.size):
                lefts[c] = left = lefts[c] + group[c]
                score += table[np.uint32(left)] + table[np.uint32(known[c] - left)]
            score -= table[np.uint32(left_weight)] + table[np.uint32(right_weight)]
        else:
            terms = lefts[k:]
            for c in range(known.size):
                if g == 0 or group[c] > 0.0:
                    lefts[c] = left = lefts[c] + group[c]
                    terms[c] = xlgx(left, table) + xlgx(known[c] - left, table)
                score += terms[c]
            score -= xlgx(left_weight, table) + xlgx(right_weight, table)
        if min(left_weight, right_weight) >= side:
            n_cuts += 1
            if score > best + margin:
                best, best_at, best_weight = score, g + 1, left_weight
    if n_cuts == 0:
        return -math.inf, 0.0, 0
    gain = best - unsplit_score(known, known_weight, table) - math.log2(n_cuts)
    return rating(gain, weight, known_weight, best_weight, best_at, table)
