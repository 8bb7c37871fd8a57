"""What every table format comes down to: named columns, and blocks of cells that are still text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.options import Key
from metacost_nb.files.tables.text.words import name_key

MAX_COLUMNS = 100_000
MAX_CELL = 131_072  # the csv module's own limit

_CELLS_PER_BLOCK = 20_000
_FEWEST_ROWS = 100

Record = tuple[int, list[str]]  # a row's line number and its cells


class Block(NamedTuple):
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]


class Field(NamedTuple):
    """A column as the file declares it.

    `kind` is "guess", "numeric", "categorical", "text" (never numbers), "date" or "unused".
    """

    name: str
    kind: str = "guess"
    values: tuple[str, ...] | None = None  # all that a categorical column may hold
    is_named: bool = True
    reason: str = ""  # why it is unused


class Sheet(NamedTuple):
    fields: list[Field]
    blocks: Iterator[Block]
    target: int | None = None
    decimal: str | None = "."  # what the file as a whole shows its decimal mark to be
    separator: str = ","

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    def find(self, names: Sequence[str]) -> list[int | None]:
        """The column of each name, or else the only one that differs just in case or spacing."""
        exact, alike = {name: j for j, name in enumerate(self.names)}, {}
        if not exact.keys() >= set(names):
            keys = list(map(name_key, self.names))
            counts = Counter(keys)
            alike = {key: j for j, key in enumerate(keys) if counts[key] == 1}
        return [exact[name] if name in exact else alike.get(name_key(name)) for name in names]

    def positions(self, keys: Sequence[Key], role: str) -> list[int]:
        names = [key for key in keys if isinstance(key, str)]
        found: dict[Key, int | None] = dict(zip(names, self.find(names), strict=True))
        return [self._numbered(key, role) if (j := found.get(key)) is None else j for key in keys]

    def _numbered(self, key: Key, role: str) -> int:
        width = len(self.fields)
        if str(key).removeprefix("-").isdecimal() and -width <= int(key) < width:
            return int(key) % width
        raise ValueError(
            f"{role} is {shown(key)}, which is neither a position from 0 to {width - 1} nor one "
            f"of the columns {listed(self.names, 30)}"
        )


def in_blocks(records: Iterable[Record]) -> Iterator[Block]:
    """Rows of one width, turned into columns a few at a time."""
    lines: list[int] = []
    rows: list[list[str]] = []
    for line, row in records:
        lines.append(line)
        rows.append(row)
        if len(rows) >= _FEWEST_ROWS and len(rows) * len(row) >= _CELLS_PER_BLOCK:
            yield Block(list(zip(*rows, strict=True)), lines)
            lines, rows = [], []
    if rows:
        yield Block(list(zip(*rows, strict=True)), lines)


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")


def check_row(line: int, cells: list[str], width: int) -> Record:
    if len(cells) != width:
        raise ValueError(f"line {line:,} has {len(cells):,} values, but {width:,} are declared")
    if max(map(len, cells)) > MAX_CELL:
        raise ValueError(long_cell(line))
    return line, cells


def long_cell(line: int) -> str:
    return f"line {line:,} has a cell of over {MAX_CELL:,} characters, which is the limit"
