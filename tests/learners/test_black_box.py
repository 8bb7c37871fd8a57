from threading import Lock
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import metacost_nb as mc
from bench.data import DATASETS
from tests.metacost.spies import Neighbours, numbered

NAMES = list("abcd")
KINDS = {
    "array": lambda X: X,
    "rows": lambda X: X.tolist(),
    "columns": lambda X: dict(zip(NAMES, X.T.tolist(), strict=True)),
    "records": lambda X: [dict(zip(NAMES, row, strict=True)) for row in X.tolist()],
    "structured": lambda X: np.rec.fromarrays(X.T, names=NAMES),
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES, index=np.arange(len(X))[::-1]),
    "unnamed pandas": pd.DataFrame,
    "polars": lambda X: pl.DataFrame(X, schema=NAMES, orient="row"),
}


def tree():
    return DecisionTreeClassifier(max_depth=2, random_state=0)


class AnyKind:
    """A scikit-learn tree that insists on one kind of table."""

    def __init__(self, kind):
        self.kind = kind

    def _numbers(self, X):
        assert type(X) is self.kind
        return X.to_numpy() if hasattr(X, "to_numpy") else pd.DataFrame(X).to_numpy()

    def fit(self, X, y):
        self.tree = tree().fit(self._numbers(X), y)
        self.classes_ = self.tree.classes_

    def predict(self, X):
        return self.tree.predict(self._numbers(X))

    def predict_proba(self, X):
        return self.tree.predict_proba(self._numbers(X))


@pytest.mark.parametrize("options", [{}, {"features_per_model": 2, "final_rows": 50}])
@pytest.mark.parametrize("kind", KINDS)
def test_a_black_box_gets_the_users_kind_of_table_and_labels(kind, options):
    X, y, C = numbered(60)
    y, table = np.array(["x", "y", "z"])[y], KINDS[kind](X)
    expected = mc.fit(X, y, C, 4, learner=tree(), **options).predict(X)
    assert len(set(expected)) > 1
    learner = AnyKind(type(table))
    bag = mc.bag(table, y, 4, learner=learner, **options)
    for model in mc.fit(table, y, C, 4, learner=learner, **options), mc.refit(bag, C):
        assert model.predict(table).tolist() == expected.tolist()
    assert not hasattr(learner, "tree")


def test_a_table_read_from_a_file_reaches_it_with_its_names():
    X, y = mc.read_table(DATASETS / "iris.csv")
    options = {"features_per_model": 2, "q": True}
    ours, boxed = (mc.bag(X, y, 3, learner=f, **options) for f in ("tree", mc.fit_tree))
    np.testing.assert_allclose(mc.predict_proba(boxed, X), ours.probabilities)


@pytest.mark.parametrize("features_per_model", [None, 2])
def test_columns_reach_it_in_their_training_order(features_per_model):
    X, y, _ = numbered()
    frame = KINDS["pandas"](X)
    bag = mc.bag(frame, y, 3, learner=tree(), features_per_model=features_per_model)
    shuffled = frame[NAMES[::-1]].assign(spare="text")
    assert (mc.predict_proba(bag, shuffled) == mc.predict_proba(bag, frame)).all()
    assert mc.predict_proba(bag, frame[:0]).shape == (0, 3)


def test_probabilities_are_placed_by_the_models_own_classes():
    X, y, _ = numbered()

    def backwards(X, y):
        model = Neighbours(X, y)
        model.classes_ = model.classes_[::-1]
        return model

    def nameless(X, y):
        model = Neighbours(X, y)
        return SimpleNamespace(predict=model.predict, predict_proba=model.predict_proba)

    # Resamples this small often lose a class, or all but one.
    expected, *others = (mc.bag(X, y, 20, 3, learner=f) for f in (Neighbours, backwards, nameless))
    for bag in others:
        np.testing.assert_allclose(bag.probabilities, expected.probabilities)


