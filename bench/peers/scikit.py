"""scikit-learn's tree, and the MetaCost loop that its users would write."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from metacost_nb.common.arrays import Floats, Ints


def sklearn_tree(X: Floats, y: Ints) -> Any:
    return DecisionTreeClassifier(criterion="entropy", random_state=0).fit(X, y)


def sklearn_metacost(X: Floats, y: Ints, C: Floats, m: int, n: int) -> Any:
    random = np.random.default_rng(0)
    votes = np.zeros((len(y), len(C)))
    for _ in range(m):
        drawn = random.integers(len(y), size=n)
        tree = sklearn_tree(X[drawn], y[drawn])
        out = np.flatnonzero(np.bincount(drawn, minlength=len(y)) == 0)
        votes[np.ix_(out, tree.classes_)] += tree.predict_proba(X[out])
    return sklearn_tree(X, (votes @ C.T).argmin(axis=1))
