"""The price of sending more whole rows down a pruned subtree.

Adding a row never lowers a leaf's pessimistic errors, so a trial can stop once it has lost.
That fails at the very lowest confidences, where the estimate for no errors passes that for one.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from metacost_nb.c45.descent import ROWS_ABREAST, follow
from metacost_nb.c45.nodes import TreeArrays
from metacost_nb.c45.pessimism import Caution, pessimistic_errors
from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.runtime.jit import helper

LEAST_STEADY_CONFIDENCE = 1e-5


class TrialSpace(NamedTuple):
    reached: Ints  # the leaves that rows have been added to
    slots: Ints  # by node: its place among those, if it is there
    tallies: Floats  # and their class weights
    rows: Ints
    stops: Ints
    active: Words
    fetched: Floats


def trial_space(n_nodes: int, n_classes: int) -> TrialSpace:
    reached, slots = np.zeros((2, n_nodes), np.int64)
    rows, stops = np.empty((2, ROWS_ABREAST), np.int64)
    tallies = np.empty((n_nodes, n_classes))
    active, fetched = np.empty(ROWS_ABREAST, np.uint64), np.empty(ROWS_ABREAST)
    return TrialSpace(reached, slots, tallies, rows, stops, active, fetched)


@helper
def added_errors(
    shape: TreeArrays,
    matrix: Floats,
    top: int,
    cases: Array,
    first: int,
    visits: Array,
    enough: float,
    caution: Caution,
    space: TrialSpace,
) -> float:
    """What the cases from `first` on add to the errors below `top`, or any sum past `enough`.

    Its own cases are among them, and are passed over. The result is NaN if one meets a test of a
    value that it lacks.
    """
    nodes, routes, counts = shape
    reached, slots, tallies, rows, stops, active = space[:6]
    own, n_own = visits[top]["start"], visits[top]["stop"] - visits[top]["start"]
    if caution.log_confidence < math.log(LEAST_STEADY_CONFIDENCE):
        enough = math.inf
    n_reached, done, end, rise = 0, first, cases.size - n_own, 0.0
    while done < end and rise <= enough:
        pause = min(end, done + max(2 * ROWS_ABREAST, (done - first) >> 1))
        while done < pause:
            count = min(ROWS_ABREAST, pause - done)
            for i in range(count):
                rows[i], stops[i] = cases[done + i + n_own * (done + i >= own)]["row"], top
            _fetch(matrix, rows[:count], space.fetched)
            follow(nodes, routes, matrix, rows[:count], active, stops)
            for i in range(count):
                leaf, case = stops[i], cases[done + i + n_own * (done + i >= own)]
                if nodes[leaf]["n_children"] > 0:
                    return np.nan
                if slots[leaf] >= n_reached or reached[slots[leaf]] != leaf:
                    slots[leaf], reached[n_reached] = n_reached, leaf
                    for c in range(counts.shape[1]):
                        tallies[n_reached, c] = counts[leaf, c]
                    n_reached += 1
                tallies[slots[leaf], case["label"]] += case["weight"]
            done += count

        rise = 0.0
        for slot in range(n_reached):
            weight, most = 0.0, 0.0
            for c in range(counts.shape[1]):
                weight, most = weight + tallies[slot, c], max(most, tallies[slot, c])
            rise += pessimistic_errors(weight, weight - most, caution)
            rise -= visits[reached[slot]]["errors"]
    return rise


@helper
def _fetch(matrix: Floats, rows: Ints, fetched: Floats) -> None:
    """Bring scattered rows into the cache. In so short a loop, many reads are under way at once."""
    middle, last = np.uint64(matrix.shape[1] >> 1), np.uint64(matrix.shape[1] - 1)
    for i in range(rows.size):
        row = matrix[np.uint64(rows[i])]
        fetched[i] = max(row[0], row[middle], row[last])
