"""A cut's threshold: the sample's largest value that is not above the cut's midpoint."""

from __future__ import annotations

from typing import Any

from metacost_nb.common.arrays import Array, Bools, Floats
from metacost_nb.runtime.jit import helper
from metacost_nb.table.sorted_columns import ROW_SHIFT


@helper
def coded_threshold(low: int, high: int, values: Floats, is_sampled: Bools) -> Any:
    """`low` and `high` are the bins on each side of the cut. Both arrays are by bin."""
    middle, bin_ = _middle(values[low], values[high]), high
    while values[bin_] > middle or not is_sampled[bin_]:
        bin_ -= 1
    return values[bin_]


@helper
def sorted_threshold(
    low: float, high: float, values: Floats, entries: Array, weights: Floats
) -> Any:
    """Binary search of the whole table's sorted `entries`, given the values beside the cut.

    `values` and `weights` are by table row. A row outside the sample has weight 0.
    """
    middle, start, stop = _middle(low, high), 0, entries.size
    while start < stop:
        at = (start + stop) >> 1
        if values[entries[at] >> ROW_SHIFT] <= middle:
            start = at + 1
        else:
            stop = at
    while weights[entries[start - 1] >> ROW_SHIFT] == 0.0:
        start -= 1
    return values[entries[start - 1] >> ROW_SHIFT]


@helper
def _middle(low: float, high: float) -> float:
    middle = 0.5 * low + 0.5 * high
    return middle if low <= middle < high else low  # neighbouring floats have no midpoint
