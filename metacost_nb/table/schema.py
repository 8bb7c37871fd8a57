"""The columns that a model was trained on, and the encoding of any table to match them.

An encoded table is a float64 matrix. NaN is missing, and a category is its position in the
column's sorted categories.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import index
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, read_only
from metacost_nb.common.checks import listed, shown, warn
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import respelt
from metacost_nb.table.cells import (
    INFINITE,
    MISSING_WORDS,
    Cells,
    Levels,
    Value,
    canonical,
    retyped,
)
from metacost_nb.table.floats import as_floats
from metacost_nb.table.tables import (
    Table,
    as_table,
    is_frame,
    is_record,
    library_of,
    repeated,
    row_blocks,
)

Categories = tuple[Value, ...]
Order = tuple[int, ...]  # all the positions in a column's categories, from lowest to highest

# A large array is checked this many cells at a time, so that checking it takes no memory.
_CELLS_A_BLOCK = 2**18
# Categories that `read_table` or `pandas.read_csv` turns into missing values.
_LOST_IN_READING = MISSING_WORDS | {"None", "null"}
_FEWEST_LOST = 5  # missing values; among fewer, it may be chance that such a category is absent
# Units that a file may write beside its numbers.
CURRENCIES = "$\u20ac\xa3\xa5\u20b9\u20a9\u20bd"
_SIGNS = {"USD": "$", "EUR": "\u20ac", "GBP": "\xa3"}


class Encoded(NamedTuple):
    """Rows to predict: our matrix, and the user's own table for a black box."""

    matrix: Floats
    table: Table
    positions: list[int]  # of the training columns in `table`; -1 for one that is absent


class _Fields(NamedTuple):
    names: tuple[str, ...]
    categories: tuple[Categories | None, ...]  # None for a numeric column
    is_named: bool  # false if we made the names up, so that columns go by position
    orders: tuple[Order | None, ...]  # None unless the column is an ordered categorical
    units: tuple[str | None, ...]  # what `read_table` took off the column's numbers, such as "kg"
    is_numbered: bool  # whether the training columns are known to have been labelled 0, 1, 2, ...


