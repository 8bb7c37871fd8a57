"""Whole rows allow short cuts in growing and pruning. None may change the tree."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.c45.growing import grow as growing
from metacost_nb.c45.growing import split
from metacost_nb.c45.growing.partition import sample_sorted_columns
from metacost_nb.c45.learners import TreeLearner
from metacost_nb.c45.measures import pessimistic_errors, pruning_confidence
from metacost_nb.c45.options import Options
from metacost_nb.c45.subtree_raising import MIN_MONOTONE_CONFIDENCE
from metacost_nb.table.training import training_set
from tests.c45.cases import options, training_sets
from tests.c45.naive_tree import NaiveC45, as_naive
from tests.support import examples


def outline(training, options):
    tree = TreeLearner(options).fit(training, training.sample, None)
    return as_naive(tree, training.schema).outline()


@examples(2)
@given(training_sets(min_rows=30, max_rows=120, gaps=False), options)
def test_trees_without_missing_values_equal_the_naive_reference(training, options):
    assert outline(training, options) == NaiveC45(training, options).fit().outline()


@pytest.mark.compiled
@examples(0.5)
@pytest.mark.parametrize("categorical", [[3], []])
@given(st.integers(0, 2**32), st.integers(2, 4), st.sampled_from([1, 3, 127, 128]), options)
def test_missing_values_in_a_constant_column_change_no_tree(
    categorical, seed, k, heaviest, options
):
    """They close the short cuts of growing, and bring in the code that a plain table leaves out."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(3000, 5)) * [1, 1, 3, 1, 0]
    X[:, 1], X[:, 2], X[:, 3] = X[:, 1].round(3), X[:, 2].round(), np.abs(X[:, 3]).round()
    y = (X[:, 0] * X[:, 1] + X[:, 2] / 3 + X[:, 3] + random.normal(size=len(X)) / 2).round() % k
    weights = random.integers(1, heaviest + 1, len(X))
    whole = training_set(X.copy(), y, weights, None, categorical)
    X[::2, 4] = np.nan
    assert outline(whole, options) == outline(
        training_set(X, y, weights, None, categorical), options
    )


@pytest.mark.compiled
@examples(0.2)
@given(training_sets(min_rows=900, max_rows=1000, max_columns=3, gaps=False), options)
def test_long_raisings_equal_the_naive_reference(training, options):
    options = options._replace(max_depth=4)
    assert outline(training, options) == NaiveC45(training, options).fit().outline()


weights = st.floats(0, 3) | st.floats(0, 1e6)


@examples(20)
@given(weights, weights, weights, st.booleans(), st.floats(MIN_MONOTONE_CONFIDENCE, 1 - 1e-6))
def test_more_rows_never_lower_a_leafs_errors(right, wrong, more, is_right, confidence):
    """Which is why pricing a raised subtree may stop early. A small fall is within its margin."""

    def errors(right, wrong):
        return pessimistic_errors(right + wrong, wrong, pruning_confidence(confidence))

    right += 1e-3
    after = errors(right + more, wrong) if is_right else errors(right, wrong + more)
    assert after >= errors(right, wrong) - 1e-3


@pytest.mark.parametrize("confidence", [0.25, 1e-9, 1e-300])
def test_a_raising_whose_errors_rise_and_then_fall_equals_the_naive_reference(confidence):
    kinds = [(0, 0, 0), (0, 0, 1), (0, 1, 1), (1, 0, 0), (1, 0, 2), (1, 1, 2)]
    rows = np.repeat(kinds, [999, 1, 1000, 1, 300, 100], axis=0)
    X = np.c_[rows[:, :2], np.random.default_rng(0).integers(0, 2, (len(rows), 6))]
    training = training_set(X, rows[:, 2], None, None, range(8))
    options = Options(confidence=confidence)
    assert outline(training, options) == NaiveC45(training, options).fit().outline()


def test_a_node_that_looks_through_its_cases_finds_the_same_groups(monkeypatch):
    random = np.random.default_rng(0)
    X = random.integers(6, size=(200, 3)).astype(float)
    y = (X[:, 0] + X[:, 1] // 2 + (random.random(200) < 0.2)) % 3
    X[random.random(X.shape) < 0.1] = np.nan
    training = training_set(X, y, None, None, [0, 1, 2])
    expected = outline(training, Options())
    monkeypatch.setattr(growing, "_grow", growing._grow.python)
    monkeypatch.setattr(split, "_MAX_CODES_PER_CASE", 0)
    assert outline(training, Options()) == expected


@given(training_sets(min_rows=30))
def test_a_sample_knows_the_distinct_values_of_its_sorted_columns(training):
    ranks, rows = training.ranks, training.sample.rows
    _, n_distinct = sample_sorted_columns(ranks, rows, len(rows) + 2)
    columns = training.matrix[rows].T[ranks.sorted_slots >= 0]
    assert n_distinct.tolist() == [len(np.unique(np.nan_to_num(c, nan=np.inf))) for c in columns]
