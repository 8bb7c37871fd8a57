"""One view of every kind of table that a user may pass. Nothing here reads a cell.

A new kind is a subclass of `Table` and a line in `as_table`.
"""

from __future__ import annotations

import copy
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Ints
from metacost_nb.common.checks import listed
from metacost_nb.table.frame import Coded, Frame, Row, new_frame


class Table(ABC):
    """The user's `source`, with its shape and its column names (None if it has none)."""

    is_numbered = False  # whether its columns have pandas' default labels, 0, 1, 2, ...
    keeps_row_ids = False  # whether numbers that only name the rows stay a column of numbers
    units: Mapping[str, str] | None = None  # by column; None if the source cannot show units

    def __init__(self, source: Any, shape: Sequence[int], names: Sequence[Any] | None) -> None:
        self.source = source
        self.n_rows, self.n_columns = shape
        self.names = None if names is None else tuple(str(name) for name in names)

    @property
    def is_on_disk(self) -> bool:
        # A copy of a memmap keeps its class, but not its file.
        return isinstance(self.source, np.memmap) and self.source.mode is not None

    @abstractmethod
    def column(self, position: int) -> Any:
        """One column, in the user's own form."""

    def take_rows(self, rows: Ints) -> Any:
        """A copy of these rows, as the same kind of table."""
        return self.splice([rows] * self.n_columns)

    @abstractmethod
    def take_columns(self, positions: list[int]) -> Any:
        """These columns, as the same kind of table."""

    @abstractmethod
    def splice(self, donors: list[Ints]) -> Any:
        """The same kind of table, in which column j has the cells of the rows `donors[j]`."""

    def numbers(self) -> Array | None:
        """The whole table, if it is already one plain array of numbers."""
        return None


class _Matrix(Table):
    def __init__(self, source: Any) -> None:
        if source.ndim != 2:
            raise ValueError(
                f"X must have two dimensions (rows, columns), but its shape is {source.shape}; "
                "use X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row"
            )
        super().__init__(source, source.shape, None)

    def column(self, position: int) -> Any:
        return self.source[:, position]

    def take_rows(self, rows: Ints) -> Any:
        return self.source[rows]

    def take_columns(self, positions: list[int]) -> Any:
        return self.source[:, positions]

    def splice(self, donors: list[Ints]) -> Any:
        result = as_table(self.take_rows(donors[0]))
        for j, rows in enumerate(donors):
            result.column(j)[:] = self.column(j)[rows]
        return result.source

    def numbers(self) -> Array | None:
        is_plain = self.source.dtype.kind in "iuf" and not hasattr(self.source, "filled")
        return np.asarray(self.source) if is_plain else None


class _Structured(_Matrix):
    def __init__(self, source: Any) -> None:
        if source.ndim != 1:
            raise ValueError(f"a structured X must have one dimension, not shape {source.shape}")
        Table.__init__(self, source, (len(source), len(source.dtype.names)), source.dtype.names)

    def column(self, position: int) -> Any:
        return self.source[self.source.dtype.names[position]]

    def take_columns(self, positions: list[int]) -> Any:
        return self.source[[self.source.dtype.names[j] for j in positions]]


class _Rows(Table):
    def __init__(self, source: Sequence[Any]) -> None:
        for number, row in enumerate(source):
            if not is_vector(row):
                raise ValueError(
                    f"X must be a list of rows, but row {number} is a {type(row).__name__}; "
                    "write [[a, b, c]] for one row, or [[a], [b], [c]] for one column"
                )
            if len(row) != len(source[0]):
                raise ValueError(
                    f"row {number} of X has {len(row)} values, but row 0 has {len(source[0])}"
                )
        super().__init__(source, (len(source), len(source[0]) if source else 0), None)

    def column(self, position: int) -> Any:
        return [row[position] for row in self.source]

    def take_rows(self, rows: Ints) -> Any:
        return [copy.copy(self.source[row]) for row in rows.tolist()]

    def take_columns(self, positions: list[int]) -> Any:
        return [[row[j] for j in positions] for row in self.source]

    def splice(self, donors: list[Ints]) -> Any:
        return list(map(list, zip(*_donated(self, donors), strict=True)))


