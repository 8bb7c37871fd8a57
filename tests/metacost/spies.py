"""Black boxes that show what MetaCost does with them. Column 0 of their X numbers the rows."""

import os
import signal

import numpy as np


def numbered(n_rows=40, n_classes=3, n_columns=4, seed=0):
    """A table whose labels follow its column 1, with noise, and costs that are not symmetric."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns)).round(3)
    X[:, 0] = np.arange(n_rows)
    order = np.argsort(np.argsort(X[:, 1] + 0.5 * random.normal(size=n_rows)))
    C = random.uniform(1, 4, (n_classes, n_classes)) * (1 - np.eye(n_classes))
    return X, order * n_classes // n_rows, C


class Spy:
    """Keeps every model that it fits. Use it with one thread."""

    def __init__(self):
        self.models = []

    def __call__(self, X, y):
        self.models.append(Neighbours(X, y))
        return self.models[-1]


class Neighbours:
    """Votes by closeness in the last column, and notes the rows that it is asked about."""

    def __init__(self, X, y):
        self.X, self.y, self.classes_, self.asked = X, y, np.unique(y), set()
        self.rows = X[:, 0].astype(int)

    def predict_proba(self, X):
        self.asked.update(X[:, 0].astype(int).tolist())
        closeness = 1 / (0.1 + np.abs(X[:, -1:] - self.X[:, -1]))
        sums = np.stack([closeness[:, self.y == c].sum(axis=1) for c in self.classes_], axis=1)
        return sums / sums.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def killing_once(marker, caller, X, y):
    """A learner that kills the first worker process to run it."""
    assert os.getpid() != caller
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return Neighbours(X, y)
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


def vote(model, x, p, n_classes):
    result = np.zeros(n_classes)
    if p:
        result[model.classes_] = model.predict_proba(x[None])[0]
    else:
        result[model.predict(x[None])[0]] = 1
    return result


def table_1(models, X, p, q, n_classes):
    """The paper's second loop, a row at a time."""
    probabilities = []
    for row, x in enumerate(X):
        voters = [model for model in models if q or row not in model.rows] or models
        probabilities.append(np.mean([vote(model, x, p, n_classes) for model in voters], axis=0))
    return np.array(probabilities)


def fingerprint(model, X):
    return str(model), model.predict(X).tolist()


VARIANTS = [
    {},
    {"resampling": "stratified"},
    {"resampling": "partition", "n": None},
    {"resampling": "boosting"},
    {"features_per_model": 0.6},
    {"features_per_split": 1},
    {"final_rows": 7},
]
