"""Divides a node's cases, and its sorted lanes, between two sets of branches.

A test of many branches is halved again and again, so this one branch-free pass serves them all.
Inside a node, a lane's entries hold places among the node's cases, not rows of the table.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.nodes import CASE, branch_of
from metacost_nb.common.arrays import Array
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.table.sorted_columns import MISSING, RISES, ROW_SHIFT

# A move is a case's new place << ROW_SHIFT, plus the sides that it goes to. Those that go to both
# come first on each, so that one place serves for both.
_LEFT, _RIGHT, _BOTH = 1, 2, 3


class MoveSpace(NamedTuple):
    moves: Array
    cases: Array
    lane: Array


def move_space(n_cases: int) -> MoveSpace:
    moves, lane = np.empty((2, n_cases + 1), np.uint32)
    return MoveSpace(moves, np.empty(n_cases, CASE), lane)


def sample_lanes(lanes: Array, rows: Array, room: int) -> Array:
    """The table's lanes cut down to these rows, each with `room` entries to work in."""
    taken = np.empty((len(lanes), room), np.uint32)
    if len(rows) == lanes.shape[1]:
        taken[:, : len(rows)] = lanes
    elif len(lanes):
        moves = np.zeros(lanes.shape[1], np.uint32)
        moves[rows] = np.arange(len(rows)) << ROW_SHIFT | _LEFT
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
        move = np.uint64(moves[entry >> np.uint64(ROW_SHIFT)])
        goes_left, goes_right = move & np.uint64(_LEFT), move >> np.uint64(1) & np.uint64(1)
        moved = move & ~np.uint64(_BOTH) | entry & np.uint64(MISSING)
        # A rise at an entry that a side skips passes to the next entry that it takes.
        left_rises |= entry & np.uint64(RISES)
        right_rises |= entry & np.uint64(RISES)
        left[n_left] = moved | left_rises
        right[n_right] = moved | right_rises
        n_left += goes_left
        n_right += goes_right
        left_rises &= ~goes_left
        right_rises &= ~goes_right


@helper
def _sift_known(lane: Array, moves: Array, right: Array) -> None:
    """`_sift` in place, in a quarter fewer steps, where no value is missing and no case shared."""
    n_left = left_rises = right_rises = np.uint64(0)
    for i in range(lane.size):
        entry = np.uint64(lane[i])
        move = np.uint64(moves[entry >> np.uint64(ROW_SHIFT)])
        goes_left, moved = move & np.uint64(_LEFT), move & ~np.uint64(_BOTH)
        left_rises |= entry & np.uint64(RISES)
        right_rises |= entry & np.uint64(RISES)
        lane[n_left] = moved | left_rises
        right[np.uint64(i) - n_left] = moved | right_rises
        n_left += goes_left
        left_rises &= ~goes_left
        right_rises &= goes_left


@helper
def note_sides(
    task: Any,
    node: Any,
    column: Any,
    routes: Array,
    codes: Array,
    lanes: Array,
    cases: Array,
    moves: Array,
) -> None:
    """Which half of the task's branches each case takes, by the node's test on this column.

    A cut is read from the column's rating, which holds because a cut is dealt as soon as chosen.
    """
    if column["lane_slot"] >= 0:
        lane = lanes[column["lane_slot"], task["start"] :]
        for i in range(moves.size):
            side = _LEFT if i < column["high"] else _RIGHT
            moves[lane[i] >> ROW_SHIFT] = _BOTH if lane[i] & MISSING else side
        return
    by_row, missing, low = codes[column["code_slot"]], column["n_values"], column["low"]
    is_cut, first_right = (
        column["is_numeric"],
        ((task["low"] + task["high"]) >> 1) - node["first_child"],
    )
    for i in range(moves.size):
        code = np.int64(by_row[cases[i]["row"]])
        is_right = code > low if is_cut else branch_of(node, routes, float(code)) >= first_right
        moves[i] = _BOTH if code == missing else _LEFT + is_right


@helper
def count_sides(cases: Array, moves: Array) -> tuple[int, int, int]:
    """Each side's size, and how many cases go to both. None go to a side with no known case."""
    n_left, n_right = 0, 0
    for i in range(moves.size):
        n_left += moves[i] == _LEFT
        n_right += moves[i] == _RIGHT
    n_unknown = moves.size - n_left - n_right
    for i in range(moves.size):
        if moves[i] != _BOTH and cases[i]["weight"] > 0.0:
            return n_left + n_unknown * (n_left > 0), n_right + n_unknown * (n_right > 0), n_unknown
    return 0, 0, n_unknown  # the known fractions have all underflowed, so there are no shares


@helper
def move_cases(cases: Array, sizes: tuple[int, int, int], moves: Array, spare: Array) -> None:
    """Deal the first cases to the left side and, after it, the right. Complete their `moves`."""
    n_left, n_right, n_unknown = sizes
    if n_unknown:
        _share_out(cases, sizes, moves, spare)
        return
    at_right = np.uint64(0)
    for i in range(moves.size):
        sides, at_left = np.uint64(moves[i]), np.uint64(i) - at_right
        spare[at_right] = cases[i]
        cases[at_left] = cases[i]
        moves[i] = (at_left if sides == _LEFT else at_right) << np.uint64(ROW_SHIFT) | sides
        at_right += sides >> np.uint64(1)
    right = cases[n_left:]
    for i in range(n_right):
        right[i] = spare[i]


@helper
def _share_out(cases: Array, sizes: tuple[int, int, int], moves: Array, spare: Array) -> None:
    """`move_cases` where some are unknown. Those go each way in proportion to its known weight."""
    n_left, n_right, n_unknown = sizes
    left, right = 0.0, 0.0
    for i in range(moves.size):
        spare[i] = cases[i]
        left += cases[i]["weight"] * (moves[i] == _LEFT)
        right += cases[i]["weight"] * (moves[i] == _RIGHT)
    at_left, at_right, at_both = n_unknown, n_unknown, 0
    for i in range(moves.size):
        if moves[i] == _BOTH:
            if n_left:
                cases[at_both] = spare[i]
                cases[at_both]["weight"] *= left / (left + right)
            if n_right:
                cases[n_left + at_both] = spare[i]
                cases[n_left + at_both]["weight"] *= right / (left + right)
            moves[i] = at_both << ROW_SHIFT | _LEFT * (n_left > 0) | _RIGHT * (n_right > 0)
            at_both += 1
        else:
            is_right = int(moves[i] == _RIGHT)
            place = at_left + is_right * (at_right - at_left)
            cases[place + is_right * n_left] = spare[i]
            moves[i] |= place << ROW_SHIFT
            at_left, at_right = at_left + 1 - is_right, at_right + is_right


@helper
def move_lanes(
    lanes: Array, start: int, sizes: tuple[int, int, int], moves: Array, spare: Array
) -> None:
    for slot in range(lanes.shape[0]):
        lane = lanes[slot, start:]
        if sizes[2] or lane[moves.size - 1] & MISSING:
            _sift(lane[: moves.size], moves, lane, spare)
        else:
            _sift_known(lane[: moves.size], moves, spare)
        lane = lane[sizes[0] :]
        for i in range(sizes[1]):
            lane[i] = spare[i]
