"""Presorting: each numeric column as a list of its rows by rising value, the missing ones last.

An *entry* of the list is the uint32 `row << ROW_SHIFT`, plus the flag `RISES` if its value differs
from the entry before, and `MISSING` if it has no value. Split search needs nothing more than that,
so it never reads the values themselves.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel

RISES = 1
MISSING = 2
ROW_SHIFT = 2
MAX_ROWS = 2**30 - 1  # what is left of 32 bits beside the two flags

# Reading one column of a large table takes nearly as long as reading two.
_COLUMNS_PER_PASS = 2
_MAGNITUDE = 2**63 - 1  # every bit of a float64 but its sign
_INFINITY = 0x7FF << 52  # no column holds it, so it can stand for missing


def sort_columns(matrix: Floats, columns: Ints, sorted_columns: Array) -> list[int]:
    """Fill `sorted_columns` (columns x rows), and return each column's number of distinct values.

    Sorting integers is several times quicker than `argsort`. So each value becomes an integer *key*
    that sorts as it does, with the row's number in its last bits. The bits that the row's number
    displaces are its *tail*, and matter only among values that are very nearly equal.
    """
    shape = min(len(columns), _COLUMNS_PER_PASS), len(matrix)
    all_keys, all_tails = np.empty(shape, np.int64), np.empty(shape, np.uint32)
    row_bits, counts = (1 << len(matrix).bit_length()) - 1, []
    for slot, entries in enumerate(sorted_columns):
        checkpoint()
        if slot % _COLUMNS_PER_PASS == 0:
            batch = columns[slot : slot + _COLUMNS_PER_PASS]
            _pack(matrix.view(np.int64), batch, row_bits, all_keys, all_tails)
        keys, tails = all_keys[slot % _COLUMNS_PER_PASS], all_tails[slot % _COLUMNS_PER_PASS]
        keys.sort()
        while (count := _unpack(keys, tails, row_bits, entries)) < 0:
            whole = keys & ~row_bits | tails[keys & row_bits]
            keys = keys.take(np.argsort(whole, kind="stable"))
        counts.append(count)
    return counts


@kernel
def _pack(bits: Array, columns: Ints, row_bits: int, keys: Array, tails: Array) -> None:
    """Order-preserving map from floats to integers, with the row's number packed in.

    bits: rows x all columns, the table viewed as int64.
    row_bits: the mask of the low bits that hold a row's number.
    keys, tails: `columns` x rows, written here.
    """
    for row in range(bits.shape[0]):
        for slot in range(columns.size):
            value = bits[row, np.uint64(columns[slot])]
            size = value & _MAGNITUDE
            key = _INFINITY if size > _INFINITY else -size if value < 0 else size
            keys[slot, row], tails[slot, row] = key & ~row_bits | row, key & row_bits


@kernel
def _unpack(keys: Array, tails: Array, row_bits: int, entries: Array) -> int:
    """Turn one column's sorted `keys` into its `entries`. `tails` is indexed by row.

    Return the number of distinct values, or -1 if keys that differ only in tail are out of order.
    """
    n_values, n_falls, last = 0, 0, -_MAGNITUDE
    for i in range(keys.size):
        row = keys[i] & row_bits
        key = keys[i] ^ row | np.int64(tails[np.uint64(row)])
        entries[i] = row << ROW_SHIFT | RISES * (key > last) | MISSING * (key == _INFINITY)
        n_values += key > last
        n_falls += key < last
        last = key
    return -1 if n_falls else int(n_values - (last == _INFINITY))
