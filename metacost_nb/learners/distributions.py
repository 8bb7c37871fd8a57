"""Class probabilities that come from outside: their column order, and their sums."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import shown
from metacost_nb.table.labels import order_by_name
from metacost_nb.table.tables import is_default_axis, is_frame

# Loose enough for probabilities that were rounded to four decimals, or computed in float32.
_SUM_TOLERANCE = 1e-3


def in_order_of(labels: Array, given: Any) -> Any:
    """A frame whose columns are named after the labels, in their order. Anything else as it is."""
    if not is_frame(given) or is_default_axis(names := list(given.columns)):
        return given
    order = order_by_name(labels.tolist(), names)
    return given if order is None else given.to_numpy()[:, order]


def as_distributions(given: Floats, what: str) -> Floats:
    """Rows that sum to 1 but for rounding, made exact."""
    with np.errstate(over="ignore", under="ignore"):
        totals = given.sum(axis=1, keepdims=True)
        is_bad = (given < 0).any(axis=1) | (np.abs(totals[:, 0] - 1) > _SUM_TOLERANCE)
        if is_bad.any():
            raise ValueError(
                f"{what} must not be negative, and each row must sum to 1, "
                f"but one is {shown(given[is_bad.argmax()].tolist())}"
            )
        return np.asarray(given / totals)
