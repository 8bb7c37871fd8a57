"""Gathers a column of a file, block by block, as numbers or as categories."""

from __future__ import annotations

import array
import contextlib
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.options import Notes, ReadingOptions, option
from metacost_nb.files.tables.raw_table import ColumnSpec, RawTable
from metacost_nb.files.tables.spelling import (
    Cell,
    Exact,
    MissingValues,
    days,
    fits_unit,
    is_ambiguous,
    is_number,
    mark_shown_by,
    parse,
    text_of,
    tidy,
    usual_unit,
)
from metacost_nb.table.cells import BOOLEANS, text_key
from metacost_nb.table.frame import Coded

# A date column that is used gets this name, so that rules and exports say what its numbers mean.
DAYS_SUFFIX = " (days since 1970)"


class Reading:
    """What the columns of one file share while it is read."""

    def __init__(self, table: RawTable, options: ReadingOptions, notes: Notes) -> None:
        self.table, self.options, self.notes = table, options, notes
        self.missing = MissingValues(options.missing, options.not_missing)
        self.has_header = any(spec.heading != "" for spec in table.specs)
        self.n_missing: Counter[str] = Counter()  # by spelling
        self.maybe_categories: dict[str, list[str]] = {}  # the text columns with each spelling

    def report_missing(self) -> None:
        for text, names in self.maybe_categories.items():
            self.notes.warn(
                f"{text!r} was read as missing in {listed(names, 4)}; if it is a category, "
                f"use {option('not_missing', [text])}"
            )
        if counts := (+self.n_missing).most_common():
            each = ", ".join(f"{n:,} {shown(text) if text else 'empty'}" for text, n in counts)
            self.notes.remark(f"missing cells: {each}")


class Tally:
    """A column as codes for its distinct cells (dictionary encoding).

    `cells` are tidy and in order of appearance, and `lines` has where each first appears.
    """

    def __init__(self) -> None:
        self.cells: list[Cell] = []
        self.lines: list[int] = []
        self._code: dict[Cell, int] = defaultdict(itertools.count().__next__)
        self._blocks: list[Array] = [np.empty(0, np.int8)]

    def add(self, cells: Sequence[Cell] | Floats, lines: Sequence[int]) -> Tally:
        if isinstance(cells, np.ndarray):
            cells = [None if math.isnan(number) else number for number in cells.tolist()]
        codes = np.fromiter(map(self._code.__getitem__, cells), np.intp, len(cells))
        if new_codes := range(len(self.cells), len(self._code)):
            for row in np.maximum.accumulate(codes).searchsorted(new_codes).tolist():
                self.cells.append(tidy(cells[row]))
                self.lines.append(lines[row])
        self._blocks.append(codes.astype(np.min_scalar_type(-len(self.cells) - 1)))
        return self

    def raw_cells(self) -> list[Cell]:
        return list(self._code)

    def codes(self) -> Array:
        self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0]

    def counts(self) -> Counter[Cell]:
        counts: Counter[Cell] = Counter()
        for cell, count in zip(self.cells, np.bincount(self.codes()).tolist(), strict=True):
            counts[cell] += count
        return counts

    def coded(self, values: list[Cell], first: Sequence[Cell] = ()) -> Coded:
        """The column with these `values` for its `cells`, where None is missing."""
        known = [value for value in dict.fromkeys([*first, *values]) if value is not None]
        position = {value: at for at, value in enumerate(known)}
        positions = [position.get(value, -1) for value in values]
        return Coded(known, np.array(positions, np.min_scalar_type(-len(known) - 1))[self.codes()])


def categories(tally: Tally, spec: ColumnSpec, reading: Reading) -> Coded:
    """The tally with its missing values marked, and with 1 and 1.0, or TRUE and True, as one."""
    declared, present = set(spec.values or ()), set(map(text_of, tally.cells))
    booleans: dict[str, str] = {}
    values: list[str | None] = []
    for cell, line in zip(tally.cells, tally.lines, strict=True):
        text = text_of(cell)
        if is_missing(cell, spec, reading):
            values.append(None)
        elif isinstance(cell, Exact) or text in declared:
            values.append(text)
        elif declared:
            raise ValueError(
                f"line {line:,} has {shown(text)} in column {shown(spec.name)}, which is declared "
                f"to hold {listed(spec.values or ())}"
            )
        elif text.lower() in BOOLEANS:
            values.append(booleans.setdefault(text.lower(), text))
        else:
            values.append(text_key(text) if "." in text and text_key(text) in present else text)
    coded = tally.coded(values)
    return Coded(coded.values, coded.codes, spec.order)


def is_missing(cell: Cell, spec: ColumnSpec, reading: Reading) -> bool:
    if not reading.missing.among_words(cell):
        return False
    is_declared = cell in (spec.values or ()) and cell not in ("", "?")
    return not is_declared or cell in reading.missing.added


