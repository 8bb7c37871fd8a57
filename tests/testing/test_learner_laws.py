"""`check_learner` on planted faults, and on sound classifiers."""

from functools import partial
from typing import ClassVar

import numpy as np
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import metacost_nb as mc
from metacost_nb.testing import check_learner


class Sound:
    """The nearest class mean."""

    def fit(self, X, y, sample_weight=None):
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.classes_ = np.unique(y)
        self.means = np.array([np.average(X, 0, weights * (y == c)) for c in self.classes_])
        return self

    def closeness(self, X):
        return 1 / (1 + ((X[:, None] - self.means) ** 2).sum(axis=2))

    def predict_proba(self, X):
        return self.closeness(X) / self.closeness(X).sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.closeness(X).argmax(axis=1)]


class Reversed(Sound):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


class InOrderOfAppearance(Sound):
    def fit(self, X, y):
        self.order = np.argsort(np.unique(y, return_index=True)[1])
        return super().fit(X, y)

    def predict_proba(self, X):
        return super().predict_proba(X)[:, self.order]


class Unnormalised(Sound):
    def predict_proba(self, X):
        return self.closeness(X)


class Centring(Sound):
    def fit(self, X, y):
        super().fit(X, y)
        X -= X.mean(axis=0)


class ScalingWeights(Sound):
    def fit(self, X, y, sample_weight=None):
        if sample_weight is not None:
            sample_weight /= sample_weight.sum()
        return super().fit(X, y, sample_weight)


class ClippingWhenAsked(Sound):
    def predict(self, X):
        return super().predict(np.minimum(X, 5, out=X))


class Remembering(Sound):
    def fit(self, X, y):
        self.seen = [*getattr(self, "seen", []), (X, y)]
        return super().fit(*map(np.concatenate, zip(*self.seen, strict=True)))


class Sharing(Sound):
    shared: ClassVar = {}

    def fit(self, X, y):
        self.shared["means"] = super().fit(X, y).means

    def closeness(self, X):
        self.means = self.shared["means"]
        return super().closeness(X)


class Unseeded(Sound):
    random_state = 0

    def fit(self, X, y):
        return super().fit(X, y, np.random.default_rng().uniform(1, 2, len(y)))


class DroppingRare(Sound):
    def fit(self, X, y):
        is_common = (y[:, None] == y).sum(axis=1) > 1
        return super().fit(X[is_common], y[is_common])


class NeverTheThird(Sound):
    def closeness(self, X):
        return super().closeness(X) * (np.arange(len(self.classes_)) != 2)


class Unweighted(Sound):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y)


class Positions(Sound):
    def predict(self, X):
        return self.closeness(X).argmax(axis=1)


@pytest.mark.parametrize(
    ("learner", "law"),
    [
        (Reversed(), "columns are in the order"),
        (InOrderOfAppearance(), "columns are in the order"),
        (Unnormalised(), "sum to 1"),
        (Centring(), "in place.\nfit changed X"),
        (ScalingWeights(), "in place.\nfit changed sample_weight"),
        (ClippingWhenAsked(), "in place.\npredict changed X"),
        (Remembering(), "no state is kept"),
        (Sharing(), "no state is kept"),
        (RandomForestClassifier(2, warm_start=True), "no state is kept"),
        (Unseeded(), "one seed gives one result"),
        (DroppingRare(), "no class is lost"),
        (NeverTheThird(), "no class is lost"),
        (Unweighted(), "is not ignored"),
        (Positions(), "predicts one of the labels"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_planted_fault_is_caught_with_its_law_and_a_small_example(learner, law):
    with pytest.raises(AssertionError, match=law) as caught:
        check_learner(learner)
    assert 2 <= str(caught.value).splitlines()[-1].count(",") + 1 <= 8


@pytest.mark.parametrize(
    "learner",
    [
        Sound(),
        partial(mc.fit_tree),
        DecisionTreeClassifier(max_depth=1),
        DummyClassifier(strategy="most_frequent"),
        GaussianNB(),
        KNeighborsClassifier(),
        QuadraticDiscriminantAnalysis(),
        RadiusNeighborsClassifier(),
        RandomForestClassifier(2),
        RidgeClassifier(),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_sound_classifier_passes(learner):
    assert check_learner(learner, examples=4) is None
