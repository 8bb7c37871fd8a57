import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.common.arrays import read_only
from metacost_nb.table import ranks
from metacost_nb.table.ranks import MAX_CODES, MISSING, RISES, ROW_SHIFT, sort_columns
from metacost_nb.table.schema import Schema
from tests.support import examples

NEIGHBOURS = [0.0, -0.0, 5e-324, -5e-324, 1.0, 1 + 2**-52, 1 + 2**-51, -1.0, -1 - 2**-52]
columns = st.lists(
    st.floats(allow_infinity=False) | st.sampled_from([*NEIGHBOURS, np.nan, -np.nan]), min_size=1
).map(np.array)


def ranks_of(matrix, categories):
    return ranks.Ranks(matrix, Schema(tuple(map(str, range(len(categories)))), categories, False))


@examples(5)
@given(columns)
def test_a_sorted_column_is_the_stable_order_with_its_flags(column):
    matrix = read_only(np.column_stack([column, -column, column[::-1]]))
    sorted_columns = np.empty(matrix.shape[::-1], np.uint32)
    counts = sort_columns(matrix, np.arange(3, dtype=np.int64), sorted_columns)
    for numbers, entries, count in zip(matrix.T, sorted_columns, counts, strict=True):
        order = np.argsort(numbers, kind="stable")
        values = np.nan_to_num(numbers[order], nan=np.inf)
        assert (entries >> ROW_SHIFT).tolist() == order.tolist()
        assert (entries & RISES != 0).tolist() == [True, *(values[1:] > values[:-1])]
        assert (entries & MISSING != 0).tolist() == np.isnan(numbers[order]).tolist()
        assert count == len({value for value in numbers.tolist() if value == value})


@examples(5)
@given(columns)
def test_a_code_is_the_place_among_the_values_and_missing_comes_last(column):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranks, "MIN_ROWS_PER_CODE", 1)
        found = ranks_of(column[:, None], (None,))
    values = sorted({value for value in column.tolist() if value == value})
    assert found.bin_values[: found.n_values[0]].tolist() == values
    assert found.codes.tolist() == [[values.index(c) if c == c else len(values) for c in column]]
    assert found.has_missing == np.isnan(column).any()


def test_each_kind_of_column_finds_its_own_slot():
    rows = np.arange(10_000.0)
    matrix = np.column_stack([rows % 3, rows % MAX_CODES, rows % 7, rows % (2 * MAX_CODES)])
    matrix[0, 0] = np.nan
    found = ranks_of(matrix, (("a", "b", "c"), None, None, None))
    assert found.n_values.tolist() == [3, MAX_CODES, 7, 2 * MAX_CODES]
    assert found.sorted_slots.tolist() == [-1, -1, -1, 0]
    assert (np.nan_to_num(matrix[:, :3], nan=3) == found.codes[found.code_slots[:3]].T).all()
    first = found.first_bins[found.code_slots[2]]
    is_used = found.bins_used_by(read_only(np.array([2, 9, 4], np.int64)))
    assert np.flatnonzero(is_used[first : first + 8]).tolist() == [2, 4]