class Numbers:
    """A column of numbers, or of dates read as numbers, held to one decimal mark and one unit.

    It refuses any cell that is neither a number nor a missing value.
    """

    def __init__(self, name: str, reading: Reading, is_guess: bool, are_dates: bool) -> None:
        self.unit: str | None = None  # "" once the numbers are known to have none
        self.floats = array.array("d")
        self._heading, self._reading = name, reading
        self._is_guess, self._are_dates = is_guess, are_dates
        self._mark = reading.options.decimal
        self._doubt: str | None = None  # a cell such as 1.234 that nothing in the file explains
        self._n_missing: Counter[str] = Counter()  # by spelling

    @property
    def takes_floats(self) -> bool:
        """Whether its cells have been plain numbers with a decimal point, and none missing."""
        return self.unit == "" and self._mark == "." and not self._n_missing

    def add(self, cells: Sequence[Cell] | Floats | Tally, lines: Sequence[int] = ()) -> None:
        self.floats.frombytes(self.convert(cells, lines).tobytes())

    def convert(self, cells: Sequence[Cell] | Floats | Tally, lines: Sequence[int]) -> Floats:
        """Plain numbers are read in one pass, and the rest once for each distinct cell."""
        if isinstance(cells, Tally):
            numbers = self._convert_distinct(cells)
        else:
            numbers = self._convert_plain(cells)
            if rest := np.flatnonzero(~np.isfinite(numbers)).tolist():
                odd = cells[rest] if isinstance(cells, np.ndarray) else [cells[r] for r in rest]
                if self._n_missing.keys() >= set(odd):  # missing values, spelt as before
                    self._n_missing.update(odd)
                else:
                    tally = Tally().add(odd, [lines[row] for row in rest])
                    numbers[rest] = self._convert_distinct(tally)
        for text in self._reading.missing.added:  # -999 is also missing when written as -999.0
            if number := parse(text, self._mark or "."):
                self._n_missing[text] += int((numbers == number[0]).sum())
                numbers[numbers == number[0]] = np.nan
        return numbers

    def _convert_plain(self, cells: Sequence[Cell] | Floats) -> Floats:
        """NaN for each cell that needs a closer look."""
        if self.unit == "" and not self._are_dates:
            if isinstance(cells, np.ndarray):
                return cells.copy()
            with contextlib.suppress(TypeError, ValueError):  # from a stored value, or a word
                joined = "".join(cells)
                # Python reads 1_000, and knows only the decimal point.
                if not any(mark in joined for mark in "_.," if mark != self._mark):
                    if self._mark == ",":
                        cells = [cell.replace(",", ".") for cell in cells]
                    as_nan = dict.fromkeys(self._n_missing, "nan")
                    texts: Any = map(as_nan.get, cells, cells) if as_nan else cells
                    return np.fromiter(map(float, texts), np.float64, len(cells))
        return np.full(len(cells), np.nan)

    def _convert_distinct(self, tally: Tally) -> Floats:
        cells = [tidy(cell.text) if isinstance(cell, Exact) else cell for cell in tally.cells]
        numbers = np.array(list(map(days, cells)) if self._are_dates else self._read(cells), float)
        counts = np.bincount(codes := tally.codes())
        for at in np.flatnonzero(~np.isfinite(numbers)).tolist():
            text = text_of(cells[at])
            if not self._reading.missing.among_numbers(text):
                raise ValueError(self._refusal(text, tally.lines[at], numbers[at]))
            numbers[at] = np.nan
            self._n_missing[text] += int(counts[at])
        return numbers.take(codes)

    def _read(self, cells: list[Cell]) -> list[float]:
        """NaN for each cell that is not a number in this column's unit."""
        self._mark = self._mark or self._chosen_mark(cells)
        found = [parse(cell, self._mark or ".") for cell in cells]
        if self.unit is None and any(found):
            self.unit = usual_unit(number[1] for number in found if number)
        return [n[0] if n and fits_unit(n[1], self.unit or "") else math.nan for n in found]

    def _chosen_mark(self, cells: list[Cell]) -> str | None:
        """The decimal mark that the column shows, else the one that the file does."""
        unclear, table = None, self._reading.table
        for cell in cells:
            if (mark := mark_shown_by(cell)) in (".", ","):
                return mark
            unclear = unclear or (cell if mark else None)
        if unclear is None or table.decimal:
            return unclear and table.decimal
        if "," in unclear and table.separator != ",":
            raise ValueError(
                f"in column {shown(self._heading)}, {unclear!r} may have a decimal comma or a "
                f"thousands comma; say which with {option('decimal', ',')} or "
                + option("decimal", ".")
            )
        if "," in unclear or is_ambiguous(unclear, table.separator):
            self._doubt = unclear
        return "."

    def finish(self) -> Floats:
        notes, name = self._reading.notes, shown(self._heading)
        self._reading.n_missing.update(self._n_missing)
        if words := [t for t in self._n_missing if not self._reading.missing.among_words(t)]:
            notes.warn(f"{listed(words, 4)} among the numbers of {name} was read as missing")
        if self._doubt:
            notes.warn(
                f"{self._doubt!r} in column {name} was read with the point as the decimal mark; "
                f"if the comma is, use {option('decimal', ',')}"
            )
        if self.unit:
            notes.remark(f"read {name} as numbers without their {self.unit!r}")
        if self._mark == ",":
            notes.remark("read decimal commas")
        return np.asarray(self.floats)

    def _refusal(self, text: str, line: int, number: float) -> str:
        fault = "is not a number"
        if self._are_dates:
            fault = "is not a date like 2024-01-31"
        elif np.isinf(number) or text.lower().lstrip("+-") in ("inf", "infinity"):
            fault = "is infinite"
        elif is_number(text):
            usual = f"in {self.unit!r}" if self.unit else "without a unit"
            fault = f"has another unit or decimal mark than the numbers {usual} around it"
        other = f", or read the column as categories with {option('categorical', [self._heading])}"
        return (
            f"line {line:,} has {shown(text)} in column {shown(self._heading)}, which {fault}; "
            f"correct it, or make it a missing value with {option('missing', [text[:60]])}"
            f"{other if self._is_guess else ''}"
        )
