"""The options that go beyond the paper's Table 1."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

import metacost_nb as mc
from tests.metacost.spies import Neighbours, Spy, fingerprint, numbered, table_1, vote


def members_of(X, y, m, n=None, **options):
    bag = mc.bag(X, y, m, n, learner=(spy := Spy()), n_jobs=1, smoothing=0, **options)
    return bag, spy.models


@pytest.mark.parametrize(
    ("n", "expected"),
    [(3, [1, 1, 1]), (12, [4, 4, 4]), (25, [10, 5, 10]), (65, [40, 5, 20]), (200, [150, 10, 40])],
)
def test_stratified_resamples_are_as_level_as_the_classes_allow(n, expected):
    X, y = numbered(100)[0], np.repeat([0, 1, 2], [75, 5, 20])
    bag, members = members_of(X, y, 3, n, resampling="stratified")
    assert all(np.bincount(member.y).tolist() == expected for member in members)
    for q, found in (False, bag.probabilities), (True, mc.predict_proba(bag, X)):
        corrected = table_1(members, X, True, q, 3) * [75, 5, 20] / expected
        np.testing.assert_allclose(found, corrected / corrected.sum(axis=1, keepdims=True))


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6), st.integers(6, 300))
def test_a_stratified_resample_has_n_rows_and_every_class(sizes, n):
    y = np.repeat(np.arange(len(sizes)), sizes)
    (member,) = members_of(numbered(len(y))[0], y, 1, n, resampling="stratified")[1]
    assert len(member.y) == n
    assert len(member.classes_) == len(sizes)


def test_stratified_probabilities_estimate_the_real_ones():
    X, y = np.zeros((1000, 1)), np.arange(1000) % 20 == 0
    bag = mc.bag(X, y, 4, 40, learner="tree", resampling="stratified")
    np.testing.assert_allclose(bag.probabilities[:, 1], 0.05)


@pytest.mark.parametrize(("n", "sizes"), [(None, [13, 13, 12]), (10, [10, 10, 10])])
def test_parts_share_no_row(n, sizes):
    X, y, _ = numbered()
    weights = np.arange(40) >= 2
    bag, members = members_of(X, y, 3, n, resampling="partition", sample_weight=weights)
    rows = np.concatenate([member.rows for member in members])
    assert [len(member.rows) for member in members] == sizes
    assert len(set(rows)) == len(rows)
    assert rows.min() >= 2
    np.testing.assert_allclose(bag.probabilities, table_1(members, X, True, False, 3))


def test_rows_keep_their_weights_in_a_part():
    X, y, _ = numbered()
    weights = 1 + np.arange(40) % 3
    members = members_of(X, y, 2, resampling="partition", sample_weight=weights)[1]
    assert (np.bincount(np.concatenate([member.rows for member in members])) == weights).all()

    given = []

    def weighing(X, y, sample_weight):
        given.extend(sample_weight)
        return Neighbours(X, y)

    mc.bag(X, y, 2, learner=weighing, resampling="partition", sample_weight=weights / 2)
    assert sorted(given) == sorted(weights / 2)


@pytest.mark.parametrize("q", [False, True])
def test_boosting_is_samme(q):
    X, y, _ = numbered()
    X[:, -1] = X[:, 1]
    bag, members = members_of(X, y, 4, 4000 if q else 25, q=q, resampling="boosting")
    emphasis, votes = np.full(40, 1 / 40), []
    for member in members:
        if q:
            np.testing.assert_allclose(
                np.bincount(member.rows, None, 40) / 4000, emphasis, atol=0.02
            )
        is_wrong = member.predict(X) != y
        error = emphasis[is_wrong].sum()
        say = np.log((1 - error) / error) + np.log(2)
        assert say > 0
        emphasis = emphasis * np.exp(say * is_wrong)
        emphasis /= emphasis.sum()
        votes.append([say * vote(member, x, True, 3) for x in X])
    votes = np.array(votes)
    may_vote = np.array([q | ~np.isin(np.arange(40), member.rows) for member in members])
    may_vote |= ~may_vote.any(axis=0)
    for found, counted in (bag.probabilities, may_vote[..., None]), (mc.predict_proba(bag, X), 1):
        factors = found / (votes * counted).sum(axis=0)  # the correction, alike in every row
        np.testing.assert_allclose(
            factors / factors[:, :1], np.tile(factors[0] / factors[0, 0], (40, 1))
        )


def test_boosting_does_not_overstate_a_rare_class():
    X, y, _ = numbered(300, 10)
    bag = mc.bag(X, y == 0, 10, learner="tree", resampling="boosting")
    assert bag.probabilities[:, 1].mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("column", [[0, 1], [0, 0]], ids=["perfect", "useless"])
def test_boosting_survives_perfect_and_useless_models(column):
    X, y = np.tile(column, 20)[:, None], np.tile([0, 1], 20)
    bag = mc.bag(X, y, 5, q=True, learner="tree", resampling="boosting")
    expected = y if column[1] else 0.5
    np.testing.assert_allclose(bag.probabilities[:, 1], expected, atol=0.1)


@pytest.mark.parametrize(("value", "count"), [(2, 2), (0.5, 4), (0.01, 1), (1.0, 8), ("sqrt", 3)])
def test_each_model_sees_its_own_columns_and_the_final_one_all(value, count):
    X, y, C = numbered(n_columns=8)
    X = X / 1000 + np.arange(8) + 0.5
    seen = []

    class Checking(GaussianNB):
        def fit(self, X, y):
            seen.append(tuple(X[0].astype(int)))
            self.columns = seen[-1]
            return super().fit(X, y)

        def predict_proba(self, X):
            assert tuple(X[0].astype(int)) == self.columns
            return super().predict_proba(X)

    mc.fit(X, y, C, 6, learner=Checking(), features_per_model=value, n_jobs=1)
    assert [len(set(columns)) for columns in seen] == [count] * 6 + [8]
    assert len(set(seen[:-1])) > 1 or count == 8


@pytest.mark.parametrize("learner", ["tree", "rules", "lvq"])
def test_built_in_models_vote_by_their_own_columns(learner):
    y = np.arange(60) % 2
    X = {"blank": np.zeros(60), "word": np.array(["no", "yes"])[y], "void": np.ones(60)}
    bag = mc.bag(X, y, 30, q=True, learner=learner, features_per_model=1)
    assert 0.55 < bag.probabilities[np.arange(60), y].mean() < 0.8  # a third of them know
    assert (mc.predict_proba(bag, X) == bag.probabilities).all()
    assert (mc.refit(bag, {0: 1}).predict(X) == y).all()


def test_tests_on_random_columns_vary_the_voters_but_not_the_final_model():
    y = np.arange(60) % 2
    X = np.tile(y[:, None], 6)
    plain, varied = (
        mc.bag(X, y, 20, learner="tree", features_per_split=k, smoothing=0) for k in (None, 1)
    )
    only_first = [[1, 0, 0, 0, 0, 0]]
    assert mc.predict_proba(plain, only_first)[0, 1] == 1
    assert mc.predict_proba(varied, only_first)[0, 1] < 0.6
    for seed in range(4):
        model = mc.fit(X, y, {0: 2}, 5, learner="tree", features_per_split=1, random_state=seed)
        assert model.predict(only_first) == [1]
    assert "q=False, features_per_split=1)" in str(model)


def test_given_probabilities_take_the_place_of_the_votes():
    X, y, C = numbered()
    P = np.random.default_rng(0).dirichlet(np.ones(3), 40)
    for form in P, P.tolist(), pd.DataFrame(P)[[2, 0, 1]]:
        model = mc.fit(X, y, C, learner=(spy := Spy()), probabilities=form)
        (final,) = spy.models
        assert (final.y == (P @ C.T).argmin(axis=1)).all()
    assert "(probabilities given)" in str(model)
    bag = mc.bag(X, y, probabilities=P, final_rows=30)
    direct = mc.fit(X, y, C, probabilities=P, final_rows=30)
    assert fingerprint(mc.refit(bag, C), X) == fingerprint(direct, X)
    with pytest.raises(ValueError, match="no models for new ones"):
        mc.predict_proba(bag, X)


def test_a_fitted_model_can_give_the_probabilities():
    X, y, _ = numbered()
    bayes, other = GaussianNB().fit(X, y), mc.bag(X, y, 2)
    for model, expected in (bayes, bayes.predict_proba(X)), (other, mc.predict_proba(other, X)):
        bag = mc.bag(X, y, probabilities=model)
        np.testing.assert_allclose(bag.probabilities, expected)
        np.testing.assert_allclose(mc.predict_proba(bag, X[:5]), expected[:5])


def test_the_final_model_learns_from_a_bounded_sample_and_only_that_is_voted_on():
    X, y, C = numbered()
    weights = np.arange(40) >= 10
    spy, options = Spy(), {"sample_weight": weights, "n_jobs": 1}
    mc.fit(X, y, C, 3, learner=spy, final_rows=20, smoothing=0, **options)
    *members, final = spy.models
    assert len(set(final.rows)) == 20
    assert final.rows.min() >= 10
    assert set.union(*(member.asked for member in members)) == set(final.rows)
    P = table_1(members, X, True, False, 3)
    assert (final.y == (P @ C.T).argmin(axis=1)[final.rows]).all()
    mc.fit(X, y, C, 3, learner=spy, final_rows=10**6, **options)
    assert len(spy.models[-1].rows) == 30


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"resampling": "jackknife"}, ValueError, "resampling must be one of"),
        ({"resampling": "stratified", "n": 2}, ValueError, "each of the 3 classes"),
        ({"resampling": "partition", "m": 41}, ValueError, "41 different rows, but there are 40"),
        ({"resampling": "partition", "m": 4, "n": 11}, ValueError, "44 different rows"),
        ({"features_per_model": 0}, ValueError, "at least 1"),
        ({"features_per_model": 5}, ValueError, "at most 4"),
        ({"features_per_model": 2.0}, ValueError, "a share above 0"),
        ({"features_per_model": np.nan}, ValueError, "a share above 0"),
        ({"features_per_model": True}, TypeError, "whole number"),
        ({"features_per_split": "log2"}, ValueError, "or 'sqrt'"),
        ({"features_per_split": 3, "features_per_model": 2}, ValueError, "at most 2"),
        ({"features_per_split": 1, "learner": Neighbours}, ValueError, "use features_per_model"),
        ({"final_rows": 0}, ValueError, "final_rows must be at least 1"),
        ({"probabilities": np.ones((40, 2)) / 2}, ValueError, r"shape \(40, 3\)"),
        ({"probabilities": np.ones((40, 3))}, ValueError, "sum to 1"),
        ({"probabilities": "bayes"}, TypeError, "array of numbers"),
        ({"probabilities": [[1]], "resampling": "boosting"}, ValueError, "nothing is bagged"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        mc.fit(*numbered(), **options)


@pytest.mark.parametrize("names", [(1, 0), (1.0, 0.0), ("1", "0")])
@pytest.mark.parametrize("kind", [int, float])
def test_a_frame_of_probabilities_is_read_by_its_names(names, kind):
    X, y = np.arange(8.0)[:, None], (np.arange(8) % 2).astype(kind)
    frame = pd.DataFrame([[0.75, 0.25]] * 8, columns=names)
    for given_as in (frame, SimpleNamespace(predict_proba=lambda X: frame)):
        assert mc.bag(X, y, probabilities=given_as).probabilities[0].tolist() == [0.25, 0.75]


def test_a_frame_without_names_is_read_by_position():
    X, y = np.arange(11.0)[:, None], np.arange(11).astype(str)
    bag = mc.bag(X, y, probabilities=pd.DataFrame(np.eye(11)))
    assert (bag.probabilities == np.eye(11)).all()


@pytest.mark.filterwarnings("ignore:the total weight")
def test_boosting_takes_the_smallest_weights():
    y, weights = np.arange(40) % 2, np.full(40, 5e-324)
    bag = mc.bag(y[:, None], y, 2, 40, learner="tree", resampling="boosting", sample_weight=weights)
    assert (bag.probabilities.argmax(axis=1) == y).all()
