"""Tables whose rows were weighted, copied or sampled by class, or whose missing values matter."""

import warnings

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.learners.registry import InformativeMissingWarning
from tests.metacost.spies import Neighbours, fingerprint

C = {True: 5}


def loans(n_rows, signal=1.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return X, random.random(n_rows) < 1 / (1 + np.exp(2.2 - signal * X[:, 0]))


def fit(X, y, C=C, **options):
    return mc.fit(X, y, C, m=10, **options)


@pytest.mark.parametrize("learner", ["rules", "tree"])
def test_equal_weights_or_copies_add_no_evidence(learner):
    X, y = loans(300)
    plain = fit(X, y, learner=learner)
    weighted = fit(X, y, learner=learner, sample_weight=np.full(300, 5))
    copied = fit(np.tile(X, (5, 1)), np.tile(y, 5), learner=learner)
    assert "n=300, p=True, q=False, weights divided by 5" in str(weighted)
    assert str(weighted) == str(copied)
    assert (weighted.size, weighted.predict(X).tolist()) == (plain.size, plain.predict(X).tolist())
    supports = [sum(mc.explain(it, X[0]).reasons[0].support.values()) for it in (plain, copied)]
    assert supports[1] == pytest.approx(5 * supports[0])


def test_copies_get_out_of_bag_votes_and_refit_is_fit():
    X, y = loans(200)
    twice = np.tile(X, (2, 1)), np.tile(y, 2)
    bag = mc.bag(*twice, m=10)
    assert (bag.probabilities == np.tile(mc.bag(X, y, m=10).probabilities, (2, 1))).all()
    assert fingerprint(mc.refit(bag, C), X) == fingerprint(fit(*twice), X)


def test_copies_with_different_costs_are_decided_by_their_mean():
    X, y = loans(200)
    costs = np.repeat([[[0.0, 1], [1, 0]], [[0, 9], [1, 0]]], 200, axis=0)
    assert (fit(np.tile(X, (2, 1)), np.tile(y, 2), costs).predict(X) == fit(X, y).predict(X)).all()


@pytest.mark.compiled
@pytest.mark.parametrize("how", ["sample_weight", "class_shares"])
def test_down_sampled_noise_costs_about_the_constant(how):
    (X, y), (X_test, y_test) = loans(6000, signal=0), loans(20_000, signal=0, seed=1)
    kept = y | (np.arange(6000) % 10 == 0)
    options = {"sample_weight": np.where(y[kept], 1, 10), "class_shares": {True: y.mean()}}
    model = fit(X[kept], y[kept], **{how: options[how]})
    assert mc.mean_cost(y_test, model.predict(X_test), C) < 1.05 * 5 * y_test.mean()
    assert mc.predict_proba(model, X_test)[:, 1].mean() == pytest.approx(0.1, abs=0.02)


def test_a_table_of_counts_still_learns():
    X = np.array([[a, b] for a in (0, 1) for b in (0, 1)] * 2)
    y, counts = np.repeat([False, True], 4), [990, 950, 600, 500, 10, 50, 400, 500]
    model = fit(X, y, sample_weight=counts)
    assert "n=4000, p=True, q=False)" in str(model)
    assert model.predict(X[:4]).tolist() == [False, False, True, True]


def test_a_users_learner_is_warned_of_instead():
    with pytest.warns(UserWarning, match="each row counts about 3 times"):
        fit(*loans(60), learner=Neighbours, sample_weight=np.full(60, 3))


@pytest.mark.parametrize("options", [{}, {"resampling": "stratified", "final_rows": 150}])
def test_class_shares_shift_probabilities_and_decisions(options):
    X, y = loans(300, signal=2)
    shares = {"class_shares": {True: 0.02}, **options}
    sampled, real = mc.bag(X, y, m=10, **options), mc.bag(X, y, m=10, **shares)
    ratio = (0.02 / y.mean()) / (0.98 / (1 - y.mean()))
    for before, after in [
        (sampled.probabilities, real.probabilities),
        (mc.predict_proba(sampled, X), mc.predict_proba(real, X)),
    ]:
        assert after[:, 1] * before[:, 0] == pytest.approx(ratio * before[:, 1] * after[:, 0])
    model = fit(X, y, {True: 30}, **shares)
    assert fingerprint(model, X) == fingerprint(mc.refit(real, {True: 30}), X)
    assert (model.predict(X) == mc.refit(sampled, {True: 30 * ratio}).predict(X)).all()
    if not options:
        mean = np.average(mc.predict_proba(model, X)[:, 1], weights=np.where(y, ratio, 1))
        assert mean == pytest.approx(0.02)


def test_class_shares_combine_with_a_class_that_has_no_rows():
    X, y = loans(300, signal=2)
    y, costs = np.where(y, "bad", "good"), {"bad": {"good": 30, "ask": 3}, "good": {"ask": 0.2}}
    model = fit(X, y, mc.cost_matrix(costs, rows="true"), class_shares={"bad": 0.02})
    means = np.average(
        mc.predict_proba(model, X), 0, 1 / (y[:, None] == y).sum(1) * np.where(y == "bad", 2, 98)
    )
    assert means == pytest.approx([0, 0.02, 0.98])


def test_missing_values_that_predict_the_class_are_warned_of():
    X, y = loans(400)
    X[::3, 1] = np.nan
    with warnings.catch_warnings():
        warnings.simplefilter("error", InformativeMissingWarning)
        fit(X, y)
        fit(X[:12], np.arange(12) % 3 == 0, sample_weight=np.full(12, 5))  # too few to tell
    X[y & (np.arange(400) % 5 > 0), 2] = np.nan
    with pytest.warns(InformativeMissingWarning, match="missing values of 'x2' predict the class"):
        fit(X, y)


def test_drift_compares_with_the_real_population():
    (X, y), (X_new, _) = loans(6000, signal=3), loans(4000, signal=3, seed=1)
    kept = y | (np.arange(6000) % 5 == 0)
    model = fit(X[kept], y[kept], class_shares={True: y.mean()})
    assert model.predictor.counts.sum(axis=0).tolist() == np.bincount(y[kept]).tolist()
    assert not mc.drift(model, X_new).shifted
    assert mc.drift(model, X[kept]).shifted
