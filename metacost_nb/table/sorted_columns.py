"""A numeric column as a *lane*: its rows in rising order of value, with the missing ones last.

An entry is `row << 2`, plus `RISES` where the value differs from the one before and `MISSING` where
there is none. That is each row's rank in 32 bits, and it survives taking any subset of the rows.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel

RISES = 1
MISSING = 2
ROW_SHIFT = 2
MAX_ROWS = 2**30 - 1

# Reading one column of a large table takes nearly as long as reading two.
_COLUMNS_A_PASS = 2
_MAGNITUDE = 2**63 - 1
_INFINITY = 0x7FF << 52  # no column holds it, so it can stand for missing


def sort_columns(matrix: Floats, columns: Ints, lanes: Array) -> list[int]:
    """Write these columns' lanes, and return their numbers of distinct values.

    Sorting integers is several times quicker than `argsort`, so each row's number rides in the
    last bits of an integer that sorts like its value. The bits that it displaces are its *tail*.
    """
    shape = min(len(columns), _COLUMNS_A_PASS), len(matrix)
    all_keys, all_tails = np.empty(shape, np.int64), np.empty(shape, np.uint32)
    row_bits, counts = (1 << len(matrix).bit_length()) - 1, []
    for slot, lane in enumerate(lanes):
        checkpoint()
        if slot % _COLUMNS_A_PASS == 0:
            batch = columns[slot : slot + _COLUMNS_A_PASS]
            _pack(matrix.view(np.int64), batch, row_bits, all_keys, all_tails)
        keys, tails = all_keys[slot % _COLUMNS_A_PASS], all_tails[slot % _COLUMNS_A_PASS]
        keys.sort()
        while (count := _unpack(keys, tails, row_bits, lane)) < 0:
            whole = keys & ~row_bits | tails.take(keys & row_bits)
            keys = keys.take(np.argsort(whole, kind="stable"))
        counts.append(count)
    return counts


@kernel
def _pack(bits: Ints, columns: Ints, row_bits: int, keys: Ints, tails: Array) -> None:
    for row in range(bits.shape[0]):
        for slot in range(columns.size):
            value = bits[row, np.uint64(columns[slot])]
            size = value & _MAGNITUDE
            key = _INFINITY if size > _INFINITY else -size if value < 0 else size
            keys[slot, row], tails[slot, row] = key & ~row_bits | row, key & row_bits


@kernel
def _unpack(keys: Ints, tails: Array, row_bits: int, lane: Array) -> int:
    """The number of distinct values, or -1 if some that differ only in tail are misplaced."""
    n_values, n_falls, last = 0, 0, -_MAGNITUDE
    for i in range(keys.size):
        row = keys[i] & row_bits
        key = keys[i] ^ row | np.int64(tails[np.uint64(row)])
        lane[i] = row << ROW_SHIFT | RISES * (key > last) | MISSING * (key == _INFINITY)
        n_values += key > last
        n_falls += key < last
        last = key
    return -1 if n_falls else int(n_values - (last == _INFINITY))
