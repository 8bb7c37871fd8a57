"""Reads one column of a user's table, whatever holds it, as numbers or as distinct values.

A cell is one row's entry in one column.
"""

from __future__ import annotations

import numbers
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import plain, shown
from metacost_nb.common.tokens import UNSIGNED_NUMBER
from metacost_nb.table.floats import EXACT_INTEGERS, as_floats
from metacost_nb.table.frame import Coded
from metacost_nb.table.tables import library_of

Value = str | bool | int | float

# What `read_table` takes for a missing value, even among words.
MISSING_WORDS = frozenset(
    ["", "?", "NA", "N/A", "NaN", "n/a", "nan", "#N/A", "<NA>", "NULL", "\\N"]
)
BOOLEANS = {"false": 0, "true": 1}
is_numeral = re.compile(rf"[-+]?{UNSIGNED_NUMBER}").fullmatch

_LARGEST_CODE = 4095  # counting codes up to this needs a table that fits the processor's cache
_MISSING_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
INFINITE = "is infinite; write NaN if it is missing, or clip it"
_NARROW_FLOATS = ("float32", "float16", "float", "halffloat")
_INTERVAL = re.compile(r"[(\[][-+\w.]+, [-+\w.]+[)\]]")  # as pandas prints one


class Levels(NamedTuple):
    """A column as its distinct values, and each row's position among them (-1 if missing)."""

    values: list[Value]
    codes: Ints

    def first_row(self, value: Value) -> int:
        return int(np.argmax(self.codes == self.values.index(value)))

    def mapped(self, targets: list[Any]) -> Floats:
        """Each row's entry in `targets`, which follows `values`; NaN where it is missing."""
        return np.array([*targets, np.nan], dtype=np.float64).take(self.codes)


class Cells:
    """One column. `where` names it in messages."""

    def __init__(self, column: Any, where: str) -> None:
        self.where = where
        self._array, self.has_category_dtype = _as_array(column)
        self._column = column
        if self._array.ndim != 1:
            raise ValueError(f"{where} must hold one value a row, not shape {self._array.shape}")
        if self._array.dtype.kind in "mMcV":
            raise TypeError(_unusable(where, f"has dtype {self._array.dtype}"))
        self._levels: Levels | None = None
        types = set(map(type, self._array.tolist())) if self._array.dtype.kind == "O" else set()
        if types in ({float}, {np.float32}):
            self._array = self._array.astype(types.pop())

    def __len__(self) -> int:
        return len(self._array)

    @property
    def has_number_dtype(self) -> bool:
        return self._array.dtype.kind in "iuf"

    def order(self) -> list[Value] | None:
        """The categories from lowest to highest, if the column's type gives them an order."""
        values = _declared_order(self._column) if self.has_category_dtype else None
        return None if values is None else [v for v in map(canonical, values) if v is not None]

    def extends(self, known: tuple[Value, ...]) -> bool:
        """Whether it was read from a file as these categories, and any further ones."""
        return isinstance(self._column, Coded) and self._column.values[: len(known)] == known

    def levels(self) -> Levels:
        if self._levels is None:
            self._levels = self._find_levels()
        return self._levels

    def numbers(self) -> Floats:
        """The column as float64, with NaN for missing."""
        if self.has_number_dtype:
            floats = as_floats(self._array)
            if (is_infinite := np.isinf(floats)).any():
                raise ValueError(f"{self.where}, row {is_infinite.argmax()}, {INFINITE}")
            return floats
        levels = self.levels()
        values = [BOOLEANS.get(v.lower(), v) if isinstance(v, str) else v for v in levels.values]
        for value in values:
            if isinstance(value, str):
                raise TypeError(
                    f"{self.where} must hold numbers, but row {levels.first_row(value)} has the "
                    f"text {shown(value)}; write None or NaN for a missing value"
                )
        try:
            return levels.mapped(values)
        except OverflowError:
            raise ValueError(f"{self.where} holds a number too large for float64") from None

    def check_distinct_as(self, floats: Floats) -> None:
        """Refuse values that float64 would run together, since no test could then part them."""
        dtype = self._array.dtype
        if dtype.kind == "f" and dtype.itemsize <= 8:
            return
        if dtype.kind in "iu" and not (np.abs(floats) >= EXACT_INTEGERS).any():
            return
        if len(np.unique(floats[~np.isnan(floats)])) < len(self.levels().values):
            raise ValueError(
                f"{self.where} holds different numbers that are equal as float64 (about 16 "
                "digits); subtract an offset, round them, or list it in categorical_features"
            )

    def _find_levels(self) -> Levels:
        if isinstance(self._column, Coded):
            return levels_in_use(self._column.values, self._column.codes.astype(np.intp))
        if self._array.dtype.kind in "biuf":
            if (levels := _small_whole_levels(self._array)) is not None:
                return levels
            distinct = np.unique(self._array)  # its inverse would take five times the memory
            codes = np.searchsorted(distinct, self._array)
            raw = (as_floats(distinct) if _is_narrow(distinct.dtype) else distinct).tolist()
        else:
            cells = self._array.tolist()
            try:
                position = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
            except TypeError:
                row = next(r for r, cell in enumerate(cells) if cell.__hash__ is None)
                raise TypeError(_unusable(self.where, f"has {shown(cells[row])}")) from None
            raw = list(position)
            codes = np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))
        values: dict[Value, int] = {}
        recode = np.full(len(raw), -1, np.intp)
        for code, cell in enumerate(raw):
            try:
                value = canonical(cell)
            except (TypeError, ValueError) as error:
                place = f"{self.where}, row {np.argmax(codes == code)},"
                raise type(error)(f"{place} {error}") from None
            if value is not None:
                recode[code] = values.setdefault(value, len(values))
        return Levels(list(values), recode[codes])


