"""The best cut of a sorted column at one node, by branch and bound.

Logarithms cost far more than counting, so the search has three steps:

1. Count the classes along the column, noting the running totals at *boundaries*: valid cuts about
   sqrt(cases) apart. The cases between two boundaries are a *block*.
2. Score the boundaries. The best of them is a score that the winner must reach.
3. Bound the scores inside each block from its two ends, and score it cut by cut only if it could
   reach that.

The result is the same as from scoring every cut. `cuts` defines score and gain.

At a node of two classes whose weights are small whole numbers, each case becomes one byte of
`signs`: its weight, negated for the second class. Those stay in the cache where whole cases would
not, and are summed in registers.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.growing.cuts import gain_and_split_info, min_side_weight, unsplit_score
from metacost_nb.c45.measures import GAIN_TOLERANCE, WEIGHT_TOLERANCE, xlgx
from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.jit import helper
from metacost_nb.table.ranks import MISSING, RISES, ROW_SHIFT
from metacost_nb.table.training import Sample, TrainingSet

_MIN_BLOCK_LENGTH = 8  # bounding a shorter block costs about as much as scoring it

# Its place among the entries, the number of valid cuts before it, the weight on its left.
_BOUNDARY = np.dtype(
    [("at", np.intp), ("n_before", np.intp), ("weight", np.float64), ("score", np.float64)]
)

MAX_SIGNED_WEIGHT = 127  # the largest int8
_SHIFT = np.uint64(ROW_SHIFT)  # an unsigned index needs no test for being negative


class SortedSpace(NamedTuple):
    """The sample's sorted columns, and the memory that searching and partitioning them takes."""

    columns: Array  # sorted columns x cases: each task's part is sorted on its own
    spare: Array  # where a right side's entries wait while the left is packed
    boundaries: Array  # of _BOUNDARY
    left: Floats  # boundaries x classes: the weight left of each boundary
    terms: Floats  # boundaries x classes: xlgx(left) + xlgx(right)
    known: Floats  # by class: the weight of the cases that have a value
    signs: Array  # by case: its weight and class as one byte
    # For thresholds: the table, all of its sorted columns, and the sample's weight of each row.
    table: tuple[Floats, Array, Floats]


def sorted_space(columns: Array, training: TrainingSet, sample: Sample) -> SortedSpace:
    n_rows, n_classes = len(sample.rows), sample.n_classes
    table = training.matrix, training.ranks.sorted_columns, sample.weights
    boundaries = np.zeros(math.isqrt(n_rows) + _MIN_BLOCK_LENGTH + 4, _BOUNDARY)
    left, terms = np.zeros((2, len(boundaries), n_classes))
    spare, signs = np.empty(n_rows + 1, np.uint32), np.empty(n_rows, np.int8)
    return SortedSpace(columns, spare, boundaries, left, terms, np.zeros(n_classes), signs, table)