class _Records(Table):
    """A list of dicts, as `csv.DictReader` and JSON give. Each row must name every column."""

    def __init__(self, source: Sequence[Any]) -> None:
        self._keys = list(source[0])
        for number, row in enumerate(source):
            if not isinstance(row, Mapping) or row.keys() != source[0].keys():
                raise ValueError(
                    f"row {number} of X must be a dict with the keys of row 0 "
                    f"({listed(self._keys)}); write None for a missing value"
                )
        super().__init__(source, (len(source), len(self._keys)), self._keys)

    def column(self, position: int) -> Any:
        return [row[self._keys[position]] for row in self.source]

    def take_rows(self, rows: Ints) -> Any:
        return [dict(self.source[row]) for row in rows.tolist()]

    def take_columns(self, positions: list[int]) -> Any:
        return [{self._keys[j]: row[self._keys[j]] for j in positions} for row in self.source]

    def splice(self, donors: list[Ints]) -> Any:
        rows = zip(*_donated(self, donors), strict=True)
        return [dict(zip(self._keys, row, strict=True)) for row in rows]


class _Columns(Table):
    def __init__(self, source: Mapping[Any, Any]) -> None:
        self._keys = list(source)
        for key, values in source.items():
            if not is_vector(values):
                raise ValueError(
                    f"column {key!r} of X must be a sequence with a value for each row, not a "
                    f"{type(values).__name__}"
                )
            if len(values) != len(first := source[self._keys[0]]):
                raise ValueError(
                    f"column {key!r} of X has {len(values)} values, "
                    f"but column {self._keys[0]!r} has {len(first)}"
                )
        super().__init__(source, (len(first) if source else 0, len(source)), self._keys)

    def column(self, position: int) -> Any:
        return self.source[self._keys[position]]

    def take_columns(self, positions: list[int]) -> Any:
        return {self._keys[j]: self.column(j) for j in positions}

    def splice(self, donors: list[Ints]) -> Any:
        return dict(zip(self._keys, _donated(self, donors), strict=True))


class _Pandas(Table):
    def __init__(self, source: Any) -> None:
        names = source.columns.tolist()
        self.is_numbered = is_default_axis(names)
        super().__init__(source, source.shape, None if self.is_numbered else names)

    def column(self, position: int) -> Any:
        return self.source.iloc[:, position]

    def take_rows(self, rows: Ints) -> Any:
        return self.source.iloc[rows]

    def take_columns(self, positions: list[int]) -> Any:
        return self.source.iloc[:, positions]

    def splice(self, donors: list[Ints]) -> Any:
        parts = [column.reset_index(drop=True) for column in _donated(self, donors)]
        return sys.modules["pandas"].concat(parts, axis=1)


class _Polars(Table):
    def __init__(self, source: Any) -> None:
        super().__init__(source, source.shape, source.columns)

    def column(self, position: int) -> Any:
        return self.source.to_series(position)

    def take_rows(self, rows: Ints) -> Any:
        return self.source[rows]

    def take_columns(self, positions: list[int]) -> Any:
        return self.source[:, positions]

    def splice(self, donors: list[Ints]) -> Any:
        return type(self.source)(_donated(self, donors))


class _Arrow(Table):
    """A table or record batch, without the row labels that pandas leaves in one as columns."""

    def __init__(self, source: Any) -> None:
        names = source.schema.names
        kept = [j for j, name in enumerate(names) if not name.startswith("__index_level_")]
        source = source.select(kept)
        super().__init__(source, (source.num_rows, len(kept)), source.schema.names)

    def column(self, position: int) -> Any:
        return self.source.column(position)

    def take_columns(self, positions: list[int]) -> Any:
        return self.source.select(positions)

    def splice(self, donors: list[Ints]) -> Any:
        return type(self.source).from_arrays(_donated(self, donors), schema=self.source.schema)


