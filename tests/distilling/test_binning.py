import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.distilling.binning import MAX_BINS, MISSING_BIN, learn_binning
from metacost_nb.distilling.sample import class_thinning
from metacost_nb.rules.conditions import condition_text
from metacost_nb.table.training import training_set
from metacost_nb.testing import problems


def binned(X, y=None):
    y = np.arange(len(next(iter(X.values())))) % 2 if y is None else y
    training = training_set(X, y, None, None, None)
    rows = np.arange(training.n_rows)
    binning = learn_binning(training.matrix, rows, training.sample.labels, training.schema)
    return training, binning, binning.bins_of(training.matrix, rows)


def tests_on(binning, j, random):
    """Every kind of test that the search can put on a column, as flags by bin."""
    n, everything = binning.n_bins[j], np.arange(MAX_BINS + 1)
    is_known = (everything > 0) & (everything <= n)
    yield from (everything == MISSING_BIN, is_known)
    if not binning.is_unordered[j]:
        for edge in range(1, n):
            yield from (is_known & (everything <= edge), is_known & (everything > edge))
    elif n > 2:
        is_named = np.isin(everything, random.permutation(np.arange(1, n))[: (n - 1) // 2])
        yield from (is_named, is_known & ~is_named)


tests_on.__test__ = False


def check_conditions(X, y=None):
    training, binning, bins = binned(X, y)
    for j, values in enumerate(training.matrix.T):
        for passing in tests_on(binning, j, np.random.default_rng(0)):
            condition = binning.condition(j, passing, training.schema)
            assert [condition.holds(value) for value in values] == passing[bins[:, j]].tolist()


@given(problems())
def test_a_condition_passes_exactly_the_rows_in_its_bins(problem):
    check_conditions(problem.X, problem.y)


def test_ordered_categories_and_many_values_agree_with_their_bins_too():
    random = np.random.default_rng(0)
    sizes = pd.Categorical(random.choice(["S", "M", "L", None], 600), ["S", "M", "L"], True)
    X = {"size": pd.Series(sizes), "x": random.lognormal(size=600), "code": np.arange(600) % 300}
    X["code"] = np.char.add("c", X["code"].astype(str))
    check_conditions(X)
    training, binning, _ = binned(X)
    texts = [
        condition_text(binning.condition(0, passing, training.schema), training.schema)
        for passing in tests_on(binning, 0, random)
    ]
    assert texts[2:] == ["size <= 'S'", "size >= 'M'", "size <= 'M'", "size >= 'L'"]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(2475, 2530, 2500), (3, 4, 3), (0.1234, 0.1371, 0.13), (-7, 9, 0), (1, 1000, 500)],
)
def test_edges_are_round(low, high, expected):
    assert binned({"x": [low, high]})[1].edges[0].tolist() == [expected]


FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(FLOATS, min_size=2, max_size=6, unique=True))
def test_any_distinct_numbers_get_distinct_bins(values):
    assert binned({"x": sorted(values)})[2][:, 0].tolist() == list(range(1, len(values) + 1))


def test_a_common_value_leaves_bins_for_the_rest():
    bins = binned({"x": np.append(np.zeros(9000), np.arange(1.0, 1001))})[2]
    assert len(np.unique(bins)) > 240
    assert bins[8999] != bins[9000]


def test_rare_categories_share_a_bin_that_is_not_that_of_missing_values():
    codes = [*range(300), *range(46, 300), *range(46, 300)]
    bins = binned({"x": [f"c{code:03}" for code in codes] + [None]})[2][:, 0]
    assert set(bins[:46]) == {MAX_BINS}
    assert bins[46:300].tolist() == list(range(1, MAX_BINS))
    assert bins[-1] == MISSING_BIN


def test_thinning_spares_the_rare_classes():
    labels = np.repeat([0, 1, 2], [10, 1000, 4000])
    assert (class_thinning(labels, 410) * [10, 1000, 4000]).tolist() == [10, 200, 200]
    assert class_thinning(labels, 5010).tolist() == [1, 1, 1]


def test_a_sharp_boundary_between_classes_gets_an_edge():
    x = np.arange(5000.0)
    assert {1236, 3777} <= set(binned({"x": x}, (x > 1236) & (x <= 3777))[1].edges[0])
