import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.lvq.axes import MAX_CATEGORY_AXES
from metacost_nb.runtime import batches
from metacost_nb.runtime.parallel import stream
from metacost_nb.testing import problems
from tests.lvq import naive

QUICK = {"prototypes": 6, "epochs": 2}


def blobs(n_rows=60, n_columns=2, n_classes=2, spread=4.0):
    random = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    return random.normal(size=(n_rows, n_columns)) + spread * y[:, None], y


def assert_equals_naive(model, X, y, weights, k, epochs, rate, seed):
    schema, fitted = model._schema, model._predictor
    rows, used = naive.coded(schema.encode(X).matrix, schema.categories, weights), weights > 0
    truths = np.searchsorted(model.classes, y)
    points, labels = naive.train(
        rows[used], truths[used], weights[used], model.costs.matrix, k, epochs, rate, stream(seed)
    )
    assert np.array_equal(fitted.points, points)
    assert fitted.labels.tolist() == labels.tolist()
    cells = [naive.nearest(points, row) for row in rows]
    assert model.predict(X).tolist() == model.classes[labels[cells]].tolist()
    counts = np.zeros(fitted.counts.shape)
    np.add.at(counts, (cells, truths), weights)
    assert np.array_equal(fitted.counts, counts)


@given(problems(max_rows=30), st.integers(1, 12), st.integers(0, 3), st.integers(0, 99))
def test_training_equals_the_naive_reference_step_for_step(problem, k, epochs, seed):
    X, y, C = problem
    weights = np.random.default_rng(seed).integers(0, 4, len(y))
    weights[np.unique(y, return_index=True)[1]] = 1
    options = {"prototypes": k, "epochs": epochs, "learning_rate": 0.3, "random_state": seed}
    model = mc.fit_lvq(X, y, C, sample_weight=weights, **options)
    assert_equals_naive(model, X, y, weights, k, epochs, 0.3, seed)


@pytest.mark.compiled
@pytest.mark.parametrize(("k", "n_columns"), [(100, 30), (112, 10), (113, 11), (240, 23)])
def test_so_does_a_codebook_of_several_tiles_and_groups(k, n_columns):
    X, y = blobs(260, n_columns, 3, spread=0.3)
    model = mc.fit_lvq(X, y, {0: 2, 1: 7}, prototypes=k, epochs=2)
    assert_equals_naive(model, X, y, np.ones(len(y), int), k, 2, 0.05, 0)


def test_an_answer_without_rows_is_given_where_the_classes_mix():
    X, y = blobs(80, 1, spread=2.0)
    C = mc.cost_matrix([[0, 9, 9], [9, 0, 9], [1, 1, 0]], rows="predicted", classes=[0, 1, 2])
    model = mc.fit_lvq(X, y, C, **QUICK)
    assert model.predict([[-3.0], [1.0], [5.0]]).tolist() == [0, 2, 1]
    assert_equals_naive(model, X, y, np.ones(len(y), int), 6, 2, 0.05, 0)


def test_where_the_batches_end_changes_nothing(monkeypatch):
    X, y = blobs(spread=1.0)
    whole = mc.fit_lvq(X, y, **QUICK)._predictor
    monkeypatch.setattr(batches, "STEPS_PER_CALL", 37)
    assert np.array_equal(mc.fit_lvq(X, y, **QUICK)._predictor.points, whole.points)


def test_costs_move_the_boundary_away_from_the_dear_class():
    X, y = blobs(100, spread=1.0)
    given = [mc.fit_lvq(X, y, C, **QUICK).predict(X).sum() for C in ({0: 6}, None, {1: 6})]
    assert given[0] < given[1] < given[2]


def test_costs_row_by_row_label_each_prototype_by_its_own_rows():
    X, y = np.repeat([[0.0], [1.0]], 4, axis=0), [0, 0, 0, 1] * 2
    C = np.tile(1 - np.eye(2), (8, 1, 1))
    C[7, 0, 1] = 4
    assert mc.fit_lvq(X, y, C, epochs=0).predict([[0.0], [1.0]]).tolist() == [0, 1]


