"""A numeric column as a *lane*: its rows in rising order of value, with the missing ones last.

An entry is `row << 2`, plus `RISES` where the value differs from the one before and `MISSING` where
there is none. That is each row's rank in 32 bits, and it survives taking any subset of the rows.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.core.arrays import Array, Floats, Ints
from metacost_nb.core.jit import kernel

RISES = 1
MISSING = 2
ROW_SHIFT = 2
MAX_ROWS = 2**30 - 1

_MAGNITUDE = 2**63 - 1
_INFINITY = 0x7FF << 52  # no column holds it, so it can stand for missing


def sort_column(matrix: Floats, j: int, lane: Array) -> int:
    """Write the column's lane, and return its number of distinct values.

    Sorting integers is several times quicker than `argsort`, so each row's number rides in the
    last bits of an integer that sorts like its value. The bits that it displaces are its *tail*.
    """
    keys, tails = np.empty(len(lane), np.int64), np.empty(len(lane), np.uint32)
    row_bits = (1 << len(lane).bit_length()) - 1
    _pack(matrix.view(np.int64), j, row_bits, keys, tails)
    keys.sort()
    while (n_values := _unpack(keys, tails, row_bits, lane)) < 0:
        whole = keys & ~row_bits | tails.take(keys & row_bits)
        keys = keys.take(np.argsort(whole, kind="stable"))
    return n_values


@kernel
def _pack(bits: Ints, j: int, row_bits: int, keys: Ints, tails: Array) -> None:
    for row in range(keys.size):
        size = bits[row, j] & _MAGNITUDE
        key = _INFINITY if size > _INFINITY else -size if bits[row, j] < 0 else size
        keys[row], tails[row] = key & ~row_bits | row, key & row_bits


@kernel
def _unpack(keys: Ints, tails: Array, row_bits: int, lane: Array) -> int:
    """The number of distinct values, or -1 if some that differ only in their tails are misplaced."""
    n_values, n_falls, last = 0, 0, -_MAGNITUDE
    for i in range(keys.size):
        row = keys[i] & row_bits
        key = keys[i] ^ row | np.int64(tails[np.uint64(row)])
        lane[i] = row << ROW_SHIFT | RISES * (key > last) | MISSING * (key == _INFINITY)
        n_values += key > last
        n_falls += key < last
        last = key
    return -1 if n_falls else int(n_values - (last == _INFINITY))
