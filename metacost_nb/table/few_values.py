"""Codes for a numeric column of few values, found without sorting its rows."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.runtime.jit import kernel

# Past this many values, scanning a histogram at every node costs more than keeping rows sorted.
MAX_CODES = 512
_BUCKET_BITS = 12  # eight buckets for each code, so that probes are short
_MINUS_ZERO = -(2**63)  # the bits of -0.0, which must share a code with 0.0
_GOLDEN = 1640531527  # 2**32 / the golden ratio squared, so that a product fits in 63 bits


def code_column(matrix: Floats, j: int, limit: int, codes: Array) -> Floats | None:
    """The column's values in rising order, or None if there are more than about `limit`.

    `codes` gets each row's place among them, and a missing value comes after the last.
    """
    keys = np.empty(min(limit, MAX_CODES) + 1, np.int64)
    count = _number(matrix.view(np.int64), j, np.zeros(1 << _BUCKET_BITS, np.uint16), keys, codes)
    if count < 0:
        return None
    met = keys[:count].view(np.float64)
    values = np.sort(met[met == met])
    codes[:] = np.searchsorted(values, met).astype(codes.dtype).take(codes)
    return values


@kernel
def _number(bits: Ints, j: int, buckets: Array, keys: Ints, codes: Array) -> int:
    """Number column j's values in order of appearance, by open addressing with linear probing.

    bits: rows x columns, the table viewed as int64.
    buckets: the hash table, of code + 1, or 0 where empty.
    keys: each code's value, written here. Return how many are used, or -1 if they run out.
    codes: each row's code, written here.
    """
    count = 0
    for row in range(codes.size):
        key = bits[row, j]
        key = 0 if key == _MINUS_ZERO else key
        at = ((key >> 32 ^ key) & 0xFFFFFFFF) * _GOLDEN >> (32 - _BUCKET_BITS)
        while True:
            at &= (1 << _BUCKET_BITS) - 1
            if buckets[at] == 0:
                if count == keys.size:
                    return -1
                keys[count] = key
                buckets[at] = count = count + 1
            code = np.uint64(buckets[at]) - np.uint64(1)
            if keys[code] == key:
                break
            at += 1
        codes[row] = code
    return count
