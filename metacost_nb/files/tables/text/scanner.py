"""Splits a large delimited file in compiled code, without making a string of each cell.

It takes only regular chunks. Anything else is left to the slower reader, which words the errors.
With `np.loadtxt` or `csv` in its place, a large file takes 4 to 8 times as long as in pandas.
Its kernels are always compiled, since uncompiled they are slower than either.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.files.tables.raw_table import Distinct, PackedCells
from metacost_nb.files.tables.text.decimals import parse_plain
from metacost_nb.files.tables.text.records import MAX_CELL
from metacost_nb.runtime.jit import helper, kernel

_LINE_END, _SPACE, _QUOTE = 10, 32, 34


class Scanned(PackedCells):
    """One column of a chunk, as ranges of its bytes."""

    def __init__(self, content: bytes, starts: Array, ends: Array) -> None:
        self._content, self._starts, self._ends = content, starts, ends
        self._data = np.frombuffer(content, np.uint8)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, row: Any) -> Any:
        return self._content[self._starts[row] : self._ends[row]].decode()

    def plain_numbers(self, decimal: str | None) -> Floats:
        return parse_plain(self._data, self._starts, self._ends, decimal)

    def distinct(self, rows: Ints | None = None) -> Distinct:
        rows = np.arange(len(self)) if rows is None else rows
        starts, ends = self._starts[rows], self._ends[rows]
        slots = np.full(2 << len(rows).bit_length(), -1, np.int32)
        firsts, codes = np.empty((2, len(rows)), np.int64)
        number_cells = _number_cells.sized(math.inf)
        firsts = firsts[: number_cells(self._data, starts, ends, slots, firsts, codes)]
        ranges = zip(starts[firsts].tolist(), ends[firsts].tolist(), strict=True)
        texts = [self._content[a:b].decode() for a, b in ranges]
        return Distinct(texts, rows[firsts], codes)


def scan(chunk: str, separator: str, width: int, last_name: str | None) -> list[Scanned] | None:
    """The columns, if each line is a row of this width that does not end as the header does."""
    content = chunk.encode()
    data = np.frombuffer(content, np.uint8)
    n_rows = int(np.count_nonzero(data == _LINE_END))
    if n_rows * width > len(content):
        return None
    starts, ends = np.empty((2, width, n_rows), np.uint32)
    if not _split.sized(math.inf)(data, ord(separator), starts, ends):
        return None
    columns = [Scanned(content, *bounds) for bounds in zip(starts, ends, strict=True)]
    if last_name and last_name.encode() in content:
        words = columns[-1].distinct(np.flatnonzero(np.isnan(columns[-1].plain_numbers("."))))
        if last_name in map(str.strip, words.texts):
            return None
    return columns


@kernel
def _split(data: Array, separator: int, starts: Array, ends: Array) -> bool:
    """Find each cell's bytes; False unless every line is a plain row of the right width.

    `data` is uint8 and ends in a line end, which stops every loop here. `starts` and `ends` are
    (columns, rows), and get each cell's range without its quotes.
    """
    width, at = starts.shape[0], 0
    for row in range(starts.shape[1]):
        is_blank = True
        for column in range(width):
            while data[at] == _SPACE:
                at += 1
            is_quoted = data[at] == _QUOTE
            start = at + 1 if is_quoted else at
            end = _find(data, start, _QUOTE if is_quoted else separator)
            if end - start > MAX_CELL or (is_quoted and data[end] != _QUOTE):
                return False
            at = end + 1 if is_quoted else end
            if data[at] != (separator if column < width - 1 else _LINE_END):
                return False
            at += 1
            starts[column, row], ends[column, row] = start, end
            is_blank = is_blank and (start == end or data[start] <= _SPACE)
        if is_blank:
            return False
    return True


@helper
def _find(data: Array, start: int, mark: int) -> int:
    """The next mark or line end."""
    at = start
    while data[np.uint64(at)] != mark and data[np.uint64(at)] != _LINE_END:
        at += 1
    return at


@kernel
def _number_cells(
    data: Array, starts: Array, ends: Array, slots: Array, firsts: Ints, codes: Ints
) -> int:
    """Number the distinct cells in order of appearance, by open addressing with linear probing.

    `starts` and `ends` are (cells,) ranges of `data`. `slots` is the hash table: all -1, a power of
    two long, and never over half full. `codes` gets each cell's number, and `firsts` the first cell
    with each number. Returns how many there are.
    """
    n_distinct, mask = 0, len(slots) - 1
    for row in range(len(starts)):
        cell = data[starts[row] : ends[row]]
        digest = 0
        for byte in cell:
            digest = (digest * 1_000_003 + int(byte)) & 0xFFFFFFFF
        slot = (digest * 0x61C88647 >> 24) & mask  # Fibonacci hashing, to spread similar cells
        while slots[slot] >= 0:
            first = firsts[slots[slot]]
            if _are_equal(cell, data[starts[first] : ends[first]]):
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], firsts[n_distinct] = n_distinct, row
            n_distinct += 1
        codes[row] = slots[slot]
    return n_distinct


@helper
def _are_equal(a: Array, b: Array) -> bool:
    at = 0
    while at < len(a) == len(b) and a[at] == b[at]:
        at += 1
    return at == len(a) == len(b)
