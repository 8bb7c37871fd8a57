"""Collects a column's cells, block by block, as numbers or as codes."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.notes import Notes, option
from metacost_nb.files.tables.options import Options
from metacost_nb.files.tables.sheet import Sheet
from metacost_nb.files.tables.text.dates import days
from metacost_nb.files.tables.text.numerals import NumberReader, is_number, parse
from metacost_nb.files.tables.text.scanner import Scanned
from metacost_nb.files.tables.text.words import Gaps, tidy


class Reading:
    """What the columns of one file share."""

    def __init__(self, sheet: Sheet, options: Options, notes: Notes) -> None:
        self.sheet, self.options, self.notes = sheet, options, notes
        self.gaps = Gaps(options)
        self.has_header = any(field.is_named for field in sheet.fields)
        self.n_missing: Counter[str] = Counter()  # by spelling
        self.doubtful_gaps: dict[str, list[str]] = {}  # the text columns that have each spelling

    def report_gaps(self) -> None:
        for text, names in self.doubtful_gaps.items():
            self.notes.warn(
                f"{text!r} was read as missing in {listed(names, 4)}; if it is a category, "
                f"use {option('not_missing', [text])}"
            )
        if counts := (+self.n_missing).most_common():
            each = ", ".join(f"{n:,} {shown(text) if text else 'empty'}" for text, n in counts)
            self.notes.remark(f"missing cells: {each}")


class Growing:
    """An array that grows in place, so that finishing it takes no second copy."""

    def __init__(self, dtype: Any) -> None:
        self._dtype, self._bytes = np.dtype(dtype), bytearray()

    def extend(self, values: Array) -> None:
        if values.itemsize > self._dtype.itemsize:
            self._dtype, self._bytes = (
                values.dtype,
                bytearray(self.array().astype(values.dtype).data),
            )
        self._bytes += values.astype(self._dtype, copy=False).data

    def array(self) -> Array:
        return np.frombuffer(self._bytes, self._dtype)


def code_type(n_values: int) -> Any:
    return np.min_scalar_type(-n_values - 1)


class Tally:
    """A column as codes for its distinct cells, with the line on which each first appears."""

    def __init__(self) -> None:
        self._code: dict[str, int] = defaultdict(itertools.count().__next__)
        self.codes, self._lines = Growing(np.int8), Growing(np.int64)

    def __len__(self) -> int:
        return len(self._code)

    def add(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        if isinstance(cells, Scanned):
            texts, first_rows, places = cells.distinct()
            codes = self._numbered(texts, [lines[row] for row in first_rows.tolist()])[places]
        else:
            codes = self._numbered(cells, lines)
        self.codes.extend(codes)

    def _numbered(self, cells: Sequence[str], lines: Sequence[int]) -> Array:
        n_before = len(self)
        codes = np.fromiter(map(self._code.__getitem__, cells), np.int64, len(cells))
        if len(self) > n_before:  # new codes come in rising order
            rows = np.searchsorted(np.maximum.accumulate(codes), np.arange(n_before, len(self)))
            self._lines.extend(np.array([lines[row] for row in rows.tolist()], np.int64))
        return codes.astype(code_type(len(self)))

    def texts(self) -> list[str]:
        return list(map(tidy, self._code))

    def counts(self) -> Ints:
        return np.bincount(self.codes.array(), minlength=len(self))

    def lines(self) -> list[int]:
        return list(self._lines.array().tolist())

    def recoded(self, positions: Sequence[int], n_values: int) -> Array:
        return np.asarray(np.array(positions, code_type(n_values))[self.codes.array()])


class Numbers:
    """Turns one column's cells into numbers, and refuses any that is neither a number nor a gap."""

    def __init__(
        self, name: str, reading: Reading, is_guess: bool, are_dates: bool = False
    ) -> None:
        self._name, self._reading = name, reading
        self._is_guess, self._are_dates = is_guess, are_dates
        self._words: dict[str, None] = {}  # gaps only because they stand among numbers
        sheet = reading.sheet
        self._reader = NumberReader(reading.options.decimal, sheet.decimal, sheet.separator)

    def convert(
        self, cells: Sequence[str], lines: Sequence[int], counts: Ints | None = None
    ) -> Floats:
        """`counts` says how many rows each cell stands for."""
        if isinstance(cells, Scanned):
            return self._convert_scanned(cells, lines)
        numbers = self._read(cells)
        odd = np.flatnonzero(~np.isfinite(numbers))
        words = list(map(cells.__getitem__, odd.tolist()))
        tally = (
            Counter(words).items()
            if counts is None
            else zip(words, counts[odd].tolist(), strict=True)
        )
        for cell, count in tally:
            if not self._reading.gaps.among_numbers(text := tidy(cell)):
                row = cells.index(cell)
                raise ValueError(self._refusal(text, lines[row], numbers[row]))
            self._reading.n_missing[text] += count
            if not self._reading.gaps.among_words(text):
                self._words[text] = None
        numbers[odd] = np.nan
        return self._without_added_gaps(numbers, counts)

    def _convert_scanned(self, cells: Scanned, lines: Sequence[int]) -> Floats:
        numbers = np.full(len(cells), np.nan)
        if self._reader.reads_plain_numbers:
            numbers = cells.plain_numbers(self._reader.decimal)
        rest = np.flatnonzero(np.isnan(numbers))
        self._without_added_gaps(numbers, None)
        if len(rest):
            texts, first_rows, places = cells.distinct(rest)
            first_lines = [lines[row] for row in first_rows.tolist()]
            numbers[rest] = self.convert(texts, first_lines, np.bincount(places))[places]
        return numbers

    def _without_added_gaps(self, numbers: Floats, counts: Ints | None) -> Floats:
        """A gap given as -999 is also one when written as -999.0."""
        for text in self._reading.gaps.added:
            if number := parse(text, self._reader.decimal or "."):
                is_gap = numbers == number[0]
                numbers[is_gap] = np.nan
                self._reading.n_missing[text] += int(
                    (is_gap if counts is None else counts[is_gap]).sum()
                )
        return numbers

    def report(self) -> None:
        notes, reader, name = self._reading.notes, self._reader, shown(self._name)
        if self._words:
            notes.warn(f"{listed(self._words, 4)} among the numbers of {name} was read as missing")
        if reader.doubt:
            notes.warn(
                f"{reader.doubt!r} in column {name} was read with the point as the decimal mark; "
                f"if the comma is, use {option('decimal', ',')}"
            )
        if reader.unit:
            notes.remark(f"read {name} as numbers without their {reader.unit!r}")
        if reader.decimal == "," and "read decimal commas" not in notes.remarks:
            notes.remark("read decimal commas")

    def _read(self, cells: Sequence[str]) -> Floats:
        if self._are_dates:
            return np.array([days(cell.strip()) for cell in cells], np.float64)
        try:
            return self._reader.read(cells)
        except ValueError as error:
            raise ValueError(f"in column {shown(self._name)}, {error}") from None

    def _refusal(self, text: str, line: int, number: float) -> str:
        fault = "is not a number"
        if self._are_dates:
            fault = "is not a date like 2024-01-31"
        elif np.isinf(number) or text.lower().lstrip("+-") in ("inf", "infinity"):
            fault = "is infinite"
        elif is_number(text):
            fault = "has another unit or decimal mark than the numbers around it"
        categories = (
            f", or read the column as categories with {option('categorical', [self._name])}"
        )
        return (
            f"line {line:,} has {shown(text)} in column {shown(self._name)}, which {fault}; "
            f"correct it, or make it a gap with {option('missing', [text[:60]])}"
            + categories
            * self._is_guess
        )