def test_a_relabelling_with_one_class_never_reaches_the_learner():
    X, y, _ = numbered()
    with pytest.warns(UserWarning, match="only one answer, 2"):
        model = mc.fit(X, y, {2: 1e9}, 3, learner=Neighbours)
    assert set(model.predict(X)) == {2}
    assert str(model).endswith("Always 2.")
    assert model.size == 0


def test_a_refitted_black_box_has_no_real_probabilities():
    X, y, C = numbered()
    model = mc.fit(X, y, C, 2, learner=tree())
    assert "DecisionTreeClassifier(" in str(model)
    with pytest.raises(ValueError, match=r"predict_proba\(bag"):
        mc.predict_proba(model, X)


def test_a_learner_that_takes_weights_gets_no_copies():
    X, y, C = numbered()
    weights, calls = np.linspace(0.5, 2, 40), []

    def learner(X, y, sample_weight=None, extra=None):
        calls.append((len(y), sample_weight, extra))
        return Neighbours(X, y)

    options = {"learner_options": {"extra": 7}, "sample_weight": weights, "n_jobs": 1}
    mc.fit(X, y, C, 2, 30, learner=learner, **options)
    for n_rows, counts, extra in calls[:2]:
        assert (len(counts), counts.sum(), extra) == (n_rows, 30, 7)
        assert n_rows < 30
    assert (calls[2][1] == weights).all()
    with pytest.raises(ValueError, match="sample_weight has fractions"):
        mc.fit(X, y, C, 2, learner=Neighbours, sample_weight=weights)


def test_a_black_box_that_scribbles_harms_nothing():
    X, y, C = numbered()

    def scribbler(X, y):
        model = Neighbours(X.copy(), y.copy())
        X[:], y[:] = 0, 0
        return model

    expected = mc.fit(X, y, C, 3, learner=Neighbours).predict(X)
    assert (mc.fit(X, y, C, 3, learner=scribbler).predict(X) == expected).all()
    assert (numbered()[0] == X).all()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_learners_own_error_comes_through(n_jobs):
    def broken(X, y):
        raise KeyError("its own")

    with pytest.raises(KeyError, match="its own"):
        mc.fit(*numbered(), learner=broken, n_jobs=n_jobs)


def giving(**fields):
    return lambda X, y: SimpleNamespace(**{"predict": None, **fields})


def rows_of(*values):
    return lambda X: np.tile(values, (len(X), 1))


@pytest.mark.parametrize(
    ("learner", "p", "error", "message"),
    [
        (DecisionTreeClassifier, True, TypeError, "with brackets"),
        (SimpleNamespace(fit=None, lock=Lock()), True, TypeError, "learner cannot be copied"),
        (3, True, TypeError, "learner must be the name"),
        (lambda X, y: None, True, TypeError, "gave None, which has no predict"),
        (giving(), True, TypeError, "pass p=False"),
        (giving(predict=lambda X: [0]), False, ValueError, "has 1 labels for"),
        (giving(predict=lambda X: [7] * len(X)), False, ValueError, "has 7, but the classes"),
        (giving(predict=lambda X: [0.5] * len(X)), False, ValueError, "a label must be"),
        (giving(predict=lambda X: None), False, TypeError, "one sequence of labels"),
        (giving(predict_proba=rows_of(0.5, 0.5)), True, ValueError, "has shape"),
        (giving(predict_proba=rows_of(np.nan, 0, 1)), True, ValueError, "NaN"),
        (giving(predict_proba=rows_of(-1, 1, 1)), True, ValueError, "not be negative"),
        (giving(predict_proba=rows_of(0.5, 0.1, 0.1)), True, ValueError, "sum to 1"),
        (giving(predict_proba=rows_of("a", "b", "c")), True, TypeError, "array of numbers"),
        (giving(predict_proba=rows_of(1, 0, 0), classes_=[0, 1, 9]), True, ValueError, "has 9"),
        (giving(predict_proba=rows_of(1, 0, 0), classes_=[0, 0, 1]), True, ValueError, "once"),
    ],
)
def test_nonsense_is_refused(learner, p, error, message):
    with pytest.raises(error, match=message):
        mc.fit(*numbered(), 2, p=p, learner=learner)
