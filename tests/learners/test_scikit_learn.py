"""Classifiers that follow scikit-learn's conventions, as learners, teachers and methods."""

import pickle
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import metacost_nb as mc
from bench.data import DATASETS
from tests.metacost.spies import Neighbours, numbered


class Recorder(ClassifierMixin, BaseEstimator):
    fits: ClassVar = []

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y, sample_weight=None):
        self.fits.append({"X": X, "weights": sample_weight, "seed": self.random_state})
        self.model_, self.classes_ = Neighbours(np.asarray(X), y), np.unique(y)
        self.kind_ = type(X)
        return self

    def predict_proba(self, X):
        assert type(X) is self.kind_
        return self.model_.predict_proba(np.asarray(X))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Plain:
    """It has a seed, but no get_params."""

    random_state = None

    def fit(self, X, y):
        return Recorder(self.random_state).fit(X, y)


def function(X, y, random_state=None):
    return Recorder(random_state).fit(X, y)


def fits_of(learner, **options):
    Recorder.fits.clear()
    mc.bag(*numbered()[:2], 3, learner=learner, **{"n_jobs": 1, **options})
    return list(Recorder.fits)


@pytest.mark.filterwarnings("ignore:Warm-start fitting")
def test_a_fitted_warm_start_classifier_carries_no_test_rows_into_folds():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 3)), random.integers(2, size=200)
    forest = RandomForestClassifier(5, warm_start=True, random_state=0).fit(X, y)
    comparison = mc.compare(X, y, {}, methods={"forest": forest}, folds=2)
    assert comparison.mean["forest"] > 0.4


def test_a_fitted_object_that_cannot_be_made_afresh_is_warned_of():
    fitted = Plain()
    fitted.classes_ = [0, 1]
    with pytest.warns(UserWarning, match="already fitted"):
        fits_of(fitted)


@pytest.mark.parametrize(
    "learner", [Recorder(), make_pipeline(StandardScaler(), Recorder()), Plain(), function]
)
def test_each_member_gets_its_own_seed_from_random_state(learner):
    first, again, other = (
        [it["seed"] for it in fits_of(learner, random_state=s)] for s in (0, 0, 1)
    )
    assert first == again
    assert len({*first, *other} - {None}) == 6
    assert getattr(learner, "random_state", None) is None


@pytest.mark.parametrize("learner", [Recorder(7), partial(function, random_state=7)])
def test_its_own_seed_stays(learner):
    assert [it["seed"] for it in fits_of(learner)] == [7] * 3


def test_a_teacher_is_seeded():
    X, y, C = numbered(100)
    first, again = (str(mc.distill(X, y, C, teacher=RandomForestClassifier(2))) for _ in range(2))
    assert first == again


@pytest.mark.parametrize(
    "learner",
    [
        Recorder(),
        make_pipeline(StandardScaler(), Recorder()),
        GridSearchCV(Recorder(), {"random_state": [1]}, cv=2),
    ],
)
def test_resamples_reach_it_as_weights_and_not_as_copies(learner):
    fits = fits_of(learner)
    assert all(len(np.unique(it["X"], axis=0)) == len(it["X"]) for it in fits)
    assert fits[-1]["weights"].sum() == 40


def test_it_gets_copies_if_a_model_inside_would_refuse_weights():
    voting = VotingClassifier([("a", Recorder()), ("b", KNeighborsClassifier(1))], voting="soft")
    assert [len(it["X"]) for it in fits_of(voting)] == [40] * 3
    with sklearn.config_context(enable_metadata_routing=True):
        assert [len(it["X"]) for it in fits_of(make_pipeline(Recorder()))] == [40] * 3


def test_set_config_reaches_worker_threads():
    with sklearn.config_context(transform_output="pandas"):
        fits = fits_of(make_pipeline(StandardScaler(), Recorder()), n_jobs=2)
    assert [type(it["X"]) for it in fits] == [pd.DataFrame] * 3


