"""A cut's threshold: the sample's largest value that is not above the cut's midpoint."""

from __future__ import annotations

from typing import Any

from metacost_nb.common.arrays import Array, Bools, Floats
from metacost_nb.runtime.jit import helper
from metacost_nb.table.sorted_columns import ROW_SHIFT


@helper
def coded_threshold(low: int, high: int, values: Floats, is_sampled: Bools) -> Any:
    """`low` and `high` are the cells on each hand of the cut."""
    middle, cell = _middle(values[low], values[high]), high
    while values[cell] > middle or not is_sampled[cell]:
        cell -= 1
    return values[cell]


@helper
def lane_threshold(low: float, high: float, values: Floats, lane: Array, weights: Floats) -> Any:
    """`lane` holds every row of the table, and `weights` are 0 for those outside the sample."""
    middle, start, stop = _middle(low, high), 0, lane.size
    while start < stop:
        at = (start + stop) >> 1
        if values[lane[at] >> ROW_SHIFT] <= middle:
            start = at + 1
        else:
            stop = at
    while weights[lane[start - 1] >> ROW_SHIFT] == 0.0:
        start -= 1
    return values[lane[start - 1] >> ROW_SHIFT]


@helper
def _middle(low: float, high: float) -> float:
    middle = 0.5 * low + 0.5 * high
    return middle if low <= middle < high else low  # neighbouring floats have no midpoint
