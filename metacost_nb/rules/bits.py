"""Words of 64 rows, a bit for each."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.runtime.jit import helper, inlined

ZERO, ONE = np.uint64(0), np.uint64(1)


@helper
def popcount(bits: Any) -> int:
    count = 0
    while bits:  # LLVM turns this loop into one instruction
        bits &= bits - ONE
        count += 1
    return count


@helper
def lowest_bit(bits: Any) -> int:
    return popcount(~bits & (bits - ONE))


@helper
def gather(matrix: Floats, rows: Ints, feature: int, values: Floats) -> None:
    for b in range(rows.size):
        values[b] = matrix[np.uint64(rows[b]), np.uint64(feature)]


@inlined
def meeting(condition: Any, members: Array, values: Floats) -> Any:
    """Which of up to 64 values meet a CONDITION."""
    low, high, met = condition["low"], condition["high"], ZERO
    if values.size == 64:  # the same loop, which a fixed length makes a few vector compares
        for b in range(64):
            met |= np.uint64((low < values[b]) & (values[b] <= high)) << np.uint64(b)
    else:
        for b in range(values.size):
            met |= np.uint64((low < values[b]) & (values[b] <= high)) << np.uint64(b)
    doubtful = met if condition["n_members"] else ZERO
    while doubtful:
        b = lowest_bit(doubtful)
        doubtful &= doubtful - ONE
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