def test_a_tie_goes_to_the_first_prototype_in_training_too():
    X, y = np.array([[0.0], [1.0], [0.5]] * 2), np.array([0, 1, 1, 0, 1, 0])
    for seed in range(6):
        model = mc.fit_lvq(X, y, {0: 2}, prototypes=2, epochs=1, random_state=seed)
        assert_equals_naive(model, X, y, np.ones(6, int), 2, 1, 0.05, seed)


def test_a_class_of_one_row_gets_a_prototype():
    X, y = blobs()
    X[0], y[0] = 30.0, 2
    assert mc.fit_lvq(X, y, prototypes=3, epochs=2).predict(X[:1]).tolist() == [2]


AWKWARD = {
    "constant columns": np.ones((12, 2)),
    "a column of gaps": np.c_[np.full(12, np.nan), np.arange(12)],
    "duplicate rows": np.repeat([[0.0], [1.0]], 6, axis=0),
    "the largest floats": np.linspace(-1, 1, 12)[:, None] * np.finfo(float).max,
    "the smallest floats": np.arange(12)[:, None] * 5e-324,
    "an outlier": np.r_[np.arange(11) * 1e-30, 1e30][:, None],
    "a strided array": np.arange(48.0).reshape(12, 4)[::-1, ::2],
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("C", [{0: 1e-300, 1: 1e100}, {0: 0, 1: 0, 2: 0}, {2: 3}])
@pytest.mark.parametrize("fit", ["fit_lvq", "fit_ensemble"])
def test_awkward_input_stays_finite(name, C, fit):
    X, y = AWKWARD[name], [0] * 6 + [1] * 5 + [2]
    options = {"members": 2, "n_jobs": 1} if fit == "fit_ensemble" else {}
    with np.errstate(all="raise"):
        model = getattr(mc, fit)(X, y, C, epochs=1, learning_rate=np.float32(1), **options)
        chances = mc.predict_proba(model, X)
    assert np.allclose(chances.sum(axis=1), 1)
    for member in getattr(model._predictor, "members", [model._predictor]):
        assert np.isfinite(member.points).all()
        assert len(member.points) <= len(np.unique(np.nan_to_num(X), axis=0))


def test_a_prototype_that_is_mostly_pushed_stays_in_bounds():
    X, y = blobs(n_classes=6, spread=0.0)
    model = mc.fit_lvq(X, y, prototypes=1, learning_rate=1, epochs=4)
    assert 1 < abs(model._predictor.points).max() <= 4


@pytest.mark.parametrize("scales", [(1e-300, 0.25), (16, 1e12)])
def test_very_light_or_heavy_weights_count_only_by_their_ratios(scales):
    X, y = blobs(20)
    a, b = (mc.fit_lvq(X, y, sample_weight=(y + 1.0) * it, **QUICK)._predictor for it in scales)
    assert np.allclose(a.points, b.points)


def test_only_the_commonest_categories_get_an_axis():
    codes = np.r_[np.arange(300), 299, 298]
    model = mc.fit_lvq(codes[:, None], codes % 2, categorical_features=[0], prototypes=2, epochs=0)
    assert model._predictor.axes["category"].tolist() == [*range(MAX_CATEGORY_AXES - 2), 298, 299]


def test_lvq_serves_as_a_learner():
    X, y = blobs(40)
    model = mc.fit(X, y, {1: 3}, m=3, learner="lvq", learner_options=QUICK)
    assert model.size == 6
    assert (model.predict(X) == y).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"prototypes": 0}, ValueError),
        ({"prototypes": 10**9}, ValueError),
        ({"prototypes": 2.5}, TypeError),
        ({"epochs": -1}, ValueError),
        ({"learning_rate": 0}, ValueError),
        ({"learning_rate": 1.5}, ValueError),
    ],
)
def test_a_bad_option_is_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        mc.fit_lvq(*blobs(), **options)


def test_the_smallest_weights_give_the_same_prototypes():
    X, y = np.random.default_rng(0).random((40, 1)), np.arange(40) % 2
    tiny, small = (
        mc.fit_lvq(X, y, {0: 2.5}, prototypes=20, epochs=2, sample_weight=np.full(40, unit))
        for unit in (2.0**-1074, 2.0**-20)
    )
    assert tiny.predict(X).tolist() == small.predict(X).tolist()
