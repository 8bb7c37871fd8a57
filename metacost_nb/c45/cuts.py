"""The best cut of a lane at one node.

Logarithms cost far more than counting, so the lane is first only counted, in blocks. The class
weights at a block's two ends bound the gain of every cut inside it, and only the blocks whose
bound could win are scored cut by cut. The answer is the same as from scoring them all.

A cut's *score* is minus the information left in its two branches, in bits.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.information import GAIN_TOLERANCE, WEIGHT_TOLERANCE, xlgx
from metacost_nb.core.arrays import Array, Floats
from metacost_nb.core.jit import helper
from metacost_nb.core.lanes import MISSING, RISES, ROW_SHIFT

MOST_SIGNED = 127
_SHORTEST_BLOCK = 8
_LARGEST_MINIMUM_SIDE = 25.0

# A cut that ends a block: its place in the lane, the cuts before it, and the weight on its left.
_MARK = np.dtype(
    [("at", np.int64), ("n_before", np.int64), ("weight", np.float64), ("score", np.float64)]
)


class CutSpace(NamedTuple):
    marks: Array
    left: Floats  # marks x classes: the weight left of each mark
    terms: Floats  # marks x classes: xlgx(left) + xlgx(right)
    known: Floats
    signs: Array  # see `fill_signs`


def cut_space(n_rows: int, n_classes: int) -> CutSpace:
    n_marks = math.isqrt(n_rows) + _SHORTEST_BLOCK + 4
    by_class = (n_marks, n_classes)
    marks, known, signs = np.zeros(n_marks, _MARK), np.zeros(n_classes), np.empty(n_rows, np.int8)
    return CutSpace(marks, np.zeros(by_class), np.zeros(by_class), known, signs)


@helper
def fill_signs(cases: Array, signs: Array) -> None:
    """For two classes and whole weights up to MOST_SIGNED: each weight, negated for the second.

    A byte a case stays in the cache, and is summed in registers.
    """
    for i in range(cases.size):
        signs[i] = np.int64(cases[i]["weight"]) * (1 - 2 * np.int64(cases[i]["local"]))


@helper
def least_side(known_weight: float, limits: Any) -> Any:
    """The weight that a cut must leave on each hand."""
    side = min(0.1 * known_weight / limits.n_classes, _LARGEST_MINIMUM_SIDE)
    return (
        limits.min_cases if 0.1 * known_weight / limits.n_classes <= limits.min_cases else side
    ) - WEIGHT_TOLERANCE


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
    if gain <= GAIN_TOLERANCE * weight:
        return -math.inf, 0.0, 0
    sides = xlgx(left_weight, table) + xlgx(known_weight - left_weight, table)
    return gain, xlgx(weight, table) - sides - xlgx(weight - known_weight, table), at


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

    side, signs = (
        least_side(known_weight, limits),
        space.signs[: cases.size * (limits.is_signed and k == 2)],
    )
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

        # The part of the score that depends on the sides' weights lies under its tangent. With
        # that in its place, each class's part is convex, and so is largest at one end.
        middle = max(
            mark["weight"], float(np.int64(0.5 * (mark["weight"] + marks[m + 1]["weight"])))
        )
        near, far = xlgx(middle, table), xlgx(known_weight - middle, table)
        slope = far / (known_weight - middle) - near / middle
        bound = -near - far - slope * middle
        lefts, terms = space.left[m], space.terms[m]
        for c in range(k):
            bound += max(
                terms[c] + slope * lefts[c], space.terms[m + 1, c] + slope * space.left[m + 1, c]
            )
        if bound < max(bar, best) - 10 * margin:
            continue

        block = lane[mark["at"] : marks[m + 1]["at"]]
        if signs.size and weight < table.size:
            score, i, left_weight = _scan_signed(block, signs, lefts, known, best, margin, table)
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
def _scan_signed(
    block: Array,
    signs: Array,
    lefts: Floats,
    known: Floats,
    best: float,
    margin: float,
    table: Floats,
) -> tuple[float, int, float]:
    """The block's best cut, if it beats `best`: its score, its place or 0, and its left weight."""
    first, second = np.uint64(lefts[0]), np.uint64(lefts[1])
    all_first, all_second = np.uint64(known[0]), np.uint64(known[1])
    best_at, best_weight = 0, np.uint64(0)
    for i in range(block.size - 1):
        signed = np.int64(signs[np.uint64(block[i]) >> np.uint64(ROW_SHIFT)])
        first += np.uint64(max(signed, 0))
        second += np.uint64(max(-signed, 0))
        far_first, far_second = all_first - first, all_second - second
        score = table[first] + table[second] - table[first + second]
        score += table[far_first] + table[far_second] - table[far_first + far_second]
        if score > best + margin and block[i + 1] & RISES:
            best, best_at, best_weight = score, i + 1, first + second
    return best, best_at, float(best_weight)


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
    n_marks, n_cuts = 0, np.int64(0)
    while True:
        while not lane[at] & RISES:
            case = cases[lane[at] >> ROW_SHIFT]
            left[case["local"]] += case["weight"]
            at += 1
        marks[n_marks]["at"], marks[n_marks]["n_before"] = at, n_cuts
        n_marks += 1
        if at == last:
            return n_marks
        for c in range(k):
            lefts[n_marks, c] = left[c]
        left = lefts[n_marks]
        block = lane[at : min(at + length, last)]
        if signs.size:
            lead, total = 0, 0
            for i in range(block.size):
                signed = np.int64(signs[np.uint64(block[i]) >> np.uint64(ROW_SHIFT)])
                lead += signed
                total += abs(signed)
                n_cuts += np.int64(block[i]) & RISES
            left[0] += (total + lead) >> 1
            left[1] += (total - lead) >> 1
        else:
            for i in range(block.size):
                case = cases[block[i] >> ROW_SHIFT]
                left[case["local"]] += case["weight"]
                n_cuts += np.int64(block[i]) & RISES
        at += block.size
