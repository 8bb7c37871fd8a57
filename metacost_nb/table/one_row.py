"""Encodes one row in plain Python, in a time that does not grow with the unused columns.

It only takes what `Schema.encode` would take without a word, and leaves the rest to that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import index
from typing import Any

import numpy as np

from metacost_nb.table.cells import Value, canonical
from metacost_nb.table.schema import Schema
from metacost_nb.table.tables import is_frame, is_record, library_of


def row_reader(schema: Schema, used: Sequence[int]) -> Callable[[Any], dict[int, float] | None]:
    """A function from X to its encoded values by feature, or to None unless X is one plain row."""
    names = [schema.names[j] for j in used] if schema.is_named else None
    codes = [
        None if known is None else {value: float(code) for code, value in enumerate(known)}
        for known in (schema.categories[j] for j in used)
    ]

    def read(X: Any) -> dict[int, float] | None:
        try:
            if (cells := _cells(X, names, used, len(schema.names))) is None:
                return None
            return dict(zip(used, map(_encoded, cells, codes), strict=True))
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            return None

    return read


def _cells(X: Any, names: list[str] | None, used: Sequence[int], width: int) -> list[Any] | None:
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
