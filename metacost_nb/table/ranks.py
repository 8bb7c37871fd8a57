"""The order of each column of a training table, worked out once and shared by every resample.

A column is held in one of two ways:

- A *coded* column is categorical, or numeric with few distinct values. Each row has a *code*: the
  position of its value among the column's values. Each code of each coded column has a *bin* in
  the trees' class histograms.
- Any other column is a *sorted column*: a list of its rows by rising value, the missing ones last.

An *entry* of the list is the uint32 `row << ROW_SHIFT`, plus the flag `RISES` if its value differs
from the entry before, and `MISSING` if it has no value. Split search needs nothing more than that,
so it never reads the values themselves.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Frozen, Ints, read_only
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.schema import Schema

# With this many rows to a value, counting a node's rows by code beats keeping them sorted.
MIN_ROWS_PER_CODE = 8
# A column's first bin is a multiple of this, so that a 64-bit word of byte flags is one column's.
BINS_PER_WORD = 8
# Past this many values, scanning a histogram at every node costs more than keeping rows sorted.
MAX_CODES = 512
_BUCKET_BITS = 12  # eight buckets for each code, so that probes are short
_MINUS_ZERO = -(2**63)  # the bits of -0.0, which must share a code with 0.0
_GOLDEN = 1640531527  # 2**32 / the golden ratio squared, so that a product fits in 63 bits

RISES = 1
MISSING = 2
ROW_SHIFT = 2
MAX_ROWS = 2**30 - 1  # what is left of 32 bits beside the two flags

# Reading one column of a large table takes nearly as long as reading two.
_COLUMNS_PER_PASS = 2
_MAGNITUDE = 2**63 - 1  # every bit of a float64 but its sign
_INFINITY = 0x7FF << 52  # no column holds it, so it can stand for missing


class Ranks(Frozen):
    sorted_columns: Array  # sorted columns x rows, uint32 entries
    codes: Array  # coded columns x rows, the numeric ones first; missing is `n_values`
    first_bins: Ints  # of each row of `codes`, and then the number of bins
    bin_values: Floats  # the value of each bin of the numeric coded columns
    sorted_slots: Ints  # each column's place in `sorted_columns`, or -1
    code_slots: Ints  # each column's place in `codes`, or -1
    n_values: Ints  # each column's number of distinct values or categories
    n_categories: Ints  # -1 for a numeric column
    has_missing: bool
    is_plain: bool  # every column is numeric, and no value is missing

    def __init__(self, matrix: Floats, schema: Schema) -> None:
        n_categories = np.array([-1 if c is None else len(c) for c in schema.categories], np.intp)
        numeric, categorical = np.flatnonzero(n_categories < 0), np.flatnonzero(n_categories >= 0)
        matrix, n_values = read_only(matrix), n_categories.copy()
        # Codes fill this from the back, and the sorted columns take what is left.
        block = np.empty(matrix.shape[::-1], np.uint32)
        _copy_categories(matrix, categorical, n_categories, block[len(numeric) :])
        coded = _code_numbers(matrix, numeric, block[: len(numeric)])
        n_values[list(coded)] = [len(values) for values in coded.values()]
        in_sorted = np.array([j for j in numeric.tolist() if j not in coded], np.intp)
        in_codes = np.array([*reversed(coded), *categorical.tolist()], np.intp)
        sorted_columns, codes = block[: len(in_sorted)], block[len(in_sorted) :]
        n_values[in_sorted] = sort_columns(matrix, in_sorted, sorted_columns)

        first_bins = np.zeros(len(in_codes) + 1, np.intp)
        first_bins[1:] = np.cumsum(n_values[in_codes] // BINS_PER_WORD + 1) * BINS_PER_WORD
        by_bin = np.zeros(first_bins[len(coded)])
        for first, values in zip(first_bins.tolist(), reversed(coded.values()), strict=False):
            by_bin[first : first + len(values)] = values
        has_missing = (sorted_columns[:, -1] & MISSING).any() or (
            codes.max(axis=1) == n_values[in_codes]
        ).any()
        super().__init__(
            sorted_columns=sorted_columns,
            codes=codes,
            first_bins=first_bins,
            bin_values=by_bin,
            sorted_slots=_slots(in_sorted, len(n_values)),
            code_slots=_slots(in_codes, len(n_values)),
            n_values=n_values,
            n_categories=n_categories,
            has_missing=bool(has_missing),
            is_plain=not (has_missing or len(categorical)),
        )

    def bins_used_by(self, rows: Ints) -> Bools:
        """For each bin of the numeric coded columns, whether any of these rows falls in it."""
        is_used = np.zeros(len(self.bin_values), np.bool_)
        for codes, first in zip(self.codes, self.first_bins.tolist(), strict=False):
            if first < len(is_used) and len(rows):
                is_used[first:][codes[rows]] = True
        return is_used


def _code_numbers(matrix: Floats, columns: Ints, codes: Array) -> dict[int, Floats]:
    """The distinct values of each column that has few. Their codes fill `codes` from the back."""
    coded: dict[int, Floats] = {}
    for j in columns.tolist():
        checkpoint()
        values = _code_column(matrix, j, len(matrix) // MIN_ROWS_PER_CODE, codes[-1 - len(coded)])
        if values is not None:
            coded[j] = values
    return coded


def _code_column(matrix: Floats, j: int, limit: int, codes: Array) -> Floats | None:
    """The column's values in rising order, or None if there are more than about `limit`.

    `codes` gets each row's place among them, and a missing value comes after the last.
    """
    keys = np.empty(min(limit, MAX_CODES) + 1, np.int64)
    count = _number(matrix.view(np.int64), j, np.zeros(1 << _BUCKET_BITS, np.uint16), keys, codes)
    if count < 0:
        return None
    met = keys[:count].view(np.float64)
    values = np.sort(met[met == met])
    codes[:] = np.searchsorted(values, met).astype(codes.dtype)[codes]
    return values


@kernel
def _number(bits: Array, j: int, buckets: Array, keys: Array, codes: Array) -> int:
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


def _slots(columns: Ints, n_columns: int) -> Ints:
    slots = np.full(n_columns, -1, np.intp)
    slots[columns] = np.arange(len(columns))
    return slots


def _copy_categories(matrix: Floats, columns: Ints, n_categories: Ints, codes: Array) -> None:
    length = max(1, 2**15 // max(1, len(columns)))  # a block that stays in the cache
    for start in range(0, len(matrix) if len(columns) else 0, length):
        rows = matrix[start : start + length]
        rows = rows if len(columns) == matrix.shape[1] else rows[:, columns]
        if np.isnan(rows.sum()):
            rows = np.fmin(rows, n_categories[columns])  # which passes over NaN
        codes.view(np.int32)[:, start : start + length] = rows.astype(np.int32).T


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
