import pickle

import numpy as np
import pytest
from hypothesis import given

import metacost_nb as mc
from bench.larger import interactions
from metacost_nb.distilling import sample
from metacost_nb.distilling.teacher import mixture
from metacost_nb.testing import problems
from tests.support import examples

pytestmark = pytest.mark.compiled
COSTS = np.array([[0.0, 5.0], [1.0, 0.0]])


@pytest.fixture(scope="module")
def data():
    X, truth = interactions(9000)
    return X, np.random.default_rng(0).random(9000) < truth[:, 1], truth[:, 1]


@examples(0.3)
@given(problems())
def test_a_fitted_teacher_gives_the_list_that_distill_would_fit_alone(problem):
    X, y, C = problem
    teacher = pickle.loads(pickle.dumps(mc.fit_teacher(X, y)))
    assert str(mc.distill(X, y, C, teacher=teacher)) == str(mc.distill(X, y, C))
    probabilities = mc.predict_proba(teacher, X)
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert mc.expected_costs(teacher, X, C) == pytest.approx(probabilities @ C.T)


@pytest.mark.parametrize("is_large", [False, True])
def test_its_probabilities_are_near_the_true_ones(data, is_large, monkeypatch):
    X, y, truth = data
    if is_large:  # as a large table is treated: two folds, and thinned classes
        monkeypatch.setattr(mixture, "_ROWS_FOR_TWO_FOLDS", 1000)
        monkeypatch.setattr(mixture, "_RARE_ROWS_FOR_TWO_FOLDS", 10)
        monkeypatch.setattr(mixture, "_MOST_SCORED_VALUES", 2400)
    estimates = mc.predict_proba(mc.fit_teacher(X[:5000], y[:5000]), X[5000:])[:, 1]
    assert np.abs(estimates - truth[5000:]).mean() < 0.5 * np.abs(truth - truth.mean()).mean()
    assert estimates.mean() == pytest.approx(truth.mean(), abs=0.02)


def test_class_shares_undo_sampling_by_class(data):
    X, y, truth = data
    rows = np.flatnonzero(y | (np.arange(9000) % 5 == 0))
    shares = {True: y.mean()}
    teacher = mc.fit_teacher(X[rows], y[rows], class_shares=shares)
    model = mc.distill(X[rows], y[rows], COSTS, class_shares=shares)
    for fitted in teacher, model:
        assert mc.predict_proba(fitted, X)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.03)
    assert str(mc.distill(X[rows], y[rows], COSTS, teacher=teacher)) == str(model)
    unaware = mc.distill(X[rows], y[rows], COSTS)
    assert mc.mean_cost(y, model.predict(X), COSTS) < 0.9 * mc.mean_cost(
        y, unaware.predict(X), COSTS
    )


def test_a_teacher_fitted_to_other_rows_is_not_corrected_twice(data):
    X, y, truth = data
    rows, shares = np.flatnonzero(y | (np.arange(9000) % 5 == 0)), {True: y.mean()}
    teacher = mc.fit_teacher(X[rows[1:]], y[rows[1:]], class_shares=shares)
    model = mc.distill(X[rows], y[rows], COSTS, teacher=teacher, class_shares=shares)
    assert mc.predict_proba(model, X)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.03)


def test_a_large_table_on_disk_is_sampled(data, tmp_path, monkeypatch):
    X, y, truth = data
    np.save(tmp_path / "X.npy", X)
    on_disk = np.load(tmp_path / "X.npy", mmap_mode="r")
    monkeypatch.setattr(sample, "_MOST_VALUES_READ", 3000 * X.shape[1])
    model = mc.distill(on_disk, y, COSTS, max_conditions=12)
    assert "of 9,000 rows" in str(model)
    assert model._predictor.counts.sum(axis=0) == pytest.approx(np.bincount(y), rel=0.06)
    estimates = mc.predict_proba(mc.fit_teacher(on_disk, y), X)[:, 1]
    assert estimates.mean() == pytest.approx(truth.mean(), abs=0.03)
