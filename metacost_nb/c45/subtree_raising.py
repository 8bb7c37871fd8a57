"""Prices subtree raising without routing again the rows that the subtree already has.

It needs whole rows, not fractions. Adding a row never lowers a leaf's pessimistic errors, so the
pricing can stop as soon as raising has lost.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from metacost_nb.c45.descent import ROWS_PER_BLOCK, follow
from metacost_nb.c45.measures import PruningConfidence, pessimistic_errors
from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.runtime.jit import helper

TOLERANCE = 0.1  # release 8 takes the smaller tree unless it adds more errors than this
# Below this, the estimate for no errors can pass that for one, so pricing may not stop early.
MIN_MONOTONE_CONFIDENCE = 1e-5


class RaisingSpace(NamedTuple):
    reached: Ints  # the leaves that rows have been added to
    slots: Ints  # by node: its place among those, if it is there
    leaf_counts: Floats  # and their class weights
    rows: Ints  # the last four are for one block of rows on its way down
    stops: Ints
    active: Words
    fetched: Floats


def raising_space(n_nodes: int, n_classes: int) -> RaisingSpace:
    reached, slots = np.zeros((2, n_nodes), np.intp)
    rows, stops = np.empty((2, ROWS_PER_BLOCK), np.intp)
    leaf_counts = np.empty((n_nodes, n_classes))
    active, fetched = np.empty(ROWS_PER_BLOCK, np.uint64), np.empty(ROWS_PER_BLOCK)
    return RaisingSpace(reached, slots, leaf_counts, rows, stops, active, fetched)


@helper
def added_errors(
    nodes: Array,
    routes: Array | None,
    counts: Floats,
    matrix: Floats,
    cases: Array,
    visits: Array,
    at: int,
    confidence: PruningConfidence,
    space: RaisingSpace,
) -> float:
    """What the cases of node `at`'s other branches would add to the errors of its heaviest.

    It returns early once the sum is too large for raising to win. The result is NaN if a case meets
    a test of a value that it lacks.
    """
    reached, slots, leaf_counts, rows, stops, active = space[:6]
    top, first = visits[at]["heaviest"], visits[at]["start"]
    enough = visits[at]["errors"] + 2 * TOLERANCE - visits[top]["errors"]
    own, n_own = visits[top]["start"], visits[top]["stop"] - visits[top]["start"]
    if confidence.log_confidence < math.log(MIN_MONOTONE_CONFIDENCE):
        enough = math.inf
    n_reached, done, end, rise = 0, first, visits[at]["stop"] - n_own, 0.0
    while done < end and rise <= enough:
        # The errors are summed again each time that half as many cases again have been added.
        pause = min(end, done + max(2 * ROWS_PER_BLOCK, (done - first) >> 1))
        while done < pause:
            count = min(ROWS_PER_BLOCK, pause - done)
            for i in range(count):
                rows[i], stops[i] = cases[done + i + n_own * (done + i >= own)]["row"], top
            _prefetch(matrix, rows[:count], space.fetched)
            follow(nodes, routes, matrix, rows[:count], active, stops)
            for i in range(count):
                leaf, case = stops[i], cases[done + i + n_own * (done + i >= own)]
                if nodes[leaf]["n_children"] > 0:
                    return np.nan
                if slots[leaf] >= n_reached or reached[slots[leaf]] != leaf:
                    slots[leaf], reached[n_reached] = n_reached, leaf
                    for c in range(counts.shape[1]):
                        leaf_counts[n_reached, c] = counts[leaf, c]
                    n_reached += 1
                leaf_counts[slots[leaf], case["label"]] += case["weight"]
            done += count

        rise = 0.0
        for slot in range(n_reached):
            weight, most = 0.0, 0.0
            for c in range(counts.shape[1]):
                weight, most = weight + leaf_counts[slot, c], max(most, leaf_counts[slot, c])
            rise += pessimistic_errors(weight, weight - most, confidence)
            rise -= visits[reached[slot]]["errors"]
    return rise


@helper
def _prefetch(matrix: Floats, rows: Ints, fetched: Floats) -> None:
    """Bring scattered rows into the cache. In so short a loop, many reads are under way at once."""
    middle, last = np.uint64(matrix.shape[1] >> 1), np.uint64(matrix.shape[1] - 1)
    for i in range(rows.size):
        row = matrix[np.uint64(rows[i])]
        fetched[i] = max(row[0], row[middle], row[last])