def canonical(cell: Any) -> Value | None:
    """The one spelling of a value: None if it is missing, and 1 for 1.0."""
    if type(cell) in (str, int, bool):
        return cell  # type: ignore[no-any-return]
    if type(cell).__name__ in _MISSING_TYPES:
        return None
    if isinstance(cell, (np.datetime64, np.timedelta64)):
        raise TypeError(_unusable("is", "a time"))
    if type(cell).__name__ == "Interval":  # as from pandas.cut
        return str(cell)
    is_narrow = isinstance(cell, (np.float32, np.float16))
    cell = float(np.format_float_scientific(cell)) if is_narrow else plain(cell)
    if isinstance(cell, bytes):
        return cell.decode("utf-8", "backslashreplace")
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, bool):
        return cell
    if not isinstance(cell, numbers.Number) or isinstance(cell, complex):
        raise TypeError(_unusable("is", f"a {type(cell).__name__}"))
    number: Any = cell
    if number != number:
        return None
    if abs(number) == float("inf"):
        raise ValueError(INFINITE)
    return int(number) if number == int(number) else float(number)


def is_whole(value: float) -> bool:
    """Whether it is a whole number, and small enough that float64 holds all those below it."""
    return abs(value) <= EXACT_INTEGERS and value == int(value)


def category_key(value: Value) -> tuple[bool, Value]:
    """The order of a column's categories: numbers, and then text."""
    return isinstance(value, str), value


def text_key(text: str) -> str:
    """`canonical` for text: equal for `1`, `1.0` and `+1`, and for `TRUE` and `True`."""
    if match := re.fullmatch(r"\+?(-?\d+)(?:[.,]0{1,2}|\.0+)?", text):
        return match[1]
    return text.lower() if text.lower() in BOOLEANS else text


def number_key(text: str) -> str:
    """As `text_key`, and also equal for `True` and `1`."""
    return str(BOOLEANS.get(text.lower(), text_key(text)))


def retyped(values: list[Any], known: Sequence[Any]) -> list[Any]:
    """Each value as the one of `known` that is its text, or whose text it is, if just one is."""
    exact = set(known)
    if exact.issuperset(values):
        return values
    alike = defaultdict(list)
    for value in known:
        alike[_matching_key(value, isinstance(value, str))].append(value)
    found = (alike[_matching_key(value, not isinstance(value, str))] for value in values)
    return [
        others[0] if len(others) == 1 and value not in exact else value
        for value, others in zip(values, found, strict=True)
    ]


def _matching_key(value: Any, is_text: bool) -> Any:
    if _INTERVAL.fullmatch(text := str(value)):
        return re.sub(r"\.0\b", "", text)  # beside a missing value, pandas makes the ends floats
    return is_text, number_key(text)


