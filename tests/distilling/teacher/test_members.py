"""The forest, the linear model and their stacking."""

import numpy as np
import pytest
from hypothesis import given

from metacost_nb.distilling.sample import binned_sample
from metacost_nb.distilling.teacher import forest, ridge
from metacost_nb.distilling.teacher.mixture import (
    PRIOR_STRENGTH,
    stacking_weights,
    unconstrained_weights,
)
from metacost_nb.runtime.numerics import softmax
from metacost_nb.table.training import training_set
from metacost_nb.testing import problems
from tests.support import examples


def sample_of(problem):
    return binned_sample(training_set(problem.X, problem.y, None, None, None))


def naive_leaf(nodes, bins):
    at = 0
    while nodes[at] > 0:
        child, feature = nodes[at] >> 40, nodes[at] >> 16 & 0xFFFFFF
        low, span = nodes[at] & 255, nodes[at] >> 8 & 255
        at = child if low <= bins[feature] <= low + span else child + 1
    return at


@examples(0.5)
@given(problems())
def test_a_tree_votes_with_the_class_shares_of_the_rows_that_it_saw(problem):
    sample = sample_of(problem)
    tree, _, is_left_out = next(forest.random_trees(sample, 1, np.random.default_rng(0)))
    leaves = np.array([naive_leaf(tree.nodes, bins) for bins in sample.table.bins])
    counts = np.zeros((len(sample.present_classes), len(tree.nodes)))
    np.add.at(counts, (sample.labels, leaves), sample.weights * ~is_left_out[sample.groups])
    expected = counts[:, leaves] / counts[:, leaves].sum(axis=0)
    assert forest.forest_votes([tree], sample.table.bins) == pytest.approx(expected)


@examples(0.3)
@given(problems(max_rows=30))
def test_ridge_scores_equal_refitting_without_each_fold(problem):
    sample, penalty = sample_of(problem), 4.0
    columns, is_unordered = sample.table.columns, sample.table.is_unordered
    labels, weights, folds = sample.labels, sample.weights, np.arange(len(sample.labels)) % 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ridge, "_PENALTIES", [penalty])
        model, left_out = ridge.fit_ridge(
            columns, is_unordered, labels, weights, folds, sample.prior
        )
    terms, heights = ridge._terms(columns, is_unordered)
    design = np.zeros((len(weights), terms.max() + 2))
    design[:, -1] = ridge._INTERCEPT
    for (j, row), b in np.ndenumerate(columns):
        design[row, terms[j, b]] += heights[j, b]
    targets = np.eye(len(sample.prior))[labels] / sample.prior - 1

    def naive(weights):
        gram = design.T * weights @ design + penalty * np.eye(design.shape[1])
        return (design @ np.linalg.solve(gram, design.T * weights @ targets)).T

    fits = [naive(weights * (folds != fold)) for fold in (0, 1)]
    assert model.logits(columns) == pytest.approx(np.mean(fits, axis=0), abs=1e-4)
    assert left_out == pytest.approx(np.choose(folds, fits), abs=1e-6)


def opinions():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=300)
    right = np.eye(3)[:, labels]
    logits = np.array([right, -right, 0 * right]) + random.normal(size=(3, 3, 300))
    return logits, labels, random.random(300) * 2


@pytest.mark.parametrize("usual", [(0.8, 0.3, 0.0), (30.0, 30.0, -9.0)])
def test_stacking_finds_the_least_loss(usual):
    logits, labels, weights = opinions()

    def loss(mix):
        chances = softmax(np.tensordot(mix, logits, 1))[labels, np.arange(300)]
        return PRIOR_STRENGTH * ((mix - usual) ** 2).sum() - weights @ np.log(chances)

    best = unconstrained_weights(logits, labels, weights, np.array(usual))
    assert all(loss(best) < loss(best + step) for step in 0.2 * np.vstack([np.eye(3), -np.eye(3)]))


def test_a_model_that_is_always_wrong_is_ignored_not_reversed():
    right, wrong, _ = stacking_weights(*opinions(), np.array([0.8, 0.3, 0.0]))
    assert right > 0.5
    assert wrong == 0
