import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.distilling.grid import GAP, grid_of, short_number
from metacost_nb.table.training import training_set
from metacost_nb.testing import problems


def gridded(X, y):
    training = training_set(X, y, None, None, None)
    sample = training.sample
    return training.matrix, grid_of(training.matrix, sample.rows, sample.labels, training.schema)


@given(problems(max_rows=120))
def test_a_condition_passes_exactly_the_rows_in_its_bins(problem):
    matrix, grid = gridded(problem.X, problem.y)
    for j, n in enumerate(grid.n_bins):
        bins, values = np.arange(1, n + 1), matrix[:, j]
        assert set(grid.cells[:, j]) - {GAP} == set(bins)
        for wanted in (bins[: n // 2 + 1], bins[n // 2 :], bins):
            test = grid.condition(j, wanted)
            passes = (test.low < values) & (values <= test.high)
            assert passes.tolist() == np.isin(grid.cells[:, j], wanted).tolist()


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(3, 4, 3), (1.9, 3.0, 2.4), (0.1234, 0.1391, 0.13), (870, 1190, 1000), (-0.31, 0.2, 0)],
)
def test_cuts_are_short(low, high, expected):
    assert short_number(low, high) == pytest.approx(expected, abs=0.11 * (high - low))
    assert len(repr(short_number(low, high)).removesuffix(".0")) <= 4


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(finite, finite)
def test_a_cut_parts_any_two_numbers(one, other):
    for low, high in (sorted([one, other]), (one, math.nextafter(one, math.inf))):
        if low < high < math.inf:
            assert low <= short_number(low, high) < high


def test_the_widest_gap_has_a_cut():
    assert short_number(-1.7e308, 1.7e308) == 0
    assert 1e308 <= short_number(1e308, 1.79e308) < 1.79e308


def test_a_common_value_leaves_bins_for_the_rest():
    column = np.concatenate([np.zeros(900), np.arange(1.0, 101)])
    _, grid = gridded(column[:, None], np.arange(1000) % 2)
    assert grid.n_bins[0] > 50


def test_only_the_commonest_categories_get_bins():
    words = [f"w{n:03}" for n in range(300)]
    _, grid = gridded({"word": words + words[45:]}, np.arange(555) % 2)
    assert grid.cells[:300, 0].tolist() == [GAP] * 45 + list(range(1, 256))
    assert grid.condition(0, np.array([1, 255])).members == (45, 299)
