import numpy as np
import pytest
from hypothesis import given

from metacost_nb.distilling.grid import GAP, grid_of
from metacost_nb.distilling.synthetic import _cross, pool_of
from metacost_nb.distilling.teacher import forest
from metacost_nb.distilling.teacher.blending import CAUTION, best_mix, softmax, trusting_mix
from metacost_nb.distilling.teacher.mixture import teach
from metacost_nb.distilling.teacher.random_tree import Examples, _purity
from metacost_nb.distilling.teacher.ridge import _PENALTIES, ridge_scores, terms_of
from metacost_nb.runtime.parallel import Workers
from metacost_nb.table.training import training_set
from metacost_nb.testing import problems
from tests.support import examples


def prepared(X, y):
    training = training_set(X, y, None, None, None)
    sample = training.sample
    grid = grid_of(training.matrix, sample.rows, sample.labels, training.schema)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(y))
    return grid, Examples(grid.cells.T.copy(), grid.is_category, sample.labels.copy(), weights)


def naive_leaf(tests, cells):
    node = 0
    while test := int(tests[node]):
        low, span, feature = test % 256, test // 256 % 256, test // 2**16 % 2**24
        node = test // 2**40 + (not low <= cells[feature] <= low + span)
    return node


@examples(0.5)
@given(problems())
def test_a_tree_votes_with_the_class_shares_of_the_rows_that_it_saw(problem):
    grid, data = prepared(problem.X, problem.y)
    everyone, k = np.arange(len(problem.y)), len(problem.C)
    for tree, unseen in forest.trees(data, 2, 2.0, np.random.default_rng(0)):
        assert sorted([*tree.rows, *unseen]) == everyone.tolist()
        leaves, votes = forest.leaves_of(tree, grid.cells, everyone), np.zeros((len(everyone), k))
        assert leaves.tolist() == [naive_leaf(tree.tests, row) for row in grid.cells]
        forest.vote(data, tree, everyone, leaves, votes)
        for row in everyone:
            alike = tree.rows[leaves[tree.rows] == leaves[row]]
            shares = np.bincount(data.labels[alike], data.weights[alike], k)
            assert votes[row] == pytest.approx(shares / shares.sum())


def test_a_tree_parts_the_classes_however_its_work_is_batched(monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 3))
    grid, data = prepared(X, X[:, 0] * X[:, 1] > 0)
    grown = []
    for steps in (10**7, 1):
        monkeypatch.setattr(forest, "STEPS_PER_CALL", steps)
        tree, _ = next(forest.trees(data, 1, 2.0, np.random.default_rng(0)))
        grown.append(tree.tests.tolist())
    assert grown[0] == grown[1]
    leaves = forest.leaves_of(tree, grid.cells, tree.rows.astype(np.int64))
    assert len(set(zip(leaves, data.labels[tree.rows], strict=True))) == len(set(leaves))


def test_purity_is_ginis():
    _, data = prepared(np.arange(9.0)[::-1, None] * 4 % 9, [0, 0, 0, 0, 1, 1, 1, 2, 2])
    sides = [data.columns[0] <= 4, data.columns[0] > 4]
    sums = [np.bincount(data.labels[side], data.weights[side]) for side in sides]
    found = _purity(data, np.arange(9), np.array([0, 4, 7, 9]), 3 << 8 | 1)
    assert found == pytest.approx(sum(part @ part / part.sum() for part in sums))


@examples(0.3)
@given(problems(max_rows=25))
def test_ridge_scores_equal_refitting_without_each_row(problem):
    grid, data = prepared(problem.X, problem.y)
    terms, targets = terms_of(grid), np.eye(len(problem.C))[data.labels]
    design = np.zeros((len(targets), terms.places.max() + 2))
    design[:, -1] = 1
    for (row, j), cell in np.ndenumerate(grid.cells):
        design[row, terms.places[j, cell]] += terms.values[j, cell]

    def scores(penalty, weights):
        ridge = np.diag([penalty] * (design.shape[1] - 1) + [0])
        weighted = design.T * weights
        return design @ np.linalg.solve(weighted @ design + ridge, weighted @ targets)

    def held_out(penalty):
        others = 1 - np.eye(len(targets))
        return np.array([scores(penalty, data.weights * o)[row] for row, o in enumerate(others)])

    best = min(_PENALTIES, key=lambda p: (data.weights @ (held_out(p) - targets) ** 2).sum())
    found = ridge_scores(terms, grid.cells, targets, data.weights, grid.cells)
    assert found[0] == pytest.approx(held_out(best), abs=1e-8)
    assert found[1] == pytest.approx(scores(best, data.weights), abs=1e-8)


@pytest.mark.parametrize("usual", [(0.5, 0.5), (9.0, -6.0)])
def test_the_mix_has_the_least_loss(usual):
    random = np.random.default_rng(0)
    scores, weights = random.normal(size=(2, 500, 3)), random.uniform(0, 2, 500)
    labels = (2 * scores[0] + random.gumbel(size=(500, 3))).argmax(axis=1)

    def loss(mix):
        shares = softmax(mix[0] * scores[0] + mix[1] * scores[1])[np.arange(500), labels]
        return CAUTION * ((mix - usual) ** 2).sum() - weights @ np.log(shares)

    mix = best_mix(scores, labels, weights, np.array(usual))
    assert (
        loss(mix)
        < min(loss(mix + step) for step in np.random.default_rng(1).normal(size=(99, 2)) / 4) + 0.1
    )


def test_an_opinion_that_is_always_wrong_is_ignored_not_reversed():
    labels = np.arange(90) % 3
    right = np.eye(3)[labels]
    scores = np.array([-right, right * (np.arange(90) < 45)[:, None], np.zeros((90, 3))])
    wrong, useful, _ = trusting_mix(scores, labels, np.ones(90), np.zeros(3))
    assert wrong == 0
    assert useful > 1


@pytest.mark.compiled
def test_the_teacher_does_not_believe_noise():
    random = np.random.default_rng(0)
    grid, data = prepared(random.normal(size=(600, 5)), random.random(600) < 0.3)
    probabilities = teach(grid, data, grid.cells, 0, Workers(1))
    assert np.abs(probabilities[:, 1] - 0.3).mean() < 0.1


@examples(0.3)
@given(problems())
def test_synthetic_rows_hold_only_cells_that_real_rows_have(problem):
    grid, data = prepared(problem.X, problem.y)
    pool = pool_of(grid, data, np.random.default_rng(0))
    assert np.array_equal(pool.cells[: len(problem.y)], grid.cells)
    assert len(set(np.bincount(pool.sources))) == 1
    for real, made in zip(grid.cells.T, pool.cells.T, strict=True):
        assert set(made) == set(real)


def test_crossing_moves_only_numbers():
    random = np.random.default_rng(0)
    own, other = random.integers(0, 21, (2, 300, 2), np.uint8)
    noise = np.frombuffer(random.bytes(1200), np.uint8).reshape(300, 2, 2)
    expected = np.where(noise[..., 0] < 128, other, own)
    moved = expected + (noise[..., 1] - 127.5) / 256 * (own.astype(int) - other)
    is_number = (own != GAP) & (other != GAP) & [True, False]
    expected = np.where(is_number, np.clip(np.floor(moved + 0.5), 1, 20), expected)
    _cross(own, other, noise, np.array([False, True]), np.array([20, 20]))
    assert own.tolist() == expected.tolist()
