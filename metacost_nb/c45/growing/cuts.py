"""The best cut of a lane at one node.

Logarithms cost far more than counting, so the lane is first only counted, in blocks. The class
weights at a block's two ends bound the gain of every cut inside it, and only the blocks whose
bound could win are scored cut by cut. The answer is the same as from scoring them all.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.growing.cut_scores import least_side, rating, unsplit_score
from metacost_nb.c45.growing.two_class_cuts import count_signed, scan_signed
from metacost_nb.c45.information import GAIN_TOLERANCE, WEIGHT_TOLERANCE, xlgx
from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.jit import helper
from metacost_nb.table.sorted_columns import MISSING, RISES, ROW_SHIFT

_SHORTEST_BLOCK = 8

# A cut that ends a block: its place in the lane, the cuts before it, and the weight on its left.
_MARK = np.dtype(
    [("at", np.int64), ("n_before", np.int64), ("weight", np.float64), ("score", np.float64)]
)


class CutSpace(NamedTuple):
    marks: Array
    left: Floats  # marks x classes: the weight left of each mark
    terms: Floats  # marks x classes: xlgx(left) + xlgx(right)
    known: Floats
    signs: Array


def cut_space(n_rows: int, n_classes: int) -> CutSpace:
    n_marks = math.isqrt(n_rows) + _SHORTEST_BLOCK + 4
    by_class = (n_marks, n_classes)
    marks, known, signs = np.zeros(n_marks, _MARK), np.zeros(n_classes), np.empty(n_rows, np.int8)
    return CutSpace(marks, np.zeros(by_class), np.zeros(by_class), known, signs)


@helper
def best_cut(
    lane: Array, cases: Array, totals: Floats, limits: Any, table: Floats, space: CutSpace
) -> tuple[float, float, int]:
    """The penalised gain and the split information, in bits, and the cut's place in the lane.

    The gain is -inf if no cut is valid.
    """
    marks, known, k = space.marks, space.known, totals.size
    weight = 0.0
    for c in range(k):
        known[c] = totals[c]
        weight += totals[c]
    end, unknown_weight = lane.size, 0.0
    while end > 0 and lane[end - 1] & MISSING:
        end -= 1
        case = cases[lane[end] >> ROW_SHIFT]
        known[case["local"]] -= case["weight"]
        unknown_weight += case["weight"]
    known_weight = weight - unknown_weight

    side = least_side(known_weight, limits)
    signs = space.signs[: cases.size if limits.is_signed and k == 2 else 0]
    n_marks = _count_blocks(lane[:end], cases, signs, side, k, marks, space.left)
    if n_marks == 0 or known_weight < 2 * limits.min_cases - WEIGHT_TOLERANCE:
        return -math.inf, 0.0, 0

    # The score at which the gain just pays for the choice among this many cuts.
    break_even = math.log2(marks[n_marks - 1]["n_before"] + 1.0)
    break_even += unsplit_score(known[:k], known_weight, table)
    bar = break_even
    for m in range(n_marks):
        left_weight, score = 0.0, 0.0
        for c in range(k):
            left = space.left[m, c]
            space.terms[m, c] = term = xlgx(left, table) + xlgx(known[c] - left, table)
            left_weight += left
            score += term
        score -= xlgx(left_weight, table) + xlgx(known_weight - left_weight, table)
        marks[m]["weight"], marks[m]["score"] = left_weight, score
        bar = max(bar, score)

    margin = GAIN_TOLERANCE * weight
    best, best_at, best_weight = -math.inf, 0, 0.0
    for m in range(n_marks):
        mark = marks[m]
        if mark["score"] > best + margin:
            best, best_at, best_weight = mark["score"], mark["at"], mark["weight"]
        if m + 1 == n_marks or marks[m + 1]["n_before"] == mark["n_before"] + 1:
            continue

        lefts, terms = space.left[m], space.terms[m]
        middle = 0.5 * (mark["weight"] + marks[m + 1]["weight"])
        middle = max(mark["weight"], float(np.int64(middle)))  # so that it is in the table
        bound = _bound(space.left, space.terms, m, k, middle, known_weight - middle, table)
        if bound < max(bar, best) - 10 * margin:
            continue

        block = lane[mark["at"] : marks[m + 1]["at"]]
        if signs.size:
            score, i, left_weight = scan_signed(block, signs, lefts, known, best, margin, table)
            if i:
                best, best_at, best_weight = score, mark["at"] + i, left_weight
            continue
        left_weight, summed = mark["weight"], 0.0
        for c in range(k):
            summed += terms[c]
        for i in range(block.size - 1):
            case = cases[block[i] >> ROW_SHIFT]
            local = case["local"]
            lefts[local] = left = lefts[local] + case["weight"]
            term = xlgx(left, table) + xlgx(known[local] - left, table)
            summed += term - terms[local]
            terms[local] = term
            left_weight += case["weight"]
            if block[i + 1] & RISES:
                score = summed - xlgx(left_weight, table) - xlgx(known_weight - left_weight, table)
                if score > best + margin:
                    best, best_at, best_weight = score, mark["at"] + i + 1, left_weight

    return rating(best - break_even, weight, known_weight, best_weight, best_at, table)


@helper
def _bound(
    lefts: Floats, terms: Floats, m: int, k: int, near: float, far: float, table: Floats
) -> Any:
    """No cut between mark m and the next scores more. `near` and `far` are any one's sides.

    The part of the score that depends on the sides' weights lies under its tangent there. With
    that in its place, each class's part is convex, and so is largest at one end.
    """
    near_term, far_term = xlgx(near, table), xlgx(far, table)
    slope = far_term / far - near_term / near
    bound = -near_term - far_term - slope * near
    for c in range(k):
        bound += max(terms[m, c] + slope * lefts[m, c], terms[m + 1, c] + slope * lefts[m + 1, c])
    return bound


@helper
def _count_blocks(
    lane: Array, cases: Array, signs: Array, side: float, k: int, marks: Array, lefts: Floats
) -> int:
    """Mark the first cut that leaves `side` on each hand, the last, and some between."""
    last, right_weight = lane.size, 0.0
    while last > 0 and (right_weight < side or not lane[last] & RISES):
        last -= 1
        right_weight += cases[lane[last] >> ROW_SHIFT]["weight"]

    left = lefts[0]
    for c in range(k):
        left[c] = 0.0
    at, left_weight = 0, 0.0
    while at < last and left_weight < side:
        case = cases[lane[at] >> ROW_SHIFT]
        left[case["local"]] += case["weight"]
        left_weight += case["weight"]
        at += 1
    if left_weight < side:
        return 0

    length = max(_SHORTEST_BLOCK, int(math.sqrt(lane.size)))
    n_marks, n_cuts, stop = 0, np.int64(0), at
    while True:
        while not lane[stop] & RISES:
            stop += 1
        block = lane[at:stop]
        if signs.size:
            n_cuts += count_signed(block, signs, left)
        else:
            for i in range(block.size):
                case = cases[block[i] >> ROW_SHIFT]
                left[case["local"]] += case["weight"]
                n_cuts += np.int64(block[i]) & RISES
        marks[n_marks]["at"], marks[n_marks]["n_before"] = stop, n_cuts
        n_marks += 1
        if stop == last:
            return n_marks
        for c in range(k):
            lefts[n_marks, c] = left[c]
        left, at, stop = lefts[n_marks], stop, min(stop + length, last)
