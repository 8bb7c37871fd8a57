import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.common.arrays import read_only
from metacost_nb.table import ranks
from metacost_nb.table.few_values import MOST_VALUES
from metacost_nb.table.schema import Schema
from metacost_nb.table.sorted_columns import MISSING, RISES, ROW_SHIFT, sort_columns
from tests.support import examples

NEIGHBOURS = [0.0, -0.0, 5e-324, -5e-324, 1.0, 1 + 2**-52, 1 + 2**-51, -1.0, -1 - 2**-52]
columns = st.lists(
    st.floats(allow_infinity=False) | st.sampled_from([*NEIGHBOURS, np.nan, -np.nan]), min_size=1
).map(np.array)


def ranks_of(matrix, categories):
    return ranks.Ranks(matrix, Schema(tuple(map(str, range(len(categories)))), categories, False))


@examples(5)
@given(columns)
def test_a_lane_is_the_stable_order_with_its_rises_and_gaps(column):
    matrix = read_only(np.column_stack([column, -column, column[::-1]]))
    lanes = np.empty(matrix.shape[::-1], np.uint32)
    counts = sort_columns(matrix, np.arange(3, dtype=np.int64), lanes)
    for cells, lane, count in zip(matrix.T, lanes, counts, strict=True):
        order = np.argsort(cells, kind="stable")
        values = np.nan_to_num(cells[order], nan=np.inf)
        assert (lane >> ROW_SHIFT).tolist() == order.tolist()
        assert (lane & RISES != 0).tolist() == [True, *(values[1:] > values[:-1])]
        assert (lane & MISSING != 0).tolist() == np.isnan(cells[order]).tolist()
        assert count == len({cell for cell in cells.tolist() if cell == cell})


@examples(5)
@given(columns)
def test_a_code_is_the_place_among_the_values_and_missing_comes_last(column):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranks, "ROWS_A_CODED_VALUE", 1)
        found = ranks_of(column[:, None], (None,))
    values = sorted({cell for cell in column.tolist() if cell == cell})
    assert found.values[: found.n_values[0]].tolist() == values
    assert found.codes.tolist() == [[values.index(c) if c == c else len(values) for c in column]]
    assert found.has_gaps == np.isnan(column).any()


def test_each_kind_of_column_finds_its_own_slot():
    rows = np.arange(10_000.0)
    matrix = np.column_stack([rows % 3, rows % MOST_VALUES, rows % 7, rows % (2 * MOST_VALUES)])
    matrix[0, 0] = np.nan
    found = ranks_of(matrix, (("a", "b", "c"), None, None, None))
    assert found.n_values.tolist() == [3, MOST_VALUES, 7, 2 * MOST_VALUES]
    assert found.lane_slots.tolist() == [-1, -1, -1, 0]
    assert (np.nan_to_num(matrix[:, :3], nan=3) == found.codes[found.code_slots[:3]].T).all()
    first = found.first_cells[found.code_slots[2]]
    is_met = found.values_in(read_only(np.array([2, 9, 4], np.int64)))
    assert np.flatnonzero(is_met[first : first + 8]).tolist() == [2, 4]
