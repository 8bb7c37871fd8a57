"""A user's own classifier. The frozen pickles name this module and this class."""

import numpy as np


class NearestMean:
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means = np.array([np.asarray(X)[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict_proba(self, X):
        closeness = 1 / (1 + ((np.asarray(X)[:, None] - self.means) ** 2).sum(axis=2))
        return closeness / closeness.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def __str__(self):
        return "the nearest mean"
