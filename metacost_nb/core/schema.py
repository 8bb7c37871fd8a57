"""The columns that a model was trained on, and the encoding of any table to match them.

An encoded table is a float64 matrix. NaN is missing, and a category is its position in the
column's sorted categories.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.core.arrays import Array, Bools, Floats, read_only
from metacost_nb.core.cells import Cells, Levels, Value, finite_floats
from metacost_nb.core.checks import listed, plain, shown, warn
from metacost_nb.core.spelling import respelt
from metacost_nb.core.tables import Table, as_table, is_vector, repeated

Categories = tuple[Value, ...]

# With fewer rows than this, values that all differ are no sign of an identifier.
_FEWEST_ROWS_FOR_IDS = 5
# A large array is checked this many cells at a time, so that checking it takes no memory.
_CELLS_A_BLOCK = 2**18


class Encoded(NamedTuple):
    """Rows to predict: our matrix, and the user's own table for a black box."""

    matrix: Floats
    table: Table
    positions: list[int]  # of the training columns in `table`


class Schema(NamedTuple):
    names: tuple[str, ...]
    categories: tuple[Categories | None, ...]  # None for a numeric column
    is_named: bool  # false if we made the names up, so that columns go by position

    def encode(self, X: Any) -> Encoded:
        table = as_table(X)
        if table.n_rows == 0 and table.n_columns == 0:
            return Encoded(read_only(np.empty((0, len(self.names)))), table, [])
        positions = self._positions_in(table)
        if all(known is None for known in self.categories):
            matrix = _whole_matrix(table, self.names)
            if matrix is not None:
                return Encoded(read_only(matrix), table, positions)
        matrix = np.empty((table.n_rows, len(positions)))
        for j, known in enumerate(self.categories):
            cells = Cells(table.column(positions[j]), _column_name(self.names[j]))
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


def learn_schema(
    table: Table, in_use: Bools, feature_names: Any, categorical_features: Any
) -> tuple[Schema, Floats]:
    """Type and encode a training table. Only rows `in_use` can introduce a category."""
    names = _names(table, feature_names)
    is_named = table.names is not None or feature_names is not None
    declared = _declared(categorical_features, names)
    whole = None if declared else _whole_matrix(table, names)
    if whole is not None:
        for j, name in enumerate(names):
            Cells(table.column(j), _column_name(name)).check_distinct_as(whole[:, j])
        return Schema(names, (None,) * len(names), is_named), read_only(whole)

    matrix = np.empty((table.n_rows, table.n_columns))
    categories: list[Categories | None] = []
    for j, name in enumerate(names):
        known, matrix[:, j] = _learn_column(table.column(j), name, in_use, j in declared)
        categories.append(known)
    return Schema(names, tuple(categories), is_named), read_only(matrix)


def scan_schema(
    table: Table, in_use: Bools, feature_names: Any, categorical_features: Any
) -> Schema:
    """The schema and the checks of `learn_schema`, holding at most one column at a time."""
    names = _names(table, feature_names)
    declared, numbers = _declared(categorical_features, names), table.numbers()
    is_plain = np.zeros(len(names), bool)
    if numbers is not None:
        is_plain[:] = numbers.dtype.itemsize <= 8
        for block in _finite_blocks(numbers, names):
            if numbers.dtype.kind != "f":
                is_plain &= np.abs(block).max(axis=0) < 2**53  # float64 keeps these apart
    categories = tuple(
        None
        if is_plain[j] and j not in declared
        else _learn_column(table.column(j), name, in_use, j in declared)[0]
        for j, name in enumerate(names)
    )
    return Schema(names, categories, table.names is not None or feature_names is not None)


def _learn_column(
    column: Any, name: str, in_use: Bools, is_declared: bool
) -> tuple[Categories | None, Floats]:
    cells = Cells(column, _column_name(name))
    known = _categories(cells, in_use, is_declared)
    if known is not None:
        return known, _positions_among(cells.levels(), known)
    cells.check_distinct_as(numbers := cells.numbers())
    return None, numbers


def _column_name(name: str) -> str:
    return f"column {shown(name)} of X"


def _whole_matrix(table: Table, names: Sequence[str]) -> Floats | None:
    """The table itself, uncopied if it can be, when it is one array of numbers."""
    numbers = table.numbers()
    if numbers is None:
        return None
    if numbers.size <= _CELLS_A_BLOCK:
        return _finite(numbers, names, first_row=0)
    with np.errstate(over="ignore", under="ignore"):
        matrix = np.ascontiguousarray(numbers, dtype=np.float64)
    if numbers.dtype.kind == "f":
        for _ in _finite_blocks(matrix, names):
            pass
    return matrix


