"""Stable partition of a node's cases, and of its sorted columns, into a left and a right side.

A test of many branches is halved again and again, so this one two-way pass serves every test. A
case whose value is missing goes to both sides, with its weight shared between them.

While a tree grows, an entry of a sorted column holds a position among its node's cases, not a row
of the table. `moves` (by case) tells each entry its side and its new position.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.c45.nodes import branch_of
from metacost_nb.common.arrays import Array, Ints
from metacost_nb.rules.bits import ONE, ZERO
from metacost_nb.runtime.jit import helper, kernel
from metacost_nb.table.ranks import MISSING, RISES, ROW_SHIFT, Ranks

# A move is a case's new place << ROW_SHIFT, plus the sides that it goes to. Those that go to both
# come first on each, so that one place serves for both.
_LEFT, _RIGHT, _BOTH = 1, 2, 3
# Unsigned, for the loops without jumps: a signed index would cost them a test for being negative.
_SHIFT, _RISES, _MISSING = np.uint64(ROW_SHIFT), np.uint64(RISES), np.uint64(MISSING)
_PLACE = ~np.uint64(_BOTH)


def sample_sorted_columns(ranks: Ranks, rows: Ints, room: int) -> tuple[Array, Ints]:
    """The table's sorted columns cut down to these rows, each with `room` entries to work in.

    Also the number of distinct values that is left in each, with missing as one more.
    """
    whole = ranks.sorted_columns
    taken, n_distinct = np.empty((len(whole), room), np.uint32), np.zeros(len(whole), np.intp)
    if len(whole) and len(rows) == whole.shape[1]:
        taken[:, : len(rows)] = whole
        n_distinct = ranks.n_values[ranks.sorted_slots >= 0] + (whole[:, -1] & MISSING > 0)
    elif len(whole):
        moves = np.zeros(whole.shape[1], np.uint32)
        moves[rows] = np.arange(len(rows)) << ROW_SHIFT | _LEFT
        _take_rows(whole, moves, taken, n_distinct)
    return taken, n_distinct


@kernel
def _take_rows(sorted_columns: Array, moves: Array, taken: Array, n_distinct: Ints) -> None:
    """Stable filter of `sorted_columns` (columns x table rows) into `taken` (columns x room).

    `moves` sends each row of the sample left, and the other rows nowhere. It works as
    `_partition_entries` does, with one side.
    """
    for slot in range(sorted_columns.shape[0]):
        entries, left = sorted_columns[slot], taken[slot]
        n_left = n_rises = rises = ZERO
        for i in range(entries.size):
            entry = np.uint64(entries[i])
            move = np.uint64(moves[entry >> _SHIFT])
            is_taken = move & ONE
            rises |= entry & _RISES
            left[n_left] = move ^ is_taken | entry & _MISSING | rises
            n_left += is_taken
            n_rises += rises & is_taken
            rises &= ~is_taken
        n_distinct[slot] = n_rises


@helper
def _partition_entries(entries: Array, moves: Array, left: Array, right: Array) -> None:
    """Copy each entry to its sides, in order, with no jump that depends on the data.

    Each entry is written to both, but only a side that takes it advances. So each needs room for
    one entry more. `left` may be `entries` itself.
    """
    n_left = n_right = left_rises = right_rises = ZERO
    for i in range(entries.size):
        entry = np.uint64(entries[i])
        move = np.uint64(moves[entry >> _SHIFT])
        goes_left, goes_right = move & ONE, move >> ONE & ONE
        moved = move & _PLACE | entry & _MISSING
        # A rise at an entry that a side skips passes to the next entry that it takes.
        left_rises |= entry & _RISES
        right_rises |= entry & _RISES
        left[n_left] = moved | left_rises
        right[n_right] = moved | right_rises
        n_left += goes_left
        n_right += goes_right
        left_rises &= ~goes_left
        right_rises &= ~goes_right


@helper
def _partition_known_entries(entries: Array, moves: Array, right: Array) -> None:
    """`_partition_entries` in place and a quarter quicker, where no value is missing."""
    n_left = left_rises = right_rises = ZERO
    for i in range(entries.size):
        entry = np.uint64(entries[i])
        move = np.uint64(moves[entry >> _SHIFT])
        goes_left, moved = move & ONE, move & _PLACE
        left_rises |= entry & _RISES
        right_rises |= entry & _RISES
        entries[n_left] = moved | left_rises
        right[np.uint64(i) - n_left] = moved | right_rises
        n_left += goes_left
        left_rises &= ~goes_left
        right_rises &= goes_left


@helper
def sides_by_entry(entries: Array, first_right: int, moves: Array) -> None:
    """Write to `moves` each case's side of a cut before that entry of a sorted column."""
    for i in range(moves.size):
        side = _LEFT if i < first_right else _RIGHT
        moves[entries[i] >> ROW_SHIFT] = _BOTH if entries[i] & MISSING else side