@pickled
class Schema(_Fields):
    """The name and type of each training column."""

    __slots__ = ()

    def __new__(
        cls,
        names: tuple[str, ...],
        categories: tuple[Categories | None, ...],
        is_named: bool,
        orders: tuple[Order | None, ...] = (),
        units: tuple[str | None, ...] = (),
        is_numbered: bool = False,
    ) -> Schema:
        none = (None,) * len(names)
        return super().__new__(
            cls, names, categories, is_named, orders or none, units or none, is_numbered
        )

    def take(self, columns: Sequence[int]) -> Schema:
        """The schema of these columns alone."""
        names, categories, orders, units = (
            tuple(each[j] for j in columns)
            for each in (self.names, self.categories, self.orders, self.units)
        )
        return Schema(names, categories, self.is_named, orders, units)  # type: ignore[arg-type]

    def encode(
        self, X: Any, used: Sequence[int] | None = None, *, unseen_is_missing: bool = True
    ) -> Encoded:
        """With `used`, only those columns are read or required; the others may hold anything.

        Unless `unseen_is_missing`, a new category gets the code after the last of its column.
        """
        table, width = as_table(X), len(self.names)
        if table.n_rows == 0 and table.n_columns == 0:
            return Encoded(read_only(np.empty((0, width))), table, [])
        used = range(width) if used is None else used
        positions = self.positions_in(table, used)
        if all(self.categories[j] is None for j in used):
            matrix = whole_matrix(table, self.names, used)
            if matrix is not None:
                return Encoded(read_only(matrix), table, positions)
        shape = table.n_rows, width
        matrix = np.empty(shape) if len(used) == width else np.full(shape, np.nan)
        for j in used:
            cells = Cells(table.column(positions[j]), column_name(self.names[j]))
            known = self.categories[j]
            if known is None:
                matrix[:, j] = cells.numbers()
            else:
                unseen = np.nan if unseen_is_missing else len(known)
                matrix[:, j] = positions_among(_checked_levels(cells, known), known, unseen)
            if table.units is not None and table.names and not np.isnan(matrix[:, j]).all():
                unit = table.units.get(table.names[positions[j]])
                if doubt := check_unit(cells.where, unit, self.units[j]):
                    warn(doubt)
        return Encoded(read_only(matrix), table, positions)

    def positions_in(self, table: Table, used: Sequence[int]) -> list[int]:
        """Where each training column is in the table; -1 for an absent one that is not `used`."""
        labels, names = table.names, self.names
        if table.is_numbered and self.is_named:  # as when a frame has lost its column of labels
            labels = tuple(map(str, range(table.n_columns)))
            labels = labels if set(labels).issuperset(names) else None
        if labels is None or not self.is_named:
            return self._positions_without_names(table)
        position = {label: j for j, label in enumerate(labels)}
        if absent := [names[j] for j in used if names[j] not in position]:
            raise ValueError(
                f"X lacks the training columns {listed(absent)}; it has {listed(labels)}"
            )
        if len(position) < len(labels) and (
            twice := sorted({names[j] for j in used}.intersection(repeated(labels)))
        ):
            raise ValueError(f"X has more than one column named {listed(twice)}")
        return [position.get(name, -1) for name in names]

    def _positions_without_names(self, table: Table) -> list[int]:
        """In order, unless the columns are pandas' 0, 1, 2, ... in another order."""
        width, labels = len(self.names), table.names
        if table.n_columns != width:
            raise ValueError(
                f"X has {table.n_columns} columns, but the model was trained on "
                f"{width}: {listed(self.names)}"
            )
        numbers = tuple(map(str, range(width)))
        if labels is None or labels == numbers or {*labels} != {*numbers}:
            return list(range(width))
        if not self.is_numbered:
            warn(
                f"the columns of X are numbered {listed(map(int, labels))}, and were taken by "
                "those numbers; to take them in the order that they stand, pass an array"
            )
        return sorted(range(width), key=lambda j: int(labels[j]))


def column_name(name: str) -> str:
    return f"column {shown(name)} of X"


def whole_matrix(table: Table, names: Sequence[str], used: Sequence[int]) -> Floats | None:
    """The table itself, uncopied if it can be, when it is one array of numbers."""
    numbers = table.numbers()
    if numbers is None:
        return None
    if numbers.dtype == np.float32 and len(used) < len(names):  # finding decimals takes time
        matrix = numbers.astype(np.float64, "C")
        matrix[:, list(used)] = as_floats(numbers[:, list(used)])
    else:
        matrix = as_floats(numbers)
    if numbers.dtype.kind == "f":
        check_all_finite(matrix, names)
    return matrix


def check_all_finite(numbers: Array, names: Sequence[str]) -> None:
    for rows in row_blocks(len(numbers), len(names), _CELLS_A_BLOCK):
        if (is_infinite := np.isinf(numbers[rows])).any():
            row, j = np.argwhere(is_infinite)[0]
            raise ValueError(f"{column_name(names[j])}, row {rows.start + row}, {INFINITE}")


def _checked_levels(cells: Cells, known: Categories) -> Levels:
    """The column's values as training spelt them, with a warning of any likely slip."""
    levels = Levels(retyped(cells.levels().values, known), cells.levels().codes)
    is_text = {isinstance(value, str) for value in known}
    for value in levels.values:
        if known and isinstance(value, str) not in is_text and not cells.extends(known):
            raise TypeError(
                f"{cells.where} had {'text' if True in is_text else 'no text'} in training "
                f"({listed(known, 4)}), but row {levels.first_row(value)} has {shown(value)}"
            )
    lost = sorted(_LOST_IN_READING.intersection(known).difference(levels.values))
    if lost and np.count_nonzero(levels.codes < 0) >= _FEWEST_LOST:
        warn(
            f"{cells.where} has missing values and no {shown(lost[0])}, which was a category in "
            "training; if a reader took it for missing, use read_table(path, like=model), or "
            "keep_default_na=False in pandas"
        )
    seen = set(known)
    unseen = [value for value in levels.values if value not in seen]
    if unseen and (slip := respelt(unseen, known)):
        warn(
            f"{cells.where} has {shown(slip[0])} where training had {shown(slip[1])}, "
            "so it counts as a new category"
        )
    return levels


