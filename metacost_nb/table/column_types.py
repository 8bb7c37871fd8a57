"""Learns the schema of a training table: each column's name, its type and its categories.

What only names or dates the rows is left out, by rules that `read_table` applies to files too.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats
from metacost_nb.common.checks import listed, plain, shown, warn
from metacost_nb.table.cells import (
    MISSING_WORDS,
    Cells,
    Value,
    category_key,
    is_numeral,
    levels_in_use,
)
from metacost_nb.table.floats import EXACT_INTEGERS
from metacost_nb.table.schema import (
    Categories,
    Order,
    Schema,
    check_all_finite,
    column_name,
    positions_among,
    whole_matrix,
)
from metacost_nb.table.tables import Table, is_vector, one_or_several, repeated, row_blocks

# In fewer rows than these, values that all differ are no sign of an ID.
_FEWEST_TEXT_IDS, _FEWEST_ROW_IDS = 10, 3
_DISTINCT_SHARE = 0.95
# Also the names that pandas, Polars and R give the labels of rows, and no name at all.
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|row[ _]?(number|num|no|nr|index|id|names?)?|#)|.*[a-z]I[dD]"
    r"|(?i:(customer|cust|client|user|account|order|record|transaction)id)"
    r"|(?i:unnamed: 0|index)|level_0|"
)
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{MONTHS})[a-z]*\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d[-.]\d\d[-.]\d\d|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    rf"(?:[T ]{_TIME})?|\d\d?:\d\d:\d\d",
    re.I,
)
_CELLS_IN_CACHE = 2**15  # 256 KB as float64
# The codes met in a column are the bits of a uint32. Its last bit stands for any other value.
_NO_CODE = 31


class LeftOut:
    """Reasons for leaving a column out, as `X.left_out` shows them."""

    ID, ROW_NUMBERS, DATES, FREE_TEXT = "an ID", "row numbers or an ID", "dates", "free text"
    IGNORED, EMPTY = "ignored", "empty"
    MIXED, MIXED_UNITS = "numbers mixed with words", "numbers in mixed units"
    WEIGHTS = "row weights, which are not applied"
    UNREADABLE = "not numbers, text or booleans"


def learn_schema(
    table: Table, in_use: Bools, feature_names: Any, categorical_features: Any
) -> tuple[Schema, Floats | None]:
    """Type a training table, and encode it unless it is on disk.

    Only rows `in_use` can introduce a category.
    """
    names, numbers = _names(table, feature_names), table.numbers()
    declared, to_read = _declared(categorical_features, names), set(range(len(names)))
    categories: list[Categories | None] = [None] * len(names)
    orders: list[Order | None] = [None] * len(names)
    matrix = None if table.is_on_disk else whole_matrix(table, names, range(len(names)))
    if numbers is not None and table.is_on_disk:
        check_all_finite(numbers, names)
    if numbers is not None and _fits_float64(numbers):
        if matrix is not None and declared and in_use.all():
            for j, size in enumerate(_ready_codes(matrix)):
                categories[j] = tuple(range(size)) if size and j in declared else None
        possible_ids = {j for j, name in enumerate(names) if _ID_NAME.fullmatch(name)}
        to_read = {j for j in declared | possible_ids if categories[j] is None}
    if numbers is None and not table.is_on_disk:
        matrix = np.empty((table.n_rows, len(names)))
    elif to_read and matrix is not None and np.may_share_memory(matrix, table.source):
        matrix = matrix.copy()
    for j in sorted(to_read):
        categories[j], orders[j], column = _learn_column(table, j, names[j], in_use, j in declared)
        if matrix is not None:
            matrix[:, j] = column
    is_named = table.names is not None or feature_names is not None
    units = tuple(map(table.units.get, names)) if table.units else ()
    return Schema(
        names, tuple(categories), is_named, tuple(orders), units, table.is_numbered
    ), matrix


def _fits_float64(numbers: Array) -> bool:
    if numbers.dtype.kind == "f":
        return numbers.dtype.itemsize <= 8
    return max(-int(numbers.min()), int(numbers.max())) < EXACT_INTEGERS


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


def _learn_column(
    table: Table, position: int, name: str, in_use: Bools, is_declared: bool
) -> tuple[Categories | None, Order | None, Floats]:
    """A column's categories, their order, and its encoding.

    One that is left out has no categories, so every cell is missing, and no ID is saved.
    """
    cells = Cells(table.column(position), column_name(name))
    is_declared = is_declared or cells.has_category_dtype
    if not is_declared and not _is_categorical(cells):
        numbers = cells.numbers()
        if not table.keeps_row_ids and is_row_id(name, numbers[in_use]):
            warn(
                f"{cells.where} holds {LeftOut.ROW_NUMBERS}, so it was left out; drop it, or "
                "rename it if it is a measurement"
            )
            return (), None, np.full(len(numbers), np.nan)
        cells.check_distinct_as(numbers)
        return None, None, numbers
    levels, order = cells.levels(), cells.order()
    values = (levels if in_use.all() else levels_in_use(levels.values, levels.codes[in_use])).values
    n_known = int(np.count_nonzero((levels.codes >= 0) & in_use))
    if not is_declared and _leaves_out_text(cells.where, list(map(str, values)), n_known):
        values = []
    # A level of an ordered column has its place in the order even if no training row has it.
    known = tuple(sorted({*values, *(order or ())}, key=category_key))
    return known, None if order is None else _order(order, known), positions_among(levels, known)


def _order(values: list[Value], known: Categories) -> Order:
    """A category that the order does not name, such as C5.0's N/A, is the lowest."""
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


