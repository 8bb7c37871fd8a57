"""Sets of rows as bitsets: a 64-bit word holds 64 rows, a bit for each."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.runtime.jit import helper, inlined

ZERO, ONE = np.uint64(0), np.uint64(1)
_NOT_NEGATIVE = int(np.iinfo(np.intp).max)  # a mask that tells the compiler so


@helper
def popcount(bits: Any) -> int:
    """The number of bits that are set, by Kernighan's method."""
    count = 0
    while bits:  # LLVM turns this loop into one instruction
        bits &= bits - ONE
        count += 1
    return count


@helper
def lowest_bit(bits: Any) -> int:
    """The position of the lowest bit that is set (a count of trailing zeros)."""
    return popcount(~bits & (bits - ONE))


@helper
def gather(matrix: Floats, rows: Ints, feature: int, values: Floats) -> None:
    """Copy one column at `rows` into `values`."""
    column = matrix[:, feature]
    for b in range(rows.size):
        values[b] = column[rows[b] & _NOT_NEGATIVE]


@inlined
def meeting(condition: Any, members: Array, values: Floats) -> Any:
    """The bitset of those of up to 64 `values` that meet a CONDITION record.

    All are compared with its interval. If it lists `members` (sorted category codes), those
    inside the interval are then looked up by binary search. "Is missing" takes the NaNs.
    """
    low, high, met = condition["low"], condition["high"], ZERO
    if condition["n_members"] < 0:
        for b in range(values.size):
            met |= np.uint64(values[b] != values[b]) << np.uint64(b)
        return met
    if values.size == 64:  # the same loop, which a fixed length makes a few vector compares
        for b in range(64):
            if low < values[b] <= high:
                met |= ONE << np.uint64(b)
    else:
        for b in range(values.size):
            if low < values[b] <= high:
                met |= ONE << np.uint64(b)
    to_look_up = met if condition["n_members"] else ZERO
    while to_look_up:
        b = lowest_bit(to_look_up)
        to_look_up &= to_look_up - ONE
        first = np.int64(condition["first_member"])
        last = first + condition["n_members"] - 1
        while first < last:
            middle = (first + last) >> 1
            if members[middle] < values[b]:
                first = middle + 1
            else:
                last = middle
        met ^= np.uint64(members[first] != values[b]) << np.uint64(b)
    return met