def positions_among(levels: Levels, known: Categories, unseen: float = np.nan) -> Floats:
    position = {value: code for code, value in enumerate(known)}
    return levels.mapped([position.get(value, unseen) for value in levels.values])


def is_currency(unit: str) -> bool:
    return unit.endswith(tuple(CURRENCIES))


def check_unit(where: str, unit: str | None, trained: str | None) -> str | None:
    """Refuse a column in another unit than in training. Gives a warning if only one has a unit.

    A currency sign that comes or goes is only formatting.
    """
    unit, trained = (_SIGNS.get(each or "", each) for each in (unit, trained))
    if unit == trained or ((not unit or not trained) and is_currency(unit or trained or "")):
        return None
    if unit and trained:
        raise ValueError(
            f"{where} is in {unit!r}, but the model was trained on {trained!r}; convert it"
        )
    if unit:
        return (
            f"{where} is in {unit!r}, but the model knows no unit for it; 5 {unit} was read as 5, "
            "so check that training was on that scale"
        )
    return (
        f"{where} has no {trained!r}, which it had in training; 0.25 was read as 0.25 {trained}, "
        "so check that it is on that scale"
    )


def row_reader(schema: Schema, used: Sequence[int]) -> Callable[[Any], dict[int, float] | None]:
    """A function from X to its encoded values by feature, or to None unless X is one plain row.

    It works in plain Python, in a time that does not grow with the unused columns. It takes only
    what `Schema.encode` would take without a word.
    """
    names = [schema.names[j] for j in used] if schema.is_named else None
    codes = [
        None if known is None else {value: float(code) for code, value in enumerate(known)}
        for known in (schema.categories[j] for j in used)
    ]

    def read(X: Any) -> dict[int, float] | None:
        try:
            if (cells := _row_cells(X, names, used, len(schema.names))) is None:
                return None
            return dict(zip(used, map(_encoded, cells, codes), strict=True))
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            return None

    return read


def _row_cells(
    X: Any, names: list[str] | None, used: Sequence[int], width: int
) -> list[Any] | None:
    if type(X) is np.ndarray:
        if X.shape != (1, width) or X.dtype.kind not in "biufUO":
            return None
        return None if X.dtype.kind == "f" and np.isinf(X).any() else [X[0, j] for j in used]
    if type(X) in (list, tuple) and len(X) == 1:
        if type(X[0]) in (list, tuple):
            return [X[0][j] for j in used] if len(X[0]) == width else None
        return [X[0][name] for name in names] if type(X[0]) is dict and names else None
    if names is None:
        return None
    if type(X) is dict:
        return [X[name] for name in names] if is_record(X) else None
    if not is_frame(X) or len(X) != 1:
        return None
    # An absent or repeated name raises one of the errors that the caller expects.
    if library_of(X) == "polars":
        columns = (X.get_column(name, default=None) for name in names)
        return [each.to_numpy()[0] if each.dtype.is_float() else each[0] for each in columns]
    places = [index(X.columns.get_loc(name)) for name in names]
    return [_with_own_width(X.iat[0, j], X, j) for j in places]


def _with_own_width(cell: Any, frame: Any, position: int) -> Any:
    """pandas widens a float32 that it takes from an Arrow column."""
    return np.asarray(frame.iloc[:, position])[0] if type(cell) is float else cell


def _encoded(cell: Any, codes: dict[Value, float] | None) -> float:
    if codes is None and isinstance(cell, float) and not math.isinf(cell):
        return float(cell)
    if (value := canonical(cell)) is None:
        return math.nan
    if codes is None and isinstance(value, str):
        raise TypeError(value)
    return float(value) if codes is None else codes[value]
