"""The table that `read_table` gives: named columns of numbers, or of categories kept as codes."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Frozen, read_only, replaced
from metacost_nb.common.checks import listed, shown
from metacost_nb.common.pickling import pickled


class Coded(Frozen):
    """A column of categories: its values, and each row's position among them (-1 if missing)."""

    values: tuple[Any, ...]
    codes: Array
    order: tuple[Any, ...] | None = None  # values from lowest to highest, if they have an order

    def __init__(
        self, values: Sequence[Any], codes: Array, order: tuple[Any, ...] | None = None
    ) -> None:
        super().__init__(values=tuple(values), codes=codes, order=order)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Coded:
        return Coded(self.values, self.codes[rows], self.order)

    def decoded(self) -> Array:
        return np.asarray(np.array([*self.values, None], dtype=object)[self.codes])


@pickled
class Row(tuple[Any, ...]):
    """One row's values. It remembers their names, so that prediction can match them."""

    names: tuple[str, ...]

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(_position(self.names, key) if isinstance(key, str) else key)


class Frame(Frozen):
    """Named, typed columns. It cannot be changed.

    `X[3]` is a row, `X["age"]` a column, and a slice, mask or list of rows or names is a table.
    `classes` are the labels in the order that the file declares them, if it does. `left_out` gives
    the reason for each column of the file that is not here, and `notes` all that was guessed.
    """

    columns: tuple[str, ...]
    target: str | None
    classes: tuple[str, ...] | None
    left_out: dict[str, str]
    notes: tuple[str, ...]
    _warned: tuple[str, ...]  # those of the notes that were also warnings
    _cells: tuple[Floats | Coded, ...]
    _n_rows: int
    _units: Mapping[str, str] = MappingProxyType({})  # taken off the numbers of these columns

    @property
    def shape(self) -> tuple[int, int]:
        return self._n_rows, len(self.columns)

    @property
    def types(self) -> dict[str, str]:
        """Whether each column is "numeric" or "categorical"."""
        return {
            name: "categorical" if isinstance(cells, Coded) else "numeric"
            for name, cells in zip(self.columns, self._cells, strict=True)
        }

    def to_dict(self) -> dict[str, Array]:
        """A dict of columns, as pandas takes. A missing value is NaN among numbers, else None."""
        return dict(zip(self.columns, map(_plain, self._cells), strict=True))

    def __len__(self) -> int:
        return self._n_rows

    def __iter__(self) -> Iterator[Row]:
        return map(self._row, range(self._n_rows))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return _plain(self._cells[_position(self.columns, key)])
        if isinstance(key, numbers.Integral):
            return self._row(int(key))
        if isinstance(key, slice):
            return self._rows(key, len(range(self._n_rows)[key]))
        if isinstance(key, list) and key and all(isinstance(name, str) for name in key):
            return self._columns([_position(self.columns, name) for name in key])
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]  # as scikit-learn's splitters ask
        if isinstance(key, tuple):
            raise TypeError("index this table by rows or by names, or use np.asarray(X) first")
        rows = np.arange(self._n_rows)[key].reshape(-1)
        return self._rows(rows, len(rows))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        has_categories = any(isinstance(cells, Coded) for cells in self._cells)
        matrix = np.empty(self.shape, object if has_categories else np.float64)
        for j, cells in enumerate(self._cells):
            matrix[:, j] = _plain(cells)
        return matrix if dtype is None else matrix.astype(dtype, copy=False)

    def __repr__(self) -> str:
        return f"<table of {self._n_rows:,} rows; columns {listed(self.columns)}>"

    def _row(self, at: int) -> Row:
        if not -self._n_rows <= at < self._n_rows:
            raise IndexError(f"there is no row {at} in a table of {self._n_rows:,} rows")
        row = Row(_value(cells, at) for cells in self._cells)
        row.names = self.columns
        return row

    def _rows(self, rows: Any, n_rows: int) -> Frame:
        cells = tuple(_frozen(column[rows]) for column in self._cells)
        return replaced(self, _cells=cells, _n_rows=n_rows)

    def _columns(self, positions: Sequence[int]) -> Frame:
        names = tuple(self.columns[j] for j in positions)
        return replaced(self, columns=names, _cells=tuple(self._cells[j] for j in positions))


def new_frame(columns: Mapping[str, Floats | Coded], n_rows: int, **about: Any) -> Frame:
    about = {"target": None, "classes": None, "left_out": {}, "notes": (), "_warned": (), **about}
    cells = tuple(map(_frozen, columns.values()))
    return Frame(columns=tuple(columns), _cells=cells, _n_rows=n_rows, **about)


def _frozen(cells: Floats | Coded) -> Floats | Coded:
    return cells if isinstance(cells, Coded) else read_only(cells)


def _plain(cells: Floats | Coded) -> Array:
    return cells.decoded() if isinstance(cells, Coded) else cells


def _value(cells: Floats | Coded, row: int) -> Any:
    if not isinstance(cells, Coded):
        return float(cells[row])
    return cells.values[cells.codes[row]] if cells.codes[row] >= 0 else None


def _position(names: tuple[str, ...], name: str) -> int:
    if name not in names:
        raise KeyError(f"there is no column {shown(name)}; there are {listed(names)}")
    return names.index(name)