class _FromFile(Table):
    keeps_row_ids = True  # `read_table` has left them out, unless it was told not to

    def __init__(self, source: Frame) -> None:
        super().__init__(source, source.shape, source.columns)
        self.units = source._units

    def column(self, position: int) -> Any:
        return self.source._cells[position]

    def take_rows(self, rows: Ints) -> Any:
        return self.source._rows(rows, len(rows))

    def take_columns(self, positions: list[int]) -> Any:
        return self.source._columns(positions)

    def splice(self, donors: list[Ints]) -> Any:
        columns = zip(self.source.columns, _donated(self, donors), strict=True)
        return new_frame(dict(columns), len(donors[0]), _units=dict(self.source._units))


def as_table(X: Any) -> Table:
    if isinstance(X, Frame):
        return _FromFile(X)
    if isinstance(X, np.ndarray):
        if X.dtype.names:
            return _Structured(X)
        return _Matrix(np.asarray(X) if isinstance(X, np.matrix) else X)
    if is_frame(X):
        return _Pandas(X) if library_of(X) == "pandas" else _Polars(X)
    if is_arrow_table(X):
        return _Arrow(X)
    if isinstance(X, Mapping):
        return _Records([X]) if is_record(X) else _Columns(X)
    if isinstance(X, (list, tuple)):
        if X and all(isinstance(row, Row) for row in X):
            return _Records([dict(zip(row.names, row, strict=True)) for row in X])
        return _Records(X) if X and isinstance(X[0], Mapping) else _Rows(X)
    hint = "; call X.toarray() first" if hasattr(X, "toarray") else ""
    raise TypeError(
        "X must be a 2-D array, a list of rows, a dict of columns, a structured array, "
        f"or a pandas, Polars or Arrow table, not a {type(X).__name__}{hint}"
    )


def is_record(X: Mapping[Any, Any]) -> bool:
    """Whether a dict is one row, and not a dict of columns."""
    first = next(iter(X.values()), ())
    return not is_vector(first) and not isinstance(first, (Mapping, set, frozenset, Iterator))


def library_of(value: Any) -> str | None:
    """Which frame library a value is from, found without importing any."""
    if type(value) is np.ndarray:
        return None
    packages = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), None)


def is_frame(value: Any) -> bool:
    """Whether it is a pandas or Polars DataFrame."""
    is_named_so = any(kind.__name__ == "DataFrame" for kind in type(value).__mro__)
    return is_named_so and library_of(value) is not None


def is_arrow_table(value: Any) -> bool:
    return library_of(value) == "pyarrow" and hasattr(value, "num_columns")


def is_default_axis(labels: list[Any]) -> bool:
    """Whether these are the 0, 1, 2, ... that pandas gives an axis that nobody named."""
    return all(type(label) is int and label == j for j, label in enumerate(labels))


def is_vector(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return True
    is_other = isinstance(value, (str, bytes, Mapping, set, frozenset))
    return hasattr(value, "__len__") and not is_other and getattr(value, "shape", None) != ()


def one_or_several(values: Any) -> list[Any]:
    """The items of a sequence or set, or else the value alone."""
    return list(values) if is_vector(values) or isinstance(values, (set, frozenset)) else [values]


def row_blocks(n_rows: int, width: int, most_values: int) -> list[slice]:
    """Runs of rows that each hold at most so many values, or else one row."""
    length = max(1, most_values // width)
    return [slice(start, min(start + length, n_rows)) for start in range(0, n_rows, length)]


def repeated(names: Sequence[Any]) -> list[Any]:
    return [name for name, count in Counter(names).items() if count > 1]


def _donated(table: Table, donors: list[Ints]) -> list[Any]:
    return [_take(table.column(j), rows) for j, rows in enumerate(donors)]


def _take(values: Any, rows: Ints) -> Any:
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    if library_of(values) == "pyarrow":
        if str(values.type) == "string_view":  # Polars' text, which Arrow cannot take rows from
            return values.cast("large_string").take(rows).cast(values.type)
        return values.take(rows)
    is_array = hasattr(values, "dtype") or isinstance(values, Coded)
    return values[rows] if is_array else [values[row] for row in rows.tolist()]
