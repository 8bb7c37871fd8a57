import tracemalloc

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import metacost_nb as mc
from metacost_nb.metacost import bagging
from metacost_nb.table import schema
from tests.metacost.spies import VARIANTS, fingerprint, numbered


@pytest.fixture
def on_disk(tmp_path):
    def stored(X):
        np.save(tmp_path / "X.npy", X)
        return np.load(tmp_path / "X.npy", mmap_mode="r")

    return stored


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(bagging, "VALUES_PER_CHUNK", 4 * 37)
    monkeypatch.setattr(schema, "_CELLS_A_BLOCK", 4 * 11)


def assert_same_as_in_memory(stored, X, y, C, **options):
    expected, bag = mc.bag(X, y, **options), mc.bag(stored, y, **options)
    assert (bag.probabilities == expected.probabilities).all()
    assert (mc.predict_proba(bag, stored) == mc.predict_proba(expected, X)).all()
    for model in mc.fit(stored, y, C, **options), mc.refit(bag, C):
        assert fingerprint(model, stored) == fingerprint(mc.refit(expected, C), X)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("variant", [*VARIANTS, {"learner": GaussianNB()}, {"n": 150, "p": False}])
def test_a_memmap_gives_the_model_of_the_array(on_disk, variant):
    X, y, C = numbered(120)
    if "learner" not in variant:
        X[::9, 1] = np.nan
    assert_same_as_in_memory(on_disk(X), X, y, C, **{"m": 3, "n": 30, **variant})


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("convert", "categorical"),
    [
        (np.float32, None),
        (np.asfortranarray, None),
        (lambda X: X.astype(">i2"), [1]),
        (lambda X: X.astype(int) * 2**54, None),
        (lambda X: np.rec.fromarrays([X[:, 0], X[:, 1].astype(int).astype("U2")]), "f1"),
    ],
)
def test_any_dtype_and_order_can_be_on_disk(on_disk, convert, categorical):
    X, y, C = numbered(120)
    X = convert(X)
    options = {"m": 3, "n": 30, "final_rows": 80, "categorical_features": categorical}
    assert_same_as_in_memory(on_disk(X), X, y, C, learner="tree", **options)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("is_stored", [True, False])
def test_bad_cells_are_refused_even_in_rows_that_no_model_would_read(on_disk, is_stored):
    X, y, C = numbered(120)
    place = on_disk if is_stored else np.array
    huge = X.astype(int)
    huge[-2:, 3] = 2**60, 2**60 + 1
    with pytest.raises(ValueError, match=r"'x3' of X holds different numbers that are equal"):
        mc.fit(place(huge), y, C, 1, 5, final_rows=5)
    X[101, 2] = np.inf
    with pytest.raises(ValueError, match="'x2' of X, row 101, is infinite"):
        mc.fit(place(X), y, C, 1, 5, final_rows=5)


@pytest.mark.compiled
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_table_is_never_held_in_memory(on_disk, monkeypatch, dtype):
    monkeypatch.setattr(bagging, "VALUES_PER_CHUNK", 2**16)
    X, y, C = numbered(40_000, 2, n_columns=200)
    stored = on_disk(X.astype(dtype))
    options = {"m": 2, "n": 200, "final_rows": 300, "learner": "tree", "n_jobs": 1}
    mc.fit(stored[:2000], y[:2000], C, **options)  # so that loading the kernels is not counted
    tracemalloc.start()
    try:
        mc.fit(stored, y, C, **options)
        mc.refit(mc.bag(stored, y, **options), C)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.size * 4 / 5  # a fifth of a float32 copy, or of the sorted columns
