"""Collects a column, block by block, as codes for its distinct cells (dictionary encoding)."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.files.tables.raw_table import Distinct, distinct
from metacost_nb.files.tables.text.words import tidy


class GrowingArray:
    """An array that grows in place, so that finishing it takes no second copy."""

    def __init__(self, dtype: Any) -> None:
        self._dtype, self._bytes = np.dtype(dtype), bytearray()

    def extend(self, values: Array) -> None:
        if values.itemsize > self._dtype.itemsize:
            self._bytes = bytearray(self.array().astype(values.dtype).data)
            self._dtype = values.dtype
        self._bytes += values.astype(self._dtype, copy=False).data

    def array(self) -> Array:
        return np.frombuffer(self._bytes, self._dtype)


def code_type(n_values: int) -> Any:
    """The narrowest integer type for so many codes and -1."""
    return np.min_scalar_type(-n_values - 1)


class Tally:
    """A column as codes for its distinct cells, with the line on which each first appears."""

    def __init__(self) -> None:
        self._code: dict[str, int] = defaultdict(itertools.count().__next__)
        self.codes, self.lines = GrowingArray(np.int8), GrowingArray(np.int64)

    def __len__(self) -> int:
        return len(self._code)

    def add(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        (texts, first_rows, places), n_before = distinct(cells), len(self)
        codes = np.fromiter(map(self._code.__getitem__, texts), np.int64, len(texts))
        new_rows = first_rows[codes >= n_before].tolist()
        self.lines.extend(np.array([lines[row] for row in new_rows], np.int64))
        self.codes.extend(codes.astype(code_type(len(self)))[places])

    def texts(self) -> list[str]:
        return list(map(tidy, self._code))

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for text, count in zip(self.texts(), np.bincount(self.codes.array()).tolist(), strict=True):
            counts[text] += count
        return counts

    def distinct(self) -> Distinct:
        """Its `first_rows` are positions in `lines`."""
        return Distinct(self.texts(), np.arange(len(self)), self.codes.array())