def test_lightgbm_reads_the_text_columns_of_a_file():
    X, y = mc.read_table(DATASETS / "german.csv")
    X, y, booster = X[:300], y[:300], LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)
    assert mc.distill(X, y, {"bad": 2}, teacher=booster).size > 0
    bag = pickle.loads(pickle.dumps(mc.bag(X, y, 2, learner=booster, features_per_model=10)))
    frame = pd.DataFrame(X.to_dict()).iloc[:, ::-1]
    assert (mc.predict_proba(bag, frame[:5]) == mc.predict_proba(bag, X)[:5]).all()


def test_a_table_of_numbers_reaches_it_as_it_is():
    X, y = mc.read_table(DATASETS / "iris.csv")
    model = mc.fit(X, y, {}, 2, learner=DecisionTreeClassifier())
    assert (model.predict(np.asarray(X)) == y).mean() > 0.9


@pytest.mark.parametrize("dtype", [object, "string"])
def test_lightgbm_reads_the_text_columns_of_a_pandas_frame_as_those_of_a_file(dtype):
    X, y = mc.read_table(DATASETS / "german.csv")
    X, y, booster = X[:300], y[:300], LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)
    texts = {name: dtype for name, kind in X.types.items() if kind == "categorical"}
    frame = pd.DataFrame(X.to_dict()).astype(texts)
    ours, theirs = (mc.bag(table, y, 2, learner=booster) for table in (X, frame))
    assert (mc.predict_proba(theirs, frame) == mc.predict_proba(ours, X)).all()


def test_a_classifier_that_fails_on_text_is_named_with_a_remedy():
    X, y = mc.read_table(DATASETS / "german.csv")
    with pytest.raises(ValueError, match=r"to float.*the teacher.*'checking_status'.*Pipeline"):
        mc.distill(X, y, {"bad": 2}, teacher=RandomForestClassifier(2))
    with pytest.raises(ValueError, match="max_depth") as caught:
        mc.fit(X, y, {"bad": 2}, 2, learner=DecisionTreeClassifier(max_depth=-1))
    assert type(caught.value).__name__ == "InvalidParameterError"


@pytest.mark.parametrize("grid", [None, {"last": [KNeighborsClassifier(3)]}])
def test_a_meta_estimator_that_cannot_pass_weights_on_gets_copies(grid):
    X = np.random.default_rng(0).normal(size=(120, 2))
    learner = TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=5)
    if grid is not None:
        learner = GridSearchCV(Pipeline([("last", LogisticRegression())]), grid, cv=2)
    bag = mc.bag(X, X[:, 0] > 0, 2, learner=learner, n_jobs=1)
    assert ((mc.predict_proba(bag, X)[:, 1] > 0.5) == (X[:, 0] > 0)).mean() > 0.9


class ColumnSpy(DecisionTreeClassifier):
    handed: ClassVar[set] = set()

    def fit(self, X, y):
        self.handed.add(tuple(X.columns))
        return super().fit(X[["v"]], y)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X):
        self.handed.add(tuple(X.columns))
        return super().predict_proba(X[["v"]])


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("dtype", ["int64", "Int64", object])
def test_a_classifier_is_not_handed_row_numbers(dtype):
    frame = pd.DataFrame({"id": pd.array(range(200), dtype), "note": [f"n{n}" for n in range(200)]})
    frame["v"] = np.random.default_rng(0).normal(size=200)
    y, spy = frame["v"] > 0, ColumnSpy(max_depth=1)
    ColumnSpy.handed.clear()

    def method(X, y, *, categorical_features):
        assert len(categorical_features) == 2
        return sklearn.clone(spy).fit(X, y)

    bag = mc.bag(frame, y, 3, learner=spy)
    assert ((mc.predict_proba(bag, frame.iloc[:, ::-1])[:, 1] > 0.5) == y).mean() > 0.9
    model = mc.fit(frame, y, {True: 2}, 3, learner=spy)
    assert model.predict(frame.drop(columns="id")).tolist() == model.predict(frame).tolist()
    mc.distill(frame, y, {True: 2}, teacher=spy, max_conditions=1)
    mc.compare(frame, y, {True: 2}, methods={"own": method}, folds=2, repeats=1)
    assert ColumnSpy.handed == {("note", "v")}
    with pytest.warns(UserWarning, match="only one answer"):
        mc.fit(frame[["id"]], y, {True: 2}, 3, learner=spy)
