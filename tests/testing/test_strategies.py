"""The Hypothesis strategies, at the edges of their options."""

import numpy as np
import pytest
from hypothesis import find, given

from metacost_nb import testing


@given(testing.tables(min_rows=0, max_rows=np.uint8(0), max_columns=np.int64(2)))
def test_a_table_may_be_empty_and_options_may_be_numpys(X):
    assert [len(cells) for cells in X.values()] in ([0], [0, 0])


@given(testing.problems(min_rows=1, max_rows=4))
def test_the_smallest_problem_has_two_classes(problem):
    assert len(set(problem.y)) == len(problem.C) >= 2


@given(testing.labels({"size": [1.0, None, 3.0], "kind": ["a", "b", "a"]}))
def test_columns_may_be_lists(y):
    assert len(y) == 3
    assert len(set(y)) >= 2


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (testing.tables(max_rows=5), "max_rows must be at least 8"),
        (testing.tables(max_columns=0), "max_columns must be at least 1"),
        (testing.labels({}), "at least 2 rows"),
        (testing.labels({"size": np.ones(1)}), "at least 2 rows"),
        (testing.labels(np.ones((3, 2))), "X must be a dict"),
        (testing.costs(-1), "n_classes must be at least"),
        (testing.judgements(max_classes=1), "max_classes must be at least 2"),
    ],
)
def test_a_bad_option_is_named(strategy, message):
    with pytest.raises((TypeError, ValueError), match=message):
        find(strategy, lambda _: True)