def _unusable(subject: str, fault: str) -> str:
    return (
        f"{subject} {fault}, but only numbers, text and booleans can be used; "
        "convert it (a date, say, to a number of days)"
    )


def _is_narrow(dtype: Any) -> bool:
    """Whether it is a float32 or float16 of NumPy, pandas, Polars or Arrow."""
    return str(getattr(dtype, "name", dtype)).lower() in _NARROW_FLOATS


def _as_array(column: Any) -> tuple[Array, bool]:
    """The values without loss, and whether their dtype declares them to be categories."""
    if isinstance(column, Coded):
        return np.broadcast_to(np.str_(""), len(column)), True  # its levels stand for it
    library = library_of(column)
    dtype: Any = getattr(column, "dtype", None)
    if library == "pandas" and not isinstance(dtype, np.dtype):
        if hasattr(dtype, "pyarrow_dtype"):
            return _as_array(_in_arrow(column))
        if str(dtype) == "category":
            values = _objects([*_scalars(dtype.categories), None])
            return values[np.asarray(getattr(column, "cat", column).codes)], True
        if _is_narrow(subtype := getattr(dtype, "subtype", dtype)) and dtype.kind == "f":
            return column.to_numpy(subtype.type, na_value=np.nan), False
        return np.asarray(column.astype(object), dtype=object), False
    if library == "pyarrow":
        kind = str(column.type)
        if kind.startswith("dictionary") and _is_narrow(column.type.value_type):
            return np.asarray(column.cast(column.type.value_type)), True
        is_whole = kind.startswith(("int", "uint")) and not column.null_count
        if is_whole or kind == "double" or _is_narrow(kind):
            return np.asarray(column), False
        return _objects(column.to_pylist()), kind.startswith("dictionary")
    if library == "polars":
        # Polars hands integers with nulls over as floats, which would round the large ones.
        if dtype.is_float() or (dtype.is_integer() and not column.null_count()):
            return column.to_numpy(), False
        return _objects(column.to_list()), str(dtype).startswith(("Categorical", "Enum"))
    if hasattr(column, "filled") and dtype.kind not in "mM" and column.ndim == 1:
        # A masked array lists its missing values as None.
        return column.filled(np.nan) if dtype.kind == "f" else _objects(column.tolist()), False
    return (_objects(column) if dtype is None else np.asarray(column)), False


def _scalars(categories: Any) -> Array:
    """A pandas index as an array, from which a float32 is taken as a float32."""
    return np.asarray(categories, None if _is_narrow(categories.dtype) else object)


def _in_arrow(column: Any) -> Any:
    return getattr(column, "array", column).__arrow_array__()


def _declared_order(column: Any) -> Any:
    if isinstance(column, Coded):
        return column.order
    if library_of(column) == "pyarrow":
        whole = column.combine_chunks() if hasattr(column, "chunks") else column
        return _as_array(whole.dictionary)[0] if column.type.ordered else None
    if library_of(column) == "polars":
        return column.dtype.categories if str(column.dtype).startswith("Enum") else None
    if hasattr(column.dtype, "pyarrow_dtype"):
        return _declared_order(_in_arrow(column))
    return _scalars(column.dtype.categories) if column.dtype.ordered else None


def _small_whole_levels(array: Array) -> Levels | None:
    """The levels, found without sorting, if the numbers are all codes like 0, 1, 2."""
    if array.dtype.kind == "b" or len(array) == 0:
        return None
    with np.errstate(invalid="ignore"):
        codes = array.astype(np.intp)
    # Seen as unsigned, a negative number is large too.
    if codes.view(np.uintp).max() > _LARGEST_CODE or (codes != array).any():
        return None
    return levels_in_use(range(codes.max() + 1), codes)


def levels_in_use(values: Sequence[Value], codes: Ints) -> Levels:
    """Without the values that no row has."""
    used = np.flatnonzero(np.bincount(codes + 1)[1:])
    if len(used) == len(values):
        return Levels(list(values), codes)
    recode = np.full(len(values) + 1, -1, np.intp)
    recode[used] = np.arange(len(used))
    return Levels([values[code] for code in used.tolist()], recode[codes])


def _objects(values: Any) -> Array:
    return np.fromiter(values, dtype=object, count=len(values))
