"""The sorted encoding of a training table, which every resample shares.

A numeric column is a *lane*: its rows in rising order of value, with the missing ones last. An
entry is `row << 2`, plus `RISES` where the value differs from the one before and `MISSING` where
there is none. That is each row's rank in 32 bits, and it survives taking any subset of the rows.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.core.arrays import Array, Floats, Frozen, Ints
from metacost_nb.core.batches import checkpoint
from metacost_nb.core.schema import Schema

RISES = 1
MISSING = 2
ROW_SHIFT = 2
MAX_ROWS = 2**30 - 1


class Ranks(Frozen):
    lanes: Array  # numeric columns x rows
    codes: Array  # categorical columns x rows; a missing value is the count of categories
    slots: Ints  # each column's place in `lanes` or in `codes`
    n_categories: Ints  # -1 for a numeric column

    def __init__(self, matrix: Floats, schema: Schema) -> None:
        n_categories = np.array(
            [-1 if known is None else len(known) for known in schema.categories], np.int64
        )
        numeric = n_categories < 0
        slots = np.where(numeric, np.cumsum(numeric), np.cumsum(~numeric)).astype(np.int64) - 1
        lanes = np.empty((numeric.sum(), len(matrix)), np.uint32)
        codes = np.empty((len(slots) - len(lanes), len(matrix)), np.uint32)
        for j, slot in enumerate(slots):
            checkpoint()
            column = np.ascontiguousarray(matrix[:, j])
            if numeric[j]:
                _fill_lane(column, lanes[slot])
            else:
                codes[slot] = np.where(np.isnan(column), n_categories[j], column)
        super().__init__(lanes=lanes, codes=codes, slots=slots, n_categories=n_categories)


def _fill_lane(column: Floats, lane: Array) -> None:
    missing = np.isnan(column)
    n_known = len(column) - np.count_nonzero(missing)
    if n_known < len(column):
        column = np.where(missing, np.inf, column)
    order, values = _sorted(column)
    lane[:] = order
    lane <<= ROW_SHIFT
    lane[0] |= RISES
    lane[1:] |= values[1:] != values[:-1]
    lane[n_known:] |= MISSING


def _sorted(column: Floats) -> tuple[Ints, Floats]:
    """The stable order, and the values in it.

    Sorting integers is several times quicker than `argsort`, so each row's number rides in the
    last bits of an integer that sorts like its value.
    """
    keys = (column + 0.0).view(np.int64)  # adding 0 turns -0 into 0
    keys ^= keys >> 63 & (2**63 - 1)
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
