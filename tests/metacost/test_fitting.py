import gc
import itertools
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from bench.data import load
from metacost_nb.testing import problems
from tests.metacost.spies import VARIANTS, Neighbours, Spy, fingerprint, numbered, table_1
from tests.support import examples


@pytest.mark.parametrize(("p", "q"), list(itertools.product([True, False], repeat=2)))
@pytest.mark.parametrize(("m", "n"), [(1, 30), (3, None), (4, 150), (12, 20)])
def test_fit_is_table_1(m, n, p, q):
    X, y, C = numbered()
    mc.fit(X, y, C, m, n, p, q, learner=(spy := Spy()), smoothing=0, n_jobs=1)
    *members, final = spy.models
    assert [len(member.rows) for member in members] == [n or len(y)] * m
    assert all((member.y == y[member.rows]).all() for member in members)
    P = table_1(members, X, p, q, 3)
    risks = [[sum(P[x, j] * C[i, j] for j in range(3)) for i in range(3)] for x in range(len(y))]
    assert final.rows.tolist() == list(range(len(y)))
    assert final.y.tolist() == np.argmin(risks, axis=1).tolist()

    bag = mc.bag(X, y, m, n, p, q, learner=Neighbours, smoothing=0)
    np.testing.assert_allclose(bag.probabilities, P, atol=1e-14)
    everyone = table_1(members, X, p, True, 3)
    np.testing.assert_allclose(mc.predict_proba(bag, X), everyone, atol=1e-14)


@pytest.mark.parametrize("p", [True, False])
@pytest.mark.parametrize("n", [25, 200])
def test_built_in_trees_vote_as_public_trees_on_copied_rows_would(p, n):
    X, y, _ = numbered(200, 2)
    X[::7, 1] = np.nan
    ours = mc.bag(X, y, 4, n, p, learner="tree")
    copied = mc.bag(X, y, 4, n, p, learner=mc.fit_tree)
    np.testing.assert_allclose(ours.probabilities, copied.probabilities, atol=1e-12)


@given(st.integers(1, 6), st.integers(20, 200), st.booleans(), st.integers(0, 99))
def test_no_model_votes_on_its_own_rows_unless_all_trained_on_them(m, n, p, seed):
    X, y, _ = numbered()
    mc.bag(X, y, m, n, p, learner=(spy := Spy()), n_jobs=1, random_state=seed)
    in_all = set.intersection(*(set(model.rows.tolist()) for model in spy.models))
    for model in spy.models:
        assert model.asked == set(range(len(y))) - set(model.rows.tolist()) | in_all


@examples(2)
@given(
    problems(),
    st.sampled_from(["tree", "rules"]),
    st.sampled_from(VARIANTS),
    st.fixed_dictionaries(
        {"p": st.booleans(), "q": st.booleans(), "n": st.sampled_from([None, 5])}
    ),
)
def test_fit_is_refit_of_bag(problem, learner, variant, settings):
    X, y, C = problem
    options = {"m": 3, "learner": learner, **settings, **variant}
    bag = mc.bag(X, y, **options)
    assert fingerprint(mc.fit(X, y, C, **options), X) == fingerprint(mc.refit(bag, C), X)
    for probabilities in bag.probabilities, mc.predict_proba(bag, X):
        assert (probabilities >= 0).all()
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_each_row_is_drawn_in_proportion_to_its_weight():
    X, y, _ = numbered(400)
    weights = np.arange(400) % 4
    for m, n in (300, 40), (20, 600), (1, 12_000):
        spy, options = Spy(), {"sample_weight": weights, "final_rows": 2, "n_jobs": 1}
        mc.fit(X, y, {0: 2}, m, n, learner=spy, **options)
        drawn = np.bincount(np.concatenate([model.rows for model in spy.models[:m]]) % 4)
        assert drawn[0] == 0
        np.testing.assert_allclose(drawn[1:], [2000, 4000, 6000], rtol=0.07)


def test_n_defaults_to_the_total_weight():
    X, y, _ = numbered()
    mc.bag(X, y, 1, learner=(spy := Spy()), sample_weight=np.full(40, 3))
    assert len(spy.models[0].rows) == 120


@pytest.mark.compiled
def test_metacost_costs_less_than_cost_blind_rules():
    X, y, nominal, _, labels = load("german")
    C, train, test = {labels.index("bad"): 5}, slice(700), slice(700, None)
    aware = mc.fit(X[train], y[train], C, 10, categorical_features=nominal)
    blind = mc.fit_rules(X[train], y[train], categorical_features=nominal)
    costs = [mc.mean_cost(y[test], model.predict(X[test]), C) for model in (aware, blind)]
    assert costs[0] < 0.85 * costs[1]


def test_the_model_reports_real_class_shares_not_relabelled_ones():
    X, y = np.repeat([[0], [1], [2]], 40, axis=0), np.repeat([0, 0, 1, 1], 30)
    model = mc.fit(X, y, {1: 6}, 5, learner="tree")
    assert model.predict(X).mean() > 0.6
    assert mc.predict_proba(model, X)[:, 1].mean() == pytest.approx(0.5)


