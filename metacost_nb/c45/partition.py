"""Divides a node's cases, and its sorted lanes, between two sets of branches.

A test of many branches is halved again and again, so this one branch-free pass serves them all.
Inside a node, a lane's entries hold places among the node's cases, not rows of the table.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.nodes import UNKNOWN, branch_of
from metacost_nb.core.arrays import Array, Floats
from metacost_nb.core.jit import helper, kernel
from metacost_nb.core.ranks import MISSING, RISES, ROW_SHIFT

# A move is a case's new place << ROW_SHIFT, plus this bit if it goes to that side at all.
_GOES = 1


def sample_lanes(lanes: Array, rows: Array, room: int) -> Array:
    """The table's lanes cut down to these rows, each with `room` entries to work in."""
    taken = np.empty((len(lanes), room), np.uint32)
    if len(rows) == lanes.shape[1]:
        taken[:, : len(rows)] = lanes
    elif len(lanes):
        moves = np.zeros((lanes.shape[1], 2), np.uint32)
        moves[rows, 0] = np.arange(len(rows)) << ROW_SHIFT | _GOES
        _take_rows(lanes, moves, taken)
    return taken


@kernel
def _take_rows(lanes: Array, moves: Array, taken: Array) -> None:
    for slot in range(lanes.shape[0]):
        _sift(lanes[slot], moves, taken[slot], taken[slot, -1:])


@helper
def _sift(lane: Array, moves: Array, left: Array, right: Array) -> None:
    """Deal a lane to two sides in order. Each needs one spare entry; `left` may be the lane."""
    n_left = n_right = left_rises = right_rises = np.uint64(0)
    for i in range(lane.size):
        entry = np.uint64(lane[i])
        place = entry >> np.uint64(ROW_SHIFT)
        to_left, to_right = np.uint64(moves[place, 0]), np.uint64(moves[place, 1])
        rises, missing = entry & np.uint64(RISES), entry & np.uint64(MISSING)
        goes_left, goes_right = to_left & np.uint64(_GOES), to_right & np.uint64(_GOES)
        # A rise at an entry that a side skips passes to the next entry that it takes.
        left_rises |= rises
        right_rises |= rises
        left[n_left] = to_left ^ goes_left | missing | left_rises
        right[n_right] = to_right ^ goes_right | missing | right_rises
        n_left += goes_left
        n_right += goes_right
        left_rises &= ~goes_left
        right_rises &= ~goes_right


@helper
def plan_sides(
    node: Any, routes: Array, matrix: Floats, cases: Array, first_right: int, moves: Array
) -> tuple[int, int, float, float]:
    """Note each case's sides in `moves`. Return each side's size, and its share of the unknowns."""
    n_left, n_right, left_weight, right_weight = 0, 0, 0.0, 0.0
    values, threshold, is_cut = matrix[:, node["feature"]], node["threshold"], node["n_routes"] == 0
    for i in range(cases.size):
        case = cases[i]
        value = values[case["row"]]
        is_left, is_right = value <= threshold, value > threshold
        if not is_cut:
            branch = branch_of(node, routes, value)
            is_left, is_right = (branch != UNKNOWN) & (branch < first_right), branch >= first_right
        moves[i, 0], moves[i, 1] = not is_right, not is_left
        n_left += is_left
        n_right += is_right
        left_weight += case["weight"] * is_left
        right_weight += case["weight"] * is_right
    n_unknown, known_weight = cases.size - n_left - n_right, left_weight + right_weight
    if known_weight == 0.0:
        return 0, 0, 0.0, 0.0
    n_left += n_unknown if n_left else 0
    n_right += n_unknown if n_right else 0
    return n_left, n_right, left_weight / known_weight, right_weight / known_weight


@helper
def move_to_sides(
    cases: Array, lanes: Array, start: int, size: int, plan: Any, moves: Array, spare: Any
) -> None:
    """Carry out a plan. The left side stays at `start`, and the right side follows it."""
    n_left, n_right, left_share, right_share = plan
    spare_cases, spare_lane = spare
    here = cases[start:]
    at_left = at_right = np.uint64(0)
    for i in range(size):
        goes_left, goes_right = np.uint64(moves[i, 0]), np.uint64(moves[i, 1])
        spare_cases[at_right] = here[i]
        here[at_left] = here[i]
        if goes_left & goes_right:
            here[at_left]["weight"] *= left_share
            spare_cases[at_right]["weight"] *= right_share
            goes_left, goes_right = np.uint64(n_left > 0), np.uint64(n_right > 0)
        moves[i, 0] = at_left << np.uint64(ROW_SHIFT) | goes_left
        moves[i, 1] = at_right << np.uint64(ROW_SHIFT) | goes_right
        at_left += goes_left
        at_right += goes_right
    here = cases[start + n_left :]
    for i in range(n_right):
        here[i] = spare_cases[i]
    for slot in range(lanes.shape[0]):
        lane = lanes[slot, start:]
        _sift(lane[:size], moves, lane, spare_lane)
        lane = lane[n_left:]
        for i in range(n_right):
            lane[i] = spare_lane[i]
