import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.distilling.sample import BinnedTable
from metacost_nb.distilling.teacher import boosting
from metacost_nb.distilling.teacher.boosted_tree import HALF, add_trees, grow_tree
from metacost_nb.distilling.teacher.boosting import BoostingOptions, fit_booster
from metacost_nb.runtime.numerics import softmax

UNIT, L2, FEWEST = 1000.0, 0.5, 3.0


def random_table(random, n_rows, is_unordered):
    bins = random.integers(0, 7, (n_rows, len(is_unordered))).astype(np.uint8)
    return BinnedTable(bins, bins.T.copy(), np.full(bins.shape[1], 6), np.array(is_unordered))


def grown(table, gradients, hessians, n_leaves):
    """Each row's value under one tree."""
    n_rows, n_columns = table.bins.shape
    space = boosting._workspace(n_rows, n_columns, n_leaves)
    space.features[:], space.drawn[:n_rows] = range(n_columns), range(n_rows)
    space.packed[:] = (gradients << HALF) + hessians
    moves, values = np.zeros((32 * n_leaves, 5), np.int32), np.zeros((1, n_leaves))
    n_moves = grow_tree(table, space, n_rows, UNIT, L2, FEWEST, moves, values[0])
    scores, values = np.zeros((1, n_rows), np.float32), values.astype(np.float32)
    add_trees(table.columns, moves, np.array([0, n_moves]), values, np.empty(50, np.uint8), scores)
    return scores[0]


def naive_tree(bins, gradients, hessians, n_leaves):
    def score(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + L2 * UNIT)

    def splits(rows):
        least = hessians[rows].sum() * FEWEST / len(rows)
        for column, low, high in itertools.product(bins[rows].T, range(2), range(7)):
            goes = (low <= column) & (column <= high)
            sides = rows[goes], rows[~goes]
            if min(hessians[side].sum() for side in sides) >= least:
                yield sum(map(score, sides)) - score(rows), sides

    leaves = [np.arange(len(bins))]
    while len(leaves) < n_leaves:
        found = [
            (gain, at, sides) for at, rows in enumerate(leaves) for gain, sides in splits(rows)
        ]
        gain, at, sides = max(found, key=lambda each: each[0], default=(0, 0, ()))
        if gain <= 0:
            break
        leaves[at : at + 1] = sides
    values = np.empty(len(bins))
    for rows in leaves:
        values[rows] = -gradients[rows].sum() / (hessians[rows].sum() + L2 * UNIT)
    return values


@given(st.integers(0, 2**32), st.integers(1, 8))
def test_a_tree_is_the_naive_best_first_tree(seed, n_leaves):
    random = np.random.default_rng(seed)
    table = random_table(random, 120, [False] * 3)
    gradients, hessians = random.integers(-1000, 1000, 120), random.integers(50, 250, 120)
    expected = naive_tree(table.bins, gradients, hessians, n_leaves)
    assert grown(table, gradients, hessians, n_leaves) == pytest.approx(expected)


@pytest.mark.parametrize("chosen", [[0], [1, 4], [2, 3, 6], [0, 1, 3, 4, 6]])
def test_one_split_parts_any_set_of_categories(chosen):
    table = random_table(np.random.default_rng(0), 300, [False, True])
    is_chosen = np.isin(table.bins[:, 1], chosen)
    values = grown(table, np.where(is_chosen, -500, 500), np.full(300, 250), 2)
    assert ((values > 0) == is_chosen).all()


def test_drawn_rows_give_unbiased_sums():
    random = np.random.default_rng(0)
    p, weights = random.random(400, np.float32) ** 4, random.random(400, np.float32) * 3
    labels, found = (random.random(400) < p).astype(np.uint8), []
    for start in np.arange(0.01, 1, 0.02):
        drawn, packed = np.zeros(401, np.uint32), np.zeros(400, np.int64)
        count, importance = boosting._draw_rows(p, labels, weights, 0.5, start, drawn, packed)
        assert count < 100
        total, unit = packed[:count].sum(), boosting._PACKED_TOTAL / importance
        found.append([(total >> HALF) / unit, (total & (2**HALF - 1)) / unit])
    expected = [weights @ (p - labels), weights @ (p * (1 - p))]
    assert np.mean(found, axis=0) == pytest.approx(expected, abs=0.7)


@pytest.mark.compiled
@pytest.mark.parametrize("n_classes", [2, 3])
def test_boosting_nears_the_true_probabilities_and_stops_early(n_classes):
    random = np.random.default_rng(0)
    table = random_table(random, 8000, [False, True, False, False])
    a, b = table.bins[:, 0], table.bins[:, 1]
    truth = softmax(np.array([0 * a, 3.0 * (a == 0) - (a > 3), 2.0 * (b % 2)])[:n_classes])
    labels = (random.random(8000) > truth.cumsum(axis=0)).sum(axis=0)
    is_held_out = np.arange(8000) < 2000
    options = BoostingOptions()
    booster = fit_booster(table, labels, np.ones(8000), is_held_out, options, random)
    logits = booster.logits(table.columns[:, :2000].copy())
    assert (
        np.abs(softmax(logits) - truth[:, :2000]).mean() < np.abs(truth - 1 / n_classes).mean() / 3
    )
    assert len(booster.values) < 100 * n_classes
