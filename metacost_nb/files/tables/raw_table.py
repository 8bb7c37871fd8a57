"""What every table format comes down to: named columns, and blocks of cells yet to be typed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.options import Key, Notes
from metacost_nb.files.tables.spelling import Cell, name_key, unique_positions

MAX_COLUMNS = 100_000
MAX_CELL = 131_072  # the csv module's own limit

# Rows become columns this many cells at a time, which stay in the processor's cache.
_CELLS_PER_BLOCK, _FEWEST_ROWS = 10_000, 100

Record = tuple[int, list[Cell]]  # a row's line number and its cells


class Block(NamedTuple):
    """Some rows, as the cells of each column by position, and each row's line in the file.

    A column of stored numbers may be a float64 array.
    """

    columns: Any
    lines: Sequence[int]


class ColumnSpec(NamedTuple):
    """A column as the file declares it.

    `kind` is "guess", "numeric", "categorical", "text" (never numbers), "date" or "unused".
    """

    name: str
    kind: str = "guess"
    values: tuple[str, ...] | None = None  # all that a categorical column may hold
    order: tuple[str, ...] | None = None  # its values from lowest to highest, if they have an order
    heading: str | None = None  # if not its name: "" for none, or the last part of a joined name
    reason: str = ""  # why it is unused: a `LeftOut` reason, or the file's own word
    fault: str = ""  # why its cells cannot be read


class RawTable(NamedTuple):
    specs: list[ColumnSpec]
    blocks: Iterator[Block]
    target: int | None = None
    decimal: str | None = "."  # what the file as a whole shows its decimal mark to be
    separator: str = ","
    missing_mark: str | None = None  # what the format itself defines as a missing value
    # Where its reader sets a column's entry to `float`, plain numbers may come already parsed.
    types: list[type] | None = None

    @property
    def names(self) -> list[str]:
        return [spec.name for spec in self.specs]

    def find(self, names: Sequence[str]) -> list[int | None]:
        by_heading = find_names([spec.heading or spec.name for spec in self.specs], names)
        pairs = zip(find_names(self.names, names), by_heading, strict=True)
        return [other if at is None else at for at, other in pairs]

    def positions(self, keys: Sequence[Key], role: str) -> list[int]:
        found = self.find([key if isinstance(key, str) else "" for key in keys])
        return [
            position_of(key, self.names, role, "columns") if at is None else at
            for key, at in zip(keys, found, strict=True)
        ]


def find_names(own: list[str], names: Sequence[str]) -> list[int | None]:
    """Where each name is in `own`, or else the only one that differs just in case or spacing."""
    exact, alike = unique_positions(own), {}
    if not exact.keys() >= set(names):
        alike = unique_positions(map(name_key, own))
    return [exact[name] if name in exact else alike.get(name_key(name)) for name in names]


def position_of(key: Key, own: list[str], role: str, plural: str) -> int:
    """What a key that is none of these names stands for."""
    if not (str(key).removeprefix("-").isdecimal() and -len(own) <= int(key) < len(own)):
        raise ValueError(
            f"{role} is {shown(key)}, which is neither a position from 0 to {len(own) - 1} "
            f"nor one of the {plural} {listed(own, 30)}"
        )
    return int(key) % len(own)


def unique_specs(header: list[str], notes: Notes) -> list[ColumnSpec]:
    """A column for each name in the header, with a new name where that is empty or repeated."""
    check_width(len(header))
    given = [" ".join(name.splitlines()) for name in header]
    taken, specs = set(given), {}
    for j, name in enumerate(given):
        unique = name
        if not name or name in specs:
            unique = f"{name}_{j}" if name else f"x{j}"
            while unique in taken:
                unique += "_"
            taken.add(unique)
        if name and unique != name:
            notes.warn(f"two columns are named {shown(name)}; the later is now {shown(unique)}")
        specs[unique] = ColumnSpec(unique, heading=None if name else "")
    return list(specs.values())


def block_rows(width: int) -> int:
    return max(_FEWEST_ROWS, _CELLS_PER_BLOCK // width)


def as_block(records: list[Record]) -> Block:
    lines, rows = zip(*records, strict=True)
    return Block(list(zip(*rows, strict=True)), lines)


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")


def long_cell(line: int) -> str:
    return f"line {line:,} has a cell of over {MAX_CELL:,} characters, which is the limit"