@pytest.mark.parametrize("final_rows", [None, 25])
def test_each_row_is_relabelled_by_its_own_costs(final_rows):
    X, y, _ = numbered(n_classes=2)
    C = np.where(np.arange(40)[:, None, None] % 2, [[0, 1e6], [1, 0]], [[0, 1], [1e6, 0]])
    mc.fit(X, y, C, 4, learner=(spy := Spy()), n_jobs=1, final_rows=final_rows)
    assert (spy.models[-1].y == spy.models[-1].rows % 2).all()


def test_a_class_without_rows_can_be_the_answer():
    X, y, _ = numbered(150, 2)
    C = mc.cost_matrix(
        [[0, 9], [9, 0], [1, 1]] @ np.eye(2, 3), rows="predicted", classes=[0, 1, -1]
    )
    model = mc.refit(mc.bag(X, y, 8, learner="tree"), C)
    assert model.classes.tolist() == [-1, 0, 1]
    assert -1 in model.predict(X)
    assert not mc.predict_proba(model, X)[:, 0].any()


def test_a_bag_outlives_changes_to_the_table_and_pickling():
    X, y, C = numbered(80)
    bag, original = mc.bag(X, y, 3), X.copy()
    expected = fingerprint(mc.fit(X, y, C, 3), original)
    X[:] = 0
    for kept in bag, pickle.loads(pickle.dumps(bag)):
        assert fingerprint(mc.refit(kept, C), original) == expected
        assert not kept.probabilities.flags.writeable
    assert repr(bag) == "<Bag of C4.5 rules (m=3, n=80, p=True, q=False); classes 0, 1, 2>"


@pytest.mark.parametrize("resampling", ["bootstrap", "boosting"])
def test_fit_drops_each_model_once_it_has_voted(resampling):
    alive, counts = weakref.WeakSet(), []

    def learner(X, y):
        counts.append(len(alive))
        alive.add(model := Neighbours(X, y))
        return model

    gc.collect()
    mc.fit(*numbered(), 12, 200, learner=learner, n_jobs=1, resampling=resampling, smoothing=0)
    assert len(counts) == 13
    assert max(counts) <= 2


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"m": 0}, ValueError, "m, the number of resamples, must be at least 1"),
        ({"m": 10**9}, ValueError, "at most 1,000,000"),
        ({"m": 2.5}, TypeError, "whole number"),
        ({"m": True}, TypeError, "whole number"),
        ({"n": 0}, ValueError, "n, the rows in each resample, must be at least 1"),
        ({"n": 0.1}, TypeError, "whole number"),
        ({"n": 10**30}, ValueError, "at most"),
        ({"n": 10**12, "learner": Neighbours}, ValueError, "n is 1,000,000,000,000"),
        ({"p": 1}, TypeError, "p must be True or False"),
        ({"q": None}, TypeError, "q must be True or False"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"executor": 4}, TypeError, "executor"),
        ({"progress": True}, TypeError, "progress"),
        ({"random_state": "a"}, TypeError, "random_state"),
        ({"learner": "forest"}, ValueError, "learner must be one of"),
        ({"learner_options": {"depth": 2}}, ValueError, "'depth'"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    X, y, C = numbered()
    with pytest.raises(error, match=message):
        mc.fit(X, y, C, **options)
    with pytest.raises(error, match=message):
        mc.bag(X, y, **options)


def test_bad_costs_are_refused_before_any_model_is_fitted():
    X, y, _ = numbered()
    with pytest.raises(ValueError, match="C is for 2 classes"):
        mc.fit(X, y, [[0, 1], [1, 0]], learner=(spy := Spy()))
    assert not spy.models
    with pytest.raises(TypeError, match="refit needs the result of bag"):
        mc.refit(mc.fit_tree(X, y), {0: 2})


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"n": 3}, "n is 3"),
        ({"final_rows": 2}, "the weight of the final_rows is 2"),
        ({"m": 20, "resampling": "partition"}, "the weight of each part is 2"),
        ({"sample_weight": np.full(40, 0.05)}, "the total weight of the rows is 2"),
    ],
)
def test_too_few_rows_for_a_split_get_a_warning(options, name):
    with pytest.warns(UserWarning, match=f"^{name}, too small for any split"):
        mc.bag(*numbered()[:2], **{"m": 2, **options})


@pytest.mark.parametrize("variant", VARIANTS)
def test_numpy_scalars_and_raised_float_events_change_nothing(variant):
    X, y, C = numbered(60)
    expected = fingerprint(mc.fit(X, y, C, **{"m": 3, "n": 30, **variant}), X)
    with np.errstate(all="raise"):
        options = {"m": np.int8(3), "n": np.uint64(30), "p": np.True_, "n_jobs": 1, **variant}
        assert fingerprint(mc.fit(np.asfortranarray(X), y, C, **options), X) == expected


@pytest.mark.parametrize("resampling", ["bootstrap", "stratified", "boosting"])
@pytest.mark.parametrize("n", [None, 20])
def test_weights_far_apart_raise_no_float_event(resampling, n):
    X, y, _ = numbered()
    options = {"sample_weight": np.where(np.arange(40) < 4, 1e-300, 1e9), "n_jobs": 1}
    with np.errstate(all="raise"):
        bag = mc.bag(X, y, 2, n, learner="tree", resampling=resampling, **options)
    np.testing.assert_allclose(bag.probabilities.sum(axis=1), 1)


def test_a_huge_n_needs_no_memory():
    assert mc.bag(*numbered()[:2], 2, 10**12, learner="tree").probabilities.shape == (40, 3)
