"""What `fit` adds to the paper by default: groups, smoothed votes and a fall-back constant."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.costs.risk import safer_constant
from tests.metacost.spies import VARIANTS, Neighbours, Spy, fingerprint, numbered

RESAMPLINGS = ["bootstrap", "stratified", "partition", "boosting"]


def customers(n_customers, n_months, signal, seed=0):
    """Each has one label, and rows that differ in a month and a balance."""
    random = np.random.default_rng(seed)
    traits = random.normal(size=(n_customers, 4))
    y = signal * traits[:, 0] + random.normal(size=n_customers) > 1
    owners, months = np.divmod(random.permutation(n_customers * n_months), n_months)
    return np.c_[traits[owners], months, random.normal(size=len(owners))], y[owners], owners


@given(st.sampled_from(RESAMPLINGS[:3]), st.sampled_from([4, 10]), st.integers(0, 99))
def test_no_model_votes_on_its_own_groups_unless_all_trained_on_them(resampling, n, seed):
    X, y, _ = numbered()
    groups = np.random.default_rng(seed).integers(9, size=40)
    options = {"resampling": resampling, "groups": groups, "random_state": seed, "n_jobs": 1}
    mc.bag(X, y, 4, n, learner=(spy := Spy()), **options)
    trained = [set(groups[model.rows]) for model in spy.models]
    for model, own in zip(spy.models, trained, strict=True):
        assert len(model.rows) == n
        if len(trained) == 4:  # a resample of one class is not passed to the learner
            assert set(groups[list(model.asked)]) & own == set.intersection(*trained)


@pytest.mark.compiled
@pytest.mark.parametrize("resampling", RESAMPLINGS)
@pytest.mark.parametrize("is_told", [True, False])
def test_votes_do_not_know_a_customers_label(resampling, is_told):
    X, y, owners = customers(200, 8, signal=0)
    groups = [f"c{owner}" for owner in owners] if is_told else None
    X = X + np.random.default_rng(0).normal(0, 0.01, X.shape) if is_told else X
    options = {"learner": "tree", "learner_options": {"prune": False}, "smoothing": 0}
    votes = mc.bag(X, y, 12, resampling=resampling, groups=groups, **options).probabilities[:, 1]
    assert votes[y].mean() < votes[~y].mean() + 0.1


@pytest.mark.compiled
def test_months_cost_no_more_than_one_row_a_customer():
    (X, y, owners), (new, truth, _) = customers(500, 10, 1), customers(4000, 1, 1, seed=1)
    firsts, C = np.unique(owners, return_index=True)[1], {True: 4}
    monthly, once = (mc.fit(X[rows], y[rows], C, 20) for rows in (slice(None), firsts))
    costs = [mc.mean_cost(truth, model.predict(new), C) for model in (monthly, once)]
    assert costs[0] < 1.08 * costs[1]
    assert monthly.size <= 2 * once.size + 2


@pytest.mark.parametrize("variant", VARIANTS)
def test_fit_is_refit_of_bag_with_groups(variant):
    X, y, C = numbered(60)
    options = {"m": 3, "groups": np.arange(60) // 3, "learner": "tree", **variant}
    model = mc.refit(mc.bag(X, y, **options), C)
    assert fingerprint(mc.fit(X, y, C, **options), X) == fingerprint(model, X)


def test_the_smoothing_has_the_least_out_of_bag_log_loss():
    X, y, _ = numbered(120)
    X[:, -1] = X[:, 1]
    raw, smoothed = (mc.bag(X, y, 8, p=False, learner=Neighbours, smoothing=s) for s in (0, "auto"))
    amounts = np.linspace(0.001, 1, 1000)
    own = raw.probabilities[np.arange(120), y]
    losses = [-np.log((1 - e) * own + e / 3).sum() - np.log(e) for e in amounts]
    e = amounts[np.argmin(losses)] / 2
    np.testing.assert_allclose(
        smoothed.probabilities, (1 - e) * raw.probabilities + e / 3, atol=1e-3
    )
    expected = (1 - e) * mc.predict_proba(raw, X) + e / 3
    np.testing.assert_allclose(mc.predict_proba(smoothed, X), expected, atol=1e-3)


def test_a_given_smoothing_mixes_in_the_class_shares():
    X, y, _ = numbered(60)
    raw, mixed = (mc.bag(X, y == 0, 3, smoothing=amount).probabilities for amount in (0, 0.3))
    np.testing.assert_allclose(mixed, 0.7 * raw + 0.3 * np.array([2, 1]) / 3)


@pytest.mark.compiled
def test_a_costly_class_that_gets_no_votes_is_not_ruled_out():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    y = np.where(random.random(3000) < 0.01, "rare", np.where(X[:, 0] > 0, "high", "low"))
    costs = {}
    for smoothing in 0, "auto":
        model = mc.fit(X[:1500], y[:1500], {"rare": 5000}, 10, p=False, smoothing=smoothing)
        costs[smoothing] = mc.mean_cost(y[1500:], model.predict(X[1500:]), {"rare": 5000})
    assert costs["auto"] <= 1 < 10 < costs[0]


@pytest.mark.compiled
def test_noise_mostly_gives_the_constant():
    sizes = []
    for seed in range(6):
        X, y, _ = customers(300, 1, signal=0, seed=seed)
        sizes.append(mc.fit(X, y, {True: 2}, 20).size)
    assert sizes.count(0) >= 5


@pytest.mark.parametrize(("n_rows", "constant"), [(60, 1), (150, None)])
def test_enough_rows_outweigh_votes_that_see_little_saving(n_rows, constant):
    """Two fifths of the rows are safe, though their votes are near the break-even of 0.1."""
    decisions = (np.arange(n_rows) % 5 > 1).astype(np.intp)
    labels, risky = decisions * (np.arange(n_rows) % 5 > 2), np.where(decisions, 0.61, 0.085)
    votes, costs = np.c_[1 - risky, risky], np.array([[[0, 9.0], [1, 0]]])
    assert safer_constant(decisions, labels, np.ones(n_rows), votes, costs) == constant


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smoothing": 1.5}, "smoothing must be 'auto' or a share"),
        ({"smoothing": "none"}, "smoothing"),
        ({"smoothing": 0.1, "probabilities": np.full((40, 3), 1 / 3)}, "nothing is bagged"),
        ({"groups": [1, 2]}, "groups has 2 values"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mc.fit(*numbered(), **options)