@helper
def best_sorted_cut(
    entries: Array, cases: Array, totals: Floats, settings: Any, lookup: Floats, space: SortedSpace
) -> tuple[float, float, int]:
    """What `gain_and_split_info` returns. The cut's place is the first entry on its right.

    entries: the node's part of the sorted column. `entry >> ROW_SHIFT` is a position in `cases`.
    totals: the weight of each of the k classes present at the node.
    """
    boundaries, known, k = space.boundaries, space.known, totals.size
    weight = 0.0
    for c in range(k):
        known[c] = totals[c]
        weight += totals[c]
    end, missing_weight = entries.size, 0.0  # missing values sort last, and take no part
    while end > 0 and entries[end - 1] & MISSING:
        end -= 1
        case = cases[entries[end] >> ROW_SHIFT]
        known[case["local"]] -= case["weight"]
        missing_weight += case["weight"]
    known_weight = weight - missing_weight

    side = min_side_weight(known_weight, settings)
    signs = space.signs[: cases.size if settings.is_signed and k == 2 else 0]
    n_boundaries = _count_blocks(entries[:end], cases, signs, side, k, boundaries, space.left)
    if n_boundaries == 0 or known_weight < 2 * settings.min_cases - WEIGHT_TOLERANCE:
        return -math.inf, 0.0, 0

    # Step 2. At `break_even`, the gain just pays the penalty for choosing among this many cuts.
    break_even = math.log2(boundaries[n_boundaries - 1]["n_before"] + 1.0)
    break_even += unsplit_score(known[:k], known_weight, lookup)
    to_beat = break_even
    for m in range(n_boundaries):
        left_weight, score = 0.0, 0.0
        for c in range(k):
            left = space.left[m, c]
            space.terms[m, c] = term = xlgx(left, lookup) + xlgx(known[c] - left, lookup)
            left_weight += left
            score += term
        score -= xlgx(left_weight, lookup) + xlgx(known_weight - left_weight, lookup)
        boundaries[m]["weight"], boundaries[m]["score"] = left_weight, score
        to_beat = max(to_beat, score)

    # Step 3. Cuts are met from left to right, so that a tie goes to the lowest.
    margin = GAIN_TOLERANCE * weight
    best, best_at, best_weight = -math.inf, 0, 0.0
    for m in range(n_boundaries):
        boundary = boundaries[m]
        if boundary["score"] > best + margin:
            best, best_at, best_weight = boundary["score"], boundary["at"], boundary["weight"]
        if m + 1 == n_boundaries or boundaries[m + 1]["n_before"] == boundary["n_before"] + 1:
            continue  # no cut lies inside this block

        lefts, terms = space.left[m], space.terms[m]
        middle = 0.5 * (boundary["weight"] + boundaries[m + 1]["weight"])
        middle = max(boundary["weight"], float(np.int64(middle)))  # so that it is in the table
        bound = _block_bound(space.left, space.terms, m, k, middle, known_weight - middle, lookup)
        if bound < max(to_beat, best) - 10 * margin:  # ample room for the rounding of the bound
            continue

        block = entries[boundary["at"] : boundaries[m + 1]["at"]]
        if signs.size:
            score, i, left_weight = scan_signed(block, signs, lefts, known, best, margin, lookup)
            if i:
                best, best_at, best_weight = score, boundary["at"] + i, left_weight
            continue
        left_weight, summed = boundary["weight"], 0.0
        for c in range(k):
            summed += terms[c]
        for i in range(block.size - 1):
            case = cases[block[i] >> ROW_SHIFT]
            local = case["local"]  # only this class's term changes as the cut passes the case
            lefts[local] = left = lefts[local] + case["weight"]
            term = xlgx(left, lookup) + xlgx(known[local] - left, lookup)
            summed += term - terms[local]
            terms[local] = term
            left_weight += case["weight"]
            if block[i + 1] & RISES:
                score = (
                    summed - xlgx(left_weight, lookup) - xlgx(known_weight - left_weight, lookup)
                )
                if score > best + margin:
                    best, best_at, best_weight = score, boundary["at"] + i + 1, left_weight

    return gain_and_split_info(
        best - break_even, weight, known_weight, best_weight, best_at, lookup
    )


@helper
def _block_bound(
    lefts: Floats, terms: Floats, m: int, k: int, near: float, far: float, lookup: Floats
) -> Any:
    """An upper bound on the scores between boundary m and the next.

    `near` and `far` are the weights left and right of any point in the block. The part of the score
    that depends on those weights is concave, so it lies under its tangent at that point. With the
    tangent in its place, each class's part is convex, and so is largest at one end of the block.
    """
    near_term, far_term = xlgx(near, lookup), xlgx(far, lookup)
    slope = far_term / far - near_term / near
    bound = -near_term - far_term - slope * near
    for c in range(k):
        bound += max(terms[m, c] + slope * lefts[m, c], terms[m + 1, c] + slope * lefts[m + 1, c])
    return bound