def _is_categorical(cells: Cells) -> bool:
    """Text and booleans are categories, and numbers are not. A column may not mix the two."""
    if cells.has_number_dtype:
        return False
    levels = cells.levels()
    texts = [value for value in levels.values if isinstance(value, str)]
    if 0 < len(texts) < len(levels.values):
        number = next(value for value in levels.values if not isinstance(value, str))
        raise TypeError(
            f"{cells.where} mixes text ({shown(texts[0])}, row {levels.first_row(texts[0])}) "
            f"with numbers ({number}, row {levels.first_row(number)}); write None or NaN for "
            "a missing value, or list the column in categorical_features"
        )
    return bool(texts) or all(isinstance(value, bool) for value in levels.values)


def is_row_id(name: str, numbers: Floats) -> bool:
    """Only its name makes a column of numbers an ID: a measurement can be all distinct too."""
    if not _ID_NAME.fullmatch(name):
        return False
    known = numbers[~np.isnan(numbers)]
    is_distinct = len(np.unique(known)) > _DISTINCT_SHARE * len(known)
    return len(known) >= _FEWEST_ROW_IDS and is_distinct and bool((known % 1 == 0).all())


def why_not_categories(texts: Sequence[str], n_known: int) -> str | None:
    """Why these texts, the distinct ones among so many cells, are not categories."""
    sample = texts[:200]
    if are_dates(sample):
        return LeftOut.DATES
    if n_known < _FEWEST_TEXT_IDS:
        return None
    if len(texts) > n_known / 2 and sum(text.count(" ") for text in sample) >= 4 * len(sample):
        return LeftOut.FREE_TEXT
    return LeftOut.ID if len(texts) > _DISTINCT_SHARE * n_known else None


def are_dates(texts: Sequence[str]) -> bool:
    return bool(texts) and sum(bool(_DATE.fullmatch(text)) for text in texts) >= 0.9 * len(texts)


def _leaves_out_text(where: str, texts: list[str], n_known: int) -> bool:
    """Whether a column of text is left out. Warns of that, and of text that looks misread."""
    why = why_not_categories(texts, n_known)
    known = [text for text in map(str.strip, texts) if text not in MISSING_WORDS]
    if known and all(map(is_numeral, known)):
        fate = "left out, like an ID" if why else "treated as unordered categories"
        warn(
            f"{where} is text that is all numbers, so it is {fate}; "
            "convert it to numbers, or list it in categorical_features if they are codes"
        )
    elif why in (LeftOut.DATES, LeftOut.FREE_TEXT):
        warn(
            f"{where} holds {why}, so it was left out; drop it, or list it in categorical_features"
        )
    elif why or len(texts) == n_known >= _FEWEST_TEXT_IDS / 2:
        fate = "it was left out" if why else "nothing can be learnt from it"
        warn(
            f"{where} is text whose values are all distinct, or nearly, like an ID, so {fate}; "
            "drop it, or list it in categorical_features"
        )
    return why is not None
