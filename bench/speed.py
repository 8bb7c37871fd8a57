"""Our speed beside scikit-learn's: whole public calls, on one thread, with a warm cache."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import metacost_nb as mc
from bench.data import shuttle, synthetic
from bench.timing import best_times, print_table
from metacost_nb.core.arrays import Floats, Ints


def sklearn_tree(X: Floats, y: Ints) -> Any:
    return DecisionTreeClassifier(criterion="entropy", random_state=0).fit(X, y)


def sklearn_metacost(X: Floats, y: Ints, C: Floats, m: int, n: int) -> Any:
    """The out-of-bag loop that a scikit-learn user would write."""
    random = np.random.default_rng(0)
    votes = np.zeros((len(y), len(C)))
    for _ in range(m):
        drawn = random.integers(len(y), size=n)
        tree = sklearn_tree(X[drawn], y[drawn])
        out = np.flatnonzero(np.bincount(drawn, minlength=len(y)) == 0)
        votes[np.ix_(out, tree.classes_)] += tree.predict_proba(X[out])
    return sklearn_tree(X, (votes @ C.T).argmin(axis=1))


def compare(work: str, jobs: list[Any], X_test: Floats, y_test: Ints, C: Floats) -> list[object]:
    (ours, model), (theirs, peer) = best_times(jobs)
    costs = [f"{C[fitted.predict(X_test), y_test].mean():.4g}" for fitted in (model, peer)]
    return [work, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}x", *costs, model.size]


def one_tree(n_rows: int) -> list[object]:
    X, y = synthetic(n_rows)
    jobs = [lambda: mc.fit_tree(X, y), lambda: sklearn_tree(X, y)]
    return compare(f"one tree, {n_rows:,} x 20", jobs, *synthetic(100_000, seed=1), 1 - np.eye(2))


def metacost(noisy: bool, m: int, share: int, learner: str) -> list[object]:
    X, y, X_test, y_test, C = shuttle(noisy)
    n = len(y) // share
    jobs = [
        lambda: mc.fit(X, y, C, m, n, learner=learner, n_jobs=1),
        lambda: sklearn_metacost(X, y, C, m, n),
    ]
    work = f"`fit(m={m}, n={n})`, {learner}, {'noisy' if noisy else 'clean'} shuttle"
    return compare(work, jobs, X_test, y_test, C)


def main() -> None:
    with threadpool_limits(1):
        rows = [one_tree(100_000), *(metacost(noisy, 10, 10, "rules") for noisy in (False, True))]
    header = ["work", "our CPU s", "their CPU s", "speed-up", "our cost", "their cost", "our size"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