@helper
def sides_by_cut(column: Any, codes: Array, cases: Array, moves: Array) -> None:
    """Likewise for the cut recorded in a coded COLUMN, whose `codes` are by table row."""
    missing, low = column["n_values"], column["low"]
    for i in range(moves.size):
        code = np.int64(codes[cases[i]["row"]])
        moves[i] = _BOTH if code == missing else _LEFT + (code > low)


@helper
def sides_by_category(
    node: Any, middle: int, routes: Array, codes: Array, missing: int, cases: Array, moves: Array
) -> None:
    """Likewise for a node's test on categories. Its branches from `middle` on are the right."""
    for i in range(moves.size):
        code = np.int64(codes[cases[i]["row"]])
        is_right = branch_of(node, routes, float(code)) >= middle
        moves[i] = _BOTH if code == missing else _LEFT + is_right


@helper
def count_sides(cases: Array, moves: Array) -> tuple[int, int, int]:
    """Each side's size, and how many cases go to both. None go to a side with no known case."""
    n_left, n_right = 0, 0
    for i in range(moves.size):
        n_left += moves[i] == _LEFT
        n_right += moves[i] == _RIGHT
    n_missing = moves.size - n_left - n_right
    for i in range(moves.size):
        if moves[i] != _BOTH and cases[i]["weight"] > 0.0:
            return n_left + n_missing * (n_left > 0), n_right + n_missing * (n_right > 0), n_missing
    return 0, 0, n_missing  # the known fractions have all underflowed, so there are no shares


@helper
def partition_cases(cases: Array, sizes: tuple[int, int, int], moves: Array, spare: Array) -> None:
    """Put the left side first in `cases` and the right after it. Add their places to `moves`."""
    (n_left, n_right, _), at_right = sizes, ZERO
    for i in range(moves.size):
        sides, at_left = np.uint64(moves[i]), np.uint64(i) - at_right
        spare[at_right] = cases[i]
        cases[at_left] = cases[i]
        moves[i] = (at_left if sides == _LEFT else at_right) << _SHIFT | sides
        at_right += sides >> ONE
    right = cases[n_left:]
    for i in range(n_right):
        right[i] = spare[i]


@helper
def partition_with_missing(
    cases: Array, sizes: tuple[int, int, int], moves: Array, spare: Array
) -> None:
    """Like `partition_cases`, but a missing value goes each way in proportion to known weight."""
    n_left, n_right, n_missing = sizes
    left, right = 0.0, 0.0
    for i in range(moves.size):
        spare[i] = cases[i]
        left += cases[i]["weight"] * (moves[i] == _LEFT)
        right += cases[i]["weight"] * (moves[i] == _RIGHT)
    at_left, at_right, at_both = n_missing, n_missing, 0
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
def partition_columns(
    sorted_columns: Array, start: int, sizes: tuple[int, int, int], moves: Array, spare: Array
) -> None:
    """Partition the node's part of each sorted column, which begins at `start`, like its cases."""
    for slot in range(sorted_columns.shape[0]):
        entries = sorted_columns[slot, start:]
        if sizes[2] or entries[moves.size - 1] & MISSING:
            _partition_entries(entries[: moves.size], moves, entries, spare)
        else:
            _partition_known_entries(entries[: moves.size], moves, spare)
        entries = entries[sizes[0] :]
        for i in range(sizes[1]):
            entries[i] = spare[i]
