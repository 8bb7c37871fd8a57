"""A column of numbers, or of dates read as numbers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.columns.reading import Reading
from metacost_nb.files.tables.columns.tally import GrowingArray
from metacost_nb.files.tables.notes import option
from metacost_nb.files.tables.raw_table import Distinct, PackedCells, distinct
from metacost_nb.files.tables.text.dates import days
from metacost_nb.files.tables.text.numerals import NumberReader, is_number, parse
from metacost_nb.files.tables.text.words import tidy


class NumericColumn:
    """Turns cells into numbers, and refuses any that is neither a number nor a missing value."""

    def __init__(self, name: str, reading: Reading, is_guess: bool, are_dates: bool) -> None:
        self._name, self._reading = name, reading
        self._is_guess, self._are_dates = is_guess, are_dates
        self._words: dict[str, None] = {}  # missing only because they stand among numbers
        table = reading.table
        self._reader = NumberReader(reading.options.decimal, table.decimal, table.separator)
        self._floats = GrowingArray(np.float64)

    @property
    def unit(self) -> str | None:
        return self._reader.unit or None

    def add(self, cells: Sequence[str] | Distinct, lines: Sequence[int]) -> None:
        self._floats.extend(self.convert(cells, lines))

    def convert(self, cells: Sequence[str] | Distinct, lines: Sequence[int]) -> Floats:
        """Plain numbers are read in one pass, and the rest once for each distinct text."""
        if isinstance(cells, Distinct):
            return self._without_added(self._convert_distinct(cells, lines))
        if not self._reader.reads_plain_numbers:
            return self.convert(distinct(cells), lines)
        if isinstance(cells, PackedCells):
            numbers = cells.plain_numbers(self._reader.decimal)
        else:
            numbers = self._read(cells)
        if len(rest := np.flatnonzero(~np.isfinite(numbers))):
            numbers[rest] = self._convert_distinct(distinct(cells, rest), lines)
        return self._without_added(numbers)

    def _convert_distinct(self, cells: Distinct, lines: Sequence[int]) -> Floats:
        numbers, counts = self._read(cells.texts), np.bincount(cells.codes)
        for at in np.flatnonzero(~np.isfinite(numbers)).tolist():
            if not self._reading.missing.among_numbers(text := tidy(cells.texts[at])):
                raise ValueError(self._refusal(text, lines[cells.first_rows[at]], numbers[at]))
            numbers[at] = np.nan
            self._reading.n_missing[text] += int(counts[at])
            if not self._reading.missing.among_words(text):
                self._words[text] = None
        return numbers[cells.codes]

    def _without_added(self, numbers: Floats) -> Floats:
        """A missing value given as -999 is also one when written as -999.0."""
        for text in self._reading.missing.added:
            if number := parse(text, self._reader.decimal or "."):
                is_missing = numbers == number[0]
                numbers[is_missing] = np.nan
                self._reading.n_missing[text] += int(is_missing.sum())
        return numbers

    def finish(self) -> Floats:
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
        if reader.decimal == ",":
            notes.remark("read decimal commas")
        return self._floats.array()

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
            usual = f"in {self.unit!r}" if self.unit else "without a unit"
            fault = f"has another unit or decimal mark than the numbers {usual} around it"
        other = f", or read the column as categories with {option('categorical', [self._name])}"
        return (
            f"line {line:,} has {shown(text)} in column {shown(self._name)}, which {fault}; "
            f"correct it, or make it a missing value with {option('missing', [text[:60]])}"
            f"{other if self._is_guess else ''}"
        )
