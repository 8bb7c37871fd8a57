"""A cut's threshold: the sample's largest value that is not above the cut's midpoint."""

from __future__ import annotations

from typing import Any

from metacost_nb.c45.growing.workspace import GrowthData
from metacost_nb.common.arrays import Array, Floats
from metacost_nb.runtime.jit import helper
from metacost_nb.table.sorted_columns import ROW_SHIFT


@helper
def coded_threshold(column: Any, data: GrowthData) -> Any:
    """For the cut recorded in a coded COLUMN."""
    first, values = data.first_bins[column["code_slot"]], data.bin_values
    bin_ = first + column["high"]
    middle = _middle(values[first + column["low"]], values[bin_])
    while values[bin_] > middle or not data.is_sampled[bin_]:
        bin_ -= 1
    return values[bin_]


@helper
def sorted_threshold(
    j: int, column: Any, cases: Array, node_entries: Array, table: tuple[Floats, Array, Floats]
) -> Any:
    """For the cut recorded in sorted column j, by binary search of the whole table's entries."""
    matrix, sorted_columns, weights = table
    values, entries = matrix[:, j], sorted_columns[column["sorted_slot"]]
    low = values[cases[node_entries[column["low"]] >> ROW_SHIFT]["row"]]
    high = values[cases[node_entries[column["high"]] >> ROW_SHIFT]["row"]]
    middle, start, stop = _middle(low, high), 0, entries.size
    while start < stop:
        at = (start + stop) >> 1
        if values[entries[at] >> ROW_SHIFT] <= middle:
            start = at + 1
        else:
            stop = at
    while weights[entries[start - 1] >> ROW_SHIFT] == 0.0:  # not in the sample
        start -= 1
    return values[entries[start - 1] >> ROW_SHIFT]


@helper
def _middle(low: float, high: float) -> float:
    middle = 0.5 * low + 0.5 * high
    return middle if low <= middle < high else low  # neighbouring floats have no midpoint