@helper
def _count_blocks(
    entries: Array,
    cases: Array,
    signs: Array,
    side: float,
    k: int,
    boundaries: Array,
    lefts: Floats,
) -> int:
    """Step 1: fill `boundaries` and `lefts` (boundaries x classes), and return how many there are.

    The first and last boundaries are the first and last cuts that leave `side` on both sides.
    `signs` is empty, unless the cases are also held as bytes.
    """
    last, right_weight = entries.size, 0.0
    # `side` is positive, so `last` has moved before its entry is read.
    while last > 0 and (right_weight < side or not entries[last] & RISES):
        last -= 1
        right_weight += cases[entries[last] >> ROW_SHIFT]["weight"]

    left = lefts[0]
    for c in range(k):
        left[c] = 0.0
    at, left_weight = 0, 0.0
    while at < last and left_weight < side:
        case = cases[entries[at] >> ROW_SHIFT]
        left[case["local"]] += case["weight"]
        left_weight += case["weight"]
        at += 1
    if left_weight < side:
        return 0

    length = max(_MIN_BLOCK_LENGTH, int(math.sqrt(entries.size)))
    n_boundaries, n_cuts, stop = 0, np.int64(0), at
    while True:
        while not entries[stop] & RISES:
            stop += 1
        block = entries[at:stop]
        if signs.size:
            n_cuts += count_signed(block, signs, left)
        else:
            for i in range(block.size):
                case = cases[block[i] >> ROW_SHIFT]
                left[case["local"]] += case["weight"]
                n_cuts += np.int64(block[i]) & RISES
        boundaries[n_boundaries]["at"], boundaries[n_boundaries]["n_before"] = stop, n_cuts
        n_boundaries += 1
        if stop == last:
            return n_boundaries
        for c in range(k):
            lefts[n_boundaries, c] = left[c]
        left, at, stop = lefts[n_boundaries], stop, min(stop + length, last)


@helper
def fill_signs(cases: Array, signs: Array) -> None:
    for i in range(cases.size):
        signs[i] = np.int64(cases[i]["weight"]) * (1 - 2 * np.int64(cases[i]["local"]))


@helper
def count_signed(block: Array, signs: Array, lefts: Floats) -> Any:
    """Add the block's class weights to `lefts`, and return how often its value rises."""
    lead = first = n_rises = np.int64(0)
    for i in range(block.size):
        signed: Any = np.int64(signs[block[i] >> _SHIFT])
        lead += signed
        first += max(signed, 0)
    for i in range(block.size):  # on its own, this loop is done in vectors
        n_rises += np.int64(block[i]) & RISES
    lefts[0] += first
    lefts[1] += first - lead
    return n_rises


@helper
def scan_signed(
    block: Array,
    signs: Array,
    lefts: Floats,
    known: Floats,
    best: float,
    margin: float,
    lookup: Floats,
) -> tuple[float, int, float]:
    """Score every cut inside a block of entries, given the two class weights left of it.

    Return the best score, its place in the block (0 if none beats `best`), and its left weight.
    """
    first, second = np.uint64(lefts[0]), np.uint64(lefts[1])
    all_first, all_second = np.uint64(known[0]), np.uint64(known[1])
    best_at, best_weight, is_tabulated = 0, np.uint64(0), known[0] + known[1] < lookup.size
    for i in range(block.size - 1):
        signed: Any = np.int64(signs[block[i] >> _SHIFT])
        first += np.uint64(max(signed, 0))
        second += np.uint64(max(-signed, 0))
        far_first, far_second = all_first - first, all_second - second
        if is_tabulated:  # scoring every place is cheaper than a jump
            score = lookup[first] + lookup[second] - lookup[first + second]
            score += lookup[far_first] + lookup[far_second] - lookup[far_first + far_second]
        elif block[i + 1] & RISES:
            score = _side(first, second, lookup) + _side(far_first, far_second, lookup)
        else:
            continue
        if score > best + margin and block[i + 1] & RISES:
            best, best_at, best_weight = score, i + 1, first + second
    return best, best_at, float(best_weight)


@helper
def _side(first: Any, second: Any, lookup: Floats) -> float:
    """Minus the information in one side of a cut, given its two class weights."""
    return (
        xlgx(float(first), lookup)
        + xlgx(float(second), lookup)
        - xlgx(float(first + second), lookup)
    )
