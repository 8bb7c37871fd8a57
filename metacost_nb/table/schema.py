"""The columns that a model was trained on, and the encoding of any table to match them.

An encoded table is a float64 matrix. NaN is missing, and a category is its position in the
column's sorted categories.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, read_only
from metacost_nb.common.checks import listed, shown, warn
from metacost_nb.common.pickling import pickled
from metacost_nb.common.spelling import respelt
from metacost_nb.table.cells import Cells, Levels, Value, finite_floats
from metacost_nb.table.tables import Table, as_table, repeated

Categories = tuple[Value, ...]

# A large array is checked this many cells at a time, so that checking it takes no memory.
_CELLS_A_BLOCK = 2**18


class Encoded(NamedTuple):
    """Rows to predict: our matrix, and the user's own table for a black box."""

    matrix: Floats
    table: Table
    positions: list[int]  # of the training columns in `table`


@pickled
class Schema(NamedTuple):
    """The name and type of each training column."""

    names: tuple[str, ...]
    categories: tuple[Categories | None, ...]  # None for a numeric column
    is_named: bool  # false if we made the names up, so that columns go by position

    def encode(self, X: Any) -> Encoded:
        table = as_table(X)
        if table.n_rows == 0 and table.n_columns == 0:
            return Encoded(read_only(np.empty((0, len(self.names)))), table, [])
        positions = self._positions_in(table)
        if all(known is None for known in self.categories):
            matrix = whole_matrix(table, self.names)
            if matrix is not None:
                return Encoded(read_only(matrix), table, positions)
        matrix = np.empty((table.n_rows, len(positions)))
        for j, known in enumerate(self.categories):
            cells = Cells(table.column(positions[j]), column_name(self.names[j]))
            matrix[:, j] = cells.numbers() if known is None else _category_codes(cells, known)
        return Encoded(read_only(matrix), table, positions)

    def _positions_in(self, table: Table) -> list[int]:
        if table.names is None or not self.is_named:
            if table.n_columns != len(self.names):
                raise ValueError(
                    f"X has {table.n_columns} columns, but the model was trained on "
                    f"{len(self.names)}: {listed(self.names)}"
                )
            return list(range(table.n_columns))
        position = {name: j for j, name in enumerate(table.names)}
        if absent := [name for name in self.names if name not in position]:
            raise ValueError(
                f"X lacks the training columns {listed(absent)}; it has {listed(table.names)}"
            )
        if twice := [name for name in repeated(table.names) if name in self.names]:
            raise ValueError(f"X has more than one column named {listed(twice)}")
        return [position[name] for name in self.names]


def column_name(name: str) -> str:
    return f"column {shown(name)} of X"


def whole_matrix(table: Table, names: Sequence[str]) -> Floats | None:
    """The table itself, uncopied if it can be, when it is one array of numbers."""
    numbers = table.numbers()
    if numbers is None:
        return None
    if numbers.size <= _CELLS_A_BLOCK:
        return _finite(numbers, names, first_row=0)
    with np.errstate(over="ignore", under="ignore"):
        matrix = np.ascontiguousarray(numbers, dtype=np.float64)
    if numbers.dtype.kind == "f":
        for _ in finite_blocks(matrix, names):
            pass
    return matrix


def finite_blocks(numbers: Array, names: Sequence[str]) -> Iterator[Floats]:
    length = max(1, _CELLS_A_BLOCK // len(names))
    for start in range(0, len(numbers), length):
        yield _finite(numbers[start : start + length], names, start)


def _finite(numbers: Array, names: Sequence[str], first_row: int) -> Floats:
    return finite_floats(
        numbers, lambda at: f"{column_name(names[at[1]])}, row {first_row + at[0]},"
    )


def _category_codes(cells: Cells, known: Categories) -> Floats:
    levels = cells.levels()
    is_text = {isinstance(value, str) for value in known}
    for value in levels.values:
        if known and isinstance(value, str) not in is_text:
            raise TypeError(
                f"{cells.where} had {'text' if True in is_text else 'no text'} in training "
                f"({listed(known, 4)}), but row {levels.first_row(value)} has {shown(value)}"
            )
    seen = set(known)
    unseen = [value for value in levels.values if value not in seen]
    if unseen and (slip := respelt(unseen, known)):
        warn(
            f"{cells.where} has {shown(slip[0])} where training had {shown(slip[1])}; "
            "a category that was not seen in training counts as missing"
        )
    return positions_among(levels, known)


def positions_among(levels: Levels, known: Categories) -> Floats:
    position = {value: code for code, value in enumerate(known)}
    return levels.mapped([position.get(value, np.nan) for value in levels.values])
