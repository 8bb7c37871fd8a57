"""The order of each column of a training table, which every resample shares.

A column that is categorical, or has few values, is *coded*: each row has its value's place among
the column's values. Numbered on through all such columns, those places are *cells*. Any other
column is a sorted lane.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Frozen, Ints, read_only
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.few_values import code_column
from metacost_nb.table.schema import Schema
from metacost_nb.table.sorted_columns import MISSING, sort_columns

# With this many rows to a value, counting a node's rows by code beats keeping them sorted.
ROWS_A_CODED_VALUE = 8
# Each column's cells start a new group of this many, so that a word of flags is one column's.
CELLS_A_WORD = 8


class Ranks(Frozen):
    lanes: Array  # sorted columns x rows
    codes: Array  # coded columns x rows, the numeric ones first; missing is `n_values`
    first_cells: Ints  # of each row of `codes`, and then the number of cells
    values: Floats  # by cell, for the numeric columns
    lane_slots: Ints  # each column's place in `lanes`, or -1
    code_slots: Ints  # or in `codes`
    n_values: Ints
    n_categories: Ints  # -1 for a numeric column
    has_gaps: bool

    def __init__(self, matrix: Floats, schema: Schema) -> None:
        n_categories = np.array([-1 if c is None else len(c) for c in schema.categories], np.int64)
        numeric, categorical = np.flatnonzero(n_categories < 0), np.flatnonzero(n_categories >= 0)
        matrix, n_values = read_only(matrix), n_categories.copy()
        # Codes fill this from the back, and lanes take what is left.
        block = np.empty(matrix.shape[::-1], np.uint32)
        _copy_categories(matrix, categorical, n_categories, block[len(numeric) :])
        coded = _code_numbers(matrix, numeric, block[: len(numeric)])
        n_values[list(coded)] = [len(values) for values in coded.values()]
        in_lanes = np.array([j for j in numeric.tolist() if j not in coded], np.int64)
        in_codes = np.array([*reversed(coded), *categorical.tolist()], np.int64)
        lanes, codes = block[: len(in_lanes)], block[len(in_lanes) :]
        n_values[in_lanes] = sort_columns(matrix, in_lanes, lanes)

        first_cells = np.zeros(len(in_codes) + 1, np.int64)
        first_cells[1:] = np.cumsum(n_values[in_codes] // CELLS_A_WORD + 1) * CELLS_A_WORD
        by_cell = np.zeros(first_cells[len(coded)])
        for first, values in zip(first_cells.tolist(), reversed(coded.values()), strict=False):
            by_cell[first : first + len(values)] = values
        has_gaps = (lanes[:, -1] & MISSING).any() or (codes.max(axis=1) == n_values[in_codes]).any()
        super().__init__(
            lanes=lanes,
            codes=codes,
            first_cells=first_cells,
            values=by_cell,
            lane_slots=_slots(in_lanes, len(n_values)),
            code_slots=_slots(in_codes, len(n_values)),
            n_values=n_values,
            n_categories=n_categories,
            has_gaps=bool(has_gaps),
        )

    def values_in(self, rows: Ints) -> Bools:
        """For each cell of a numeric column, whether any of these rows has it."""
        is_met = np.zeros(len(self.values), np.bool_)
        if len(is_met) and len(rows):
            _mark_cells(self.codes, self.first_cells, rows, is_met)
        return is_met


def _code_numbers(matrix: Floats, columns: Ints, codes: Array) -> dict[int, Floats]:
    """The values of each column that has few. Their codes fill `codes` from the back."""
    coded: dict[int, Floats] = {}
    for j in columns.tolist():
        checkpoint()
        values = code_column(matrix, j, len(matrix) // ROWS_A_CODED_VALUE, codes[-1 - len(coded)])
        if values is not None:
            coded[j] = values
    return coded


def _slots(columns: Ints, n_columns: int) -> Ints:
    slots = np.full(n_columns, -1, np.int64)
    slots[columns] = np.arange(len(columns))
    return slots


def _copy_categories(matrix: Floats, columns: Ints, n_categories: Ints, codes: Array) -> None:
    length = max(1, 2**15 // max(1, len(columns)))  # a block that stays in the cache
    for start in range(0, len(matrix) if len(columns) else 0, length):
        rows = matrix[start : start + length]
        rows = rows if len(columns) == matrix.shape[1] else rows[:, columns]
        if np.isnan(rows.sum()):
            rows = np.fmin(rows, n_categories[columns])  # which passes over NaN
        codes.view(np.int32)[:, start : start + length] = rows.astype(np.int32).T


@kernel
def _mark_cells(codes: Array, first_cells: Ints, rows: Ints, is_met: Bools) -> None:
    slot = 0
    while first_cells[slot] < is_met.size:
        column, by_code = codes[slot], is_met[first_cells[slot] :]
        for i in range(rows.size):
            by_code[column[np.uint64(rows[i])]] = True
        slot += 1
