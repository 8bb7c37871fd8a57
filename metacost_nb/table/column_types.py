"""Learns the schema of a training table: each column's name, its type and its categories."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, read_only
from metacost_nb.common.checks import listed, plain, shown, warn
from metacost_nb.table.cells import EXACT_INTEGERS, MISSING_WORDS, Cells, category_key
from metacost_nb.table.schema import (
    Categories,
    Order,
    Schema,
    column_name,
    finite_blocks,
    positions_among,
    whole_matrix,
)
from metacost_nb.table.tables import Table, is_vector, one_or_several, repeated, row_blocks

# With fewer rows than this, values that all differ are no sign of an identifier.
_FEWEST_ROWS_FOR_IDS = 5
_ROWS_TO_BE_SURE = 10  # from here on, such a column is left out
_CELLS_IN_CACHE = 2**15  # 256 KB as float64
# The codes met in a column are the bits of a uint32. Its last bit stands for any other value.
_NO_CODE = 31


def learn_schema(
    table: Table, in_use: Bools, feature_names: Any, categorical_features: Any
) -> tuple[Schema, Floats]:
    """Type and encode a training table. Only rows `in_use` can introduce a category."""
    names = _names(table, feature_names)
    declared = _declared(categorical_features, names)
    numbers, whole = table.numbers(), whole_matrix(table, names)
    categories: list[Categories | None] = [None] * len(names)
    orders: list[Order | None] = [None] * len(names)
    if numbers is None or whole is None:
        matrix, to_read = np.empty((table.n_rows, table.n_columns)), list(range(len(names)))
    else:
        if numbers.dtype.kind != "f" or numbers.dtype.itemsize > 8:
            for j in sorted(set(range(len(names))) - declared):
                Cells(table.column(j), column_name(names[j])).check_distinct_as(whole[:, j])
        is_exact = numbers.dtype.itemsize <= 8 and in_use.all()
        sizes = _ready_codes(whole) if declared and is_exact else [0] * len(names)
        for j in declared:
            categories[j] = tuple(range(sizes[j]))
        to_read = [j for j in sorted(declared) if not sizes[j]]
        matrix = whole.copy() if to_read and np.may_share_memory(whole, numbers) else whole
    for j in to_read:
        categories[j], orders[j], matrix[:, j] = _learn_column(
            table.column(j), names[j], in_use, j in declared
        )
    return _schema(table, names, feature_names, categories, orders), read_only(matrix)


def _ready_codes(matrix: Floats) -> list[int]:
    """For each column, n if its values are just 0, 1, ..., n - 1 and few, and otherwise 0."""
    met = np.zeros(matrix.shape[1], np.uint32)
    for rows in row_blocks(len(matrix), matrix.shape[1], _CELLS_IN_CACHE):
        block = matrix[rows]
        with np.errstate(invalid="ignore"):
            codes = block.astype(np.int32).view(np.uint32)  # so a negative number is large too
        if codes.max() > _NO_CODE or (codes.view(np.int32) != block).any():
            codes[(codes > _NO_CODE) | (codes != block)] = _NO_CODE
        met |= np.bitwise_or.reduce(np.uint32(1) << codes, axis=0)
    return [
        bits.bit_length() if bits & (bits + 1) == 0 and bits >> _NO_CODE == 0 else 0
        for bits in met.tolist()
    ]


def scan_schema(
    table: Table, in_use: Bools, feature_names: Any, categorical_features: Any
) -> Schema:
    """The schema and the checks of `learn_schema`, holding at most one column at a time."""
    names = _names(table, feature_names)
    declared, numbers = _declared(categorical_features, names), table.numbers()
    is_plain = np.zeros(len(names), bool)
    if numbers is not None:
        is_plain[:] = numbers.dtype.itemsize <= 8
        for block in finite_blocks(numbers, names):
            if numbers.dtype.kind != "f":
                is_plain &= np.abs(block).max(axis=0) < EXACT_INTEGERS
    types = [
        (None, None)
        if is_plain[j] and j not in declared
        else _learn_column(table.column(j), name, in_use, j in declared)[:2]
        for j, name in enumerate(names)
    ]
    return _schema(table, names, feature_names, *zip(*types, strict=True))


def _schema(
    table: Table,
    names: tuple[str, ...],
    feature_names: Any,
    categories: Sequence[Categories | None],
    orders: Sequence[Order | None],
) -> Schema:
    is_named = table.names is not None or feature_names is not None
    units = tuple(map(table.units.get, names)) if table.units else ()
    return Schema(names, tuple(categories), is_named, tuple(orders), units, table.is_numbered)


def _learn_column(
    column: Any, name: str, in_use: Bools, is_declared: bool
) -> tuple[Categories | None, Order | None, Floats]:
    cells = Cells(column, column_name(name))
    known = _categories(cells, in_use, is_declared)
    if known is not None:
        return known, _order(cells, known), positions_among(cells.levels(), known)
    cells.check_distinct_as(numbers := cells.numbers())
    return None, None, numbers


def _order(cells: Cells, known: Categories) -> Order | None:
    """A category that the order does not name, such as C5.0's N/A, is the lowest."""
    if (values := cells.order()) is None:
        return None
    rank = {value: at for at, value in enumerate(values)}
    return tuple(sorted(range(len(known)), key=lambda code: rank.get(known[code], -1)))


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
    items = [plain(item) for item in one_or_several(categorical_features)]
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
    values = levels.values
    if not in_use.all():
        seen = np.flatnonzero(np.bincount(levels.codes[in_use] + 1)[1:])
        values = [values[code] for code in seen.tolist()]
    if texts and not is_declared:
        n_known = int(np.count_nonzero((levels.codes >= 0) & in_use))
        _warn_of_odd_text(cells.where, list(map(str, values)), n_known)
        if is_id(len(values), n_known):
            return ()  # so every cell is missing, and no ID is memorised or saved
    return tuple(sorted(values, key=category_key))


def is_id(n_distinct: int, n_known: int) -> bool:
    """Whether text with so many distinct values among so many cells only names the rows."""
    return n_known >= _ROWS_TO_BE_SURE and n_distinct > 0.95 * n_known


def _warn_of_odd_text(where: str, texts: list[str], n_known: int) -> None:
    words = [text for text in texts if not _is_number(text)]
    is_left_out = is_id(len(texts), n_known)
    if len(words) < len(texts) and all(word.strip() in MISSING_WORDS for word in words):
        fate = "left out, like an ID" if is_left_out else "treated as unordered categories"
        warn(
            f"{where} is text that is all numbers, so it is {fate}; "
            "convert it to numbers, or list it in categorical_features if they are codes"
        )
    elif is_left_out or len(texts) == n_known >= _FEWEST_ROWS_FOR_IDS:
        fate = "it was left out" if is_left_out else "nothing can be learnt from it"
        warn(
            f"{where} is text whose values are all distinct, or nearly, like an ID, so {fate}; "
            "drop it, or list it in categorical_features"
        )


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
