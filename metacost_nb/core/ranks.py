"""The sorted encoding of a training table, which every resample shares.

A numeric column is a *lane*: its rows in rising order of value, with the missing ones last. An
entry is `row << 2`, plus `RISES` where the value differs from the one before and `MISSING` where
there is none. That is each row's rank in 32 bits, and it survives taking any subset of the rows.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from metacost_nb.core.arrays import Array, Floats, Frozen, Ints
from metacost_nb.core.batches import checkpoint
from metacost_nb.core.schema import Schema

RISES = 1
MISSING = 2
ROW_SHIFT = 2
MAX_ROWS = 2**30 - 1
# Within these limits, counting a node's rows by code is quicker than keeping them sorted.
MOST_CODED_VALUES = 512
ROWS_A_CODED_VALUE = 8


class Ranks(Frozen):
    """A column that is categorical, or has few values, also has a code for each row."""

    lanes: Array  # numeric columns x rows; the first `n_uncoded` are those without codes
    n_uncoded: int
    codes: Array  # coded columns x rows; a missing value's code is `n_values`
    lane_slots: Ints  # each column's place in `lanes`, or -1
    code_slots: Ints  # and in `codes`
    n_values: Ints
    n_categories: Ints  # -1 for a numeric column

    def __init__(self, matrix: Floats, schema: Schema) -> None:
        n_categories = np.array([-1 if c is None else len(c) for c in schema.categories], np.int64)
        n_values, lane_slots = n_categories.copy(), np.full(len(n_categories), -1, np.int64)
        lanes = np.empty((np.count_nonzero(n_categories < 0), len(matrix)), np.uint32)
        is_coded, free = n_categories >= 0, deque(range(len(lanes)))
        for j in np.flatnonzero(~is_coded):
            checkpoint()
            lane, n_values[j] = _lane(matrix[:, j] + 0.0)  # adding 0 turns -0 into 0
            is_coded[j] = n_values[j] <= min(MOST_CODED_VALUES, len(matrix) / ROWS_A_CODED_VALUE)
            lane_slots[j] = free.pop() if is_coded[j] else free.popleft()
            lanes[lane_slots[j]] = lane
        codes = np.empty((np.count_nonzero(is_coded), len(matrix)), np.uint32)
        for column, j in zip(codes, np.flatnonzero(is_coded), strict=True):
            if n_categories[j] < 0:
                lane = lanes[lane_slots[j]]
                column[(lane >> ROW_SHIFT).astype(np.intp)] = (lane & RISES).cumsum() - 1
            else:
                column[:] = np.fmin(matrix[:, j], n_values[j])  # fmin passes over NaN
        super().__init__(
            lanes=lanes,
            n_uncoded=len(is_coded) - len(codes),
            codes=codes,
            lane_slots=lane_slots,
            code_slots=np.where(is_coded, is_coded.cumsum(dtype=np.int64) - 1, -1),
            n_values=n_values,
            n_categories=n_categories,
        )


def _lane(column: Floats) -> tuple[Array, int]:
    """The column's lane, and its number of distinct values. The column is overwritten."""
    missing = np.isnan(column)
    n_known = len(column) - np.count_nonzero(missing)
    if n_known < len(column):
        column[missing] = np.inf
    order, values = _sorted(column)
    lane, rises = order.astype(np.uint32), values[1:] != values[:-1]
    lane <<= ROW_SHIFT
    lane[0] |= RISES
    lane[1:] |= rises
    lane[n_known:] |= MISSING
    return lane, int(np.count_nonzero(rises) + (n_known == len(column)))


def _sorted(column: Floats) -> tuple[Ints, Floats]:
    """The stable order, and the values in it.

    Sorting integers is several times quicker than `argsort`, so each row's number rides in the
    last bits of an integer that sorts like its value.
    """
    keys = column.view(np.int64) >> 63
    keys &= 2**63 - 1
    keys ^= column.view(np.int64)
    row_bits = (1 << len(column).bit_length()) - 1
    keys &= ~row_bits
    keys |= np.arange(len(column))
    keys.sort()
    keys &= row_bits
    values = column.take(keys)
    if (values[1:] < values[:-1]).any():  # some differ only in the bits that were given up
        repair = np.argsort(values, kind="stable")
        return keys[repair], values[repair]
    return keys, values
