"""What every table format comes down to: named columns, and blocks of cells that are still text."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.options import Key
from metacost_nb.files.tables.text.lines import FEWEST_ROWS
from metacost_nb.files.tables.text.records import MAX_CELL, Record, long_cell
from metacost_nb.files.tables.text.words import name_key
from metacost_nb.table.tables import repeated

MAX_COLUMNS = 100_000

# Rows become columns this many cells at a time, which stay in the processor's cache.
_CELLS_PER_BLOCK = 20_000


class Distinct(NamedTuple):
    """Cells as their distinct texts, the row where each first appears, and each cell's position."""

    texts: list[str]
    first_rows: Ints
    codes: Ints

    @staticmethod
    def of(texts: list[str], codes: Ints, rows: Ints | None) -> Distinct:
        """From the `codes` of these rows, or all, which number the texts in order of appearance."""
        firsts = np.searchsorted(np.maximum.accumulate(codes), np.arange(len(texts)))
        return Distinct(texts, firsts if rows is None else rows[firsts], codes)


class PackedCells(Sequence[str]):
    """One column of a block, held without a string for each cell."""

    @abstractmethod
    def plain_numbers(self, decimal: str | None) -> Floats:
        """NaN for each cell that needs a closer look."""

    @abstractmethod
    def distinct(self, rows: Ints | None = None) -> Distinct: ...

    def __iter__(self) -> Iterator[str]:
        texts, _, codes = distinct(self)
        return map(texts.__getitem__, codes.tolist())


def distinct(cells: Sequence[str], rows: Ints | None = None) -> Distinct:
    """Of these rows, or all. The texts are in order of appearance."""
    if isinstance(cells, PackedCells):
        return cells.distinct(rows)
    chosen = cells if rows is None else list(map(cells.__getitem__, rows.tolist()))
    code: dict[str, int] = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(code.__getitem__, chosen), np.int64, len(chosen))
    return Distinct.of(list(code), codes, rows)


class Block(NamedTuple):
    """Some rows, as a sequence of cells for each column, and each row's line in the file."""

    columns: Sequence[Sequence[str]]
    lines: Sequence[int]


class LeftOut:
    """Reason codes for leaving a column out. They are also what `X.left_out` shows."""

    IGNORED, EMPTY = "ignored", "empty"
    WEIGHTS = "row weights, which are not applied"
    UNREADABLE = "not numbers, text or booleans"
    MIXED_UNITS = "numbers in mixed units"
    DATES, ROW_NUMBERS = "dates", "row numbers or an ID"
    ID, FREE_TEXT, MIXED = "an ID", "free text", "numbers mixed with words"


class ColumnSpec(NamedTuple):
    """A column as the file declares it.

    `kind` is "guess", "numeric", "categorical", "text" (never numbers), "date" or "unused".
    """

    name: str
    kind: str = "guess"
    values: tuple[str, ...] | None = None  # all that a categorical column may hold
    order: tuple[str, ...] | None = None  # its values from lowest to highest, if they have an order
    is_named: bool = True
    reason: str = ""  # why it is unused: a `LeftOut` code, or the file's own word


class RawTable(NamedTuple):
    specs: list[ColumnSpec]
    blocks: Iterator[Block]
    target: int | None = None
    decimal: str | None = "."  # what the file as a whole shows its decimal mark to be
    separator: str = ","
    missing_mark: str | None = None  # what the format itself defines as a missing value

    @property
    def names(self) -> list[str]:
        return [spec.name for spec in self.specs]

    def positions(self, keys: Sequence[Key], role: str) -> list[int]:
        return find_positions(self.names, keys, role, "columns")


def find_names(own: list[str], names: Sequence[str]) -> list[int | None]:
    """Where each name is in `own`, or else the only one that differs just in case or spacing."""
    exact, alike = {name: j for j, name in enumerate(own)}, {}
    if not exact.keys() >= set(names):
        keys = list(map(name_key, own))
        counts = Counter(keys)
        alike = {key: j for j, key in enumerate(keys) if counts[key] == 1}
    return [exact[name] if name in exact else alike.get(name_key(name)) for name in names]


def find_positions(own: list[str], keys: Sequence[Key], role: str, plural: str) -> list[int]:
    """The position in `own` that each name or position stands for."""
    names, positions = [key for key in keys if isinstance(key, str)], []
    found: dict[Key, int | None] = dict(zip(names, find_names(own, names), strict=True))
    for key in keys:
        is_position = str(key).removeprefix("-").isdecimal() and -len(own) <= int(key) < len(own)
        if (at := found.get(key)) is None and not is_position:
            raise ValueError(
                f"{role} is {shown(key)}, which is neither a position from 0 to {len(own) - 1} "
                f"nor one of the {plural} {listed(own, 30)}"
            )
        positions.append(int(key) % len(own) if at is None else at)
    return positions


def in_blocks(records: Iterable[Record]) -> Iterator[Block]:
    """Rows of one width, turned into columns a few at a time."""
    lines: list[int] = []
    rows: list[list[str]] = []
    for line, row in records:
        lines.append(line)
        rows.append(row)
        if len(rows) >= FEWEST_ROWS and len(rows) * len(row) >= _CELLS_PER_BLOCK:
            yield Block(list(zip(*rows, strict=True)), lines)
            lines, rows = [], []
    if rows:
        yield Block(list(zip(*rows, strict=True)), lines)


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")


def check_names(specs: list[ColumnSpec]) -> None:
    if twice := repeated([spec.name for spec in specs]):
        raise ValueError(f"more than one attribute is named {listed(twice)}")


def check_row(line: int, cells: list[str], width: int) -> Record:
    if len(cells) != width:
        raise ValueError(f"line {line:,} has {len(cells):,} values, but {width:,} are declared")
    if max(map(len, cells)) > MAX_CELL:
        raise ValueError(long_cell(line))
    return line, cells