def _finite_blocks(numbers: Array, names: Sequence[str]) -> Iterator[Floats]:
    length = max(1, _CELLS_A_BLOCK // len(names))
    for start in range(0, len(numbers), length):
        yield _finite(numbers[start : start + length], names, start)


def _finite(numbers: Array, names: Sequence[str], first_row: int) -> Floats:
    return finite_floats(
        numbers, lambda at: f"{_column_name(names[at[1]])}, row {first_row + at[0]},"
    )


def _names(table: Table, feature_names: Any) -> tuple[str, ...]:
    names = table.names or tuple(f"x{j}" for j in range(table.n_columns))
    if feature_names is not None:
        if not is_vector(feature_names):
            raise TypeError(f"feature_names must be a list of names, not {shown(feature_names)}")
        names = tuple(str(name) for name in feature_names)
        if len(names) != table.n_columns:
            raise ValueError(
                f"feature_names has {len(names)} names, but X has {table.n_columns} columns"
            )
        if table.names not in (None, names):
            raise ValueError(
                f"feature_names differs from the names that X has ({listed(table.names or ())}); "
                "rename the columns of X, since prediction finds them by name"
            )
    if twice := repeated(names):
        raise ValueError(f"more than one column of X is named {listed(twice)}")
    return names


def _declared(categorical_features: Any, names: Sequence[str]) -> set[int]:
    if categorical_features is None:
        return set()
    is_many = is_vector(categorical_features) or isinstance(categorical_features, (set, frozenset))
    items = [plain(item) for item in (categorical_features if is_many else [categorical_features])]
    if items and all(isinstance(item, bool) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"as a mask, categorical_features needs {len(names)} entries, not {len(items)}"
            )
        return {j for j, chosen in enumerate(items) if chosen}
    position: dict[Any, int] = {name: j for j, name in enumerate(names)}
    position.update({j: j % len(names) for j in range(-len(names), len(names))})
    for item in items:
        if type(item) not in (str, int) or item not in position:
            raise ValueError(
                f"categorical_features has {shown(item)}, which is neither a position from 0 to "
                f"{len(names) - 1} nor one of the columns {listed(names)}"
            )
    return {position[item] for item in items}


def _categories(cells: Cells, in_use: Bools, is_declared: bool) -> Categories | None:
    is_declared = is_declared or cells.has_category_dtype
    if cells.has_number_dtype and not is_declared:
        return None
    levels = cells.levels()
    texts = [value for value in levels.values if isinstance(value, str)]
    if not is_declared:
        if not texts and not all(isinstance(value, bool) for value in levels.values):
            return None
        if 0 < len(texts) < len(levels.values):
            number = next(value for value in levels.values if not isinstance(value, str))
            raise TypeError(
                f"{cells.where} mixes text ({shown(texts[0])}, row {levels.first_row(texts[0])}) "
                f"with numbers ({number}, row {levels.first_row(number)}); write None or NaN for "
                "a missing value, or list the column in categorical_features"
            )
        if texts:
            _warn_of_odd_text(cells.where, texts, int((levels.codes >= 0).sum()))
    values = levels.values
    if not in_use.all():
        seen = np.flatnonzero(np.bincount(levels.codes[in_use] + 1)[1:])
        values = [values[code] for code in seen.tolist()]
    return tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))


def _warn_of_odd_text(where: str, texts: list[str], n_known: int) -> None:
    words = [text for text in texts if not _is_number(text)]
    if len(words) < len(texts) and all(word.strip() in ("", "?", "NA", "N/A") for word in words):
        warn(
            f"{where} is text that is all numbers, so it is treated as unordered categories; "
            "convert it to numbers, or list it in categorical_features if that is right"
        )
    elif len(texts) == n_known >= _FEWEST_ROWS_FOR_IDS:
        warn(
            f"{where} is text whose values are all distinct, like an ID, so nothing can be "
            "learnt from it; drop it, or list it in categorical_features"
        )


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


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
    return _positions_among(levels, known)


def _positions_among(levels: Levels, known: Categories) -> Floats:
    position = {value: code for code, value in enumerate(known)}
    return levels.mapped([position.get(value, np.nan) for value in levels.values])
