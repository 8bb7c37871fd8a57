"""Our speed beside the peers': whole public calls, with a warm cache, in one run.

    python -m bench.speed [PART ...]

Times are CPU seconds on one thread, except in `threads`. With no part named, it runs all but
`large-tree` and `weka`, which take minutes each. It needs the `bench` extra, and skips C5.0 and
Weka if they are not installed.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from timeit import timeit
from typing import Any

import numpy as np
import pandas as pd

import metacost_nb as mc
from bench.data import Dataset, load, shuttle, synthetic
from bench.peers.lightgbm_tree import lightgbm_tree
from bench.peers.programs import AbsentError, c50_tree, weka_metacost, weka_seconds
from bench.peers.scikit import sklearn_metacost, sklearn_tree
from bench.timing import best_times, print_table
from metacost_nb.common.arrays import Floats, Ints

Row = list[str]
_BESIDE_PEERS = ["work", "peer", "ours, s", "theirs, s", "speed-up", "our result", "theirs"]
_COSTS = {0: 3}


def beside(work: str, peer: str, ours: tuple[float, str], theirs: tuple[float, str]) -> Row:
    """Each side is its seconds, and a word on its result."""
    seconds = [f"{ours[0]:.3g}", f"{theirs[0]:.3g}", f"{theirs[0] / ours[0]:.1f}"]
    return [work, peer, *seconds, ours[1], theirs[1]]


def numeric(X: Floats, y: Ints) -> Dataset:
    return Dataset(X, y, np.zeros(X.shape[1], bool), [], [])


def one_tree(work: str, train: Dataset, test: Dataset, repeats: int) -> Iterator[Row]:
    def error(predictions: Ints) -> str:
        return f"error {(predictions != test.y).mean():.1%}"

    fit = partial(mc.fit_tree, train.X, train.y, categorical_features=train.nominal)
    scikit = partial(sklearn_tree, train.X, train.y)
    lightgbm = partial(lightgbm_tree, train, fit().size)
    ours, *theirs = (
        (seconds, error(model.predict(test.X)))
        for seconds, model in best_times([fit, scikit, lightgbm], repeats)
    )
    yield beside(work, "scikit-learn", ours, theirs[0])
    yield beside(work, "LightGBM, as many leaves", ours, theirs[1])
    try:
        seconds, predictions = c50_tree(train, test.X, repeats)
    except AbsentError as absence:
        print(f"Skipped: {absence}\n")
    else:
        yield beside(work, "C5.0", ours, (seconds, error(predictions)))


def trees() -> None:
    train, test = numeric(*synthetic(100_000)), numeric(*synthetic(100_000, seed=1))
    rows = list(one_tree("one tree, 100,000 x 20", train, test, 1))
    for seed, data in enumerate((train, test)):
        data.X[np.random.RandomState(seed).random_sample(data.X.shape) < 0.2] = np.nan
    rows += one_tree("the same, 20% missing", train, test, 1)
    splice = load("splice")
    rows += one_tree("one tree, splice (training error)", splice, splice, 20)
    print_table(_BESIDE_PEERS, rows)


def large_tree() -> None:
    train, test = numeric(*synthetic(1_000_000)), numeric(*synthetic(100_000, seed=1))
    print_table(_BESIDE_PEERS, list(one_tree("one tree, 1,000,000 x 20", train, test, 1)))


def metacost() -> None:
    X, y, X_test, y_test, C = shuttle(noisy=True)
    rows = []
    for m, n, repeats in (10, len(y) // 10, 5), (50, len(y), 1):
        jobs = [partial(mc.fit, X, y, C, m, n, n_jobs=1), partial(sklearn_metacost, X, y, C, m, n)]
        ours, theirs = (
            (seconds, f"cost {C[model.predict(X_test), y_test].mean():.3g}")
            for seconds, model in best_times(jobs, repeats)
        )
        rows.append(beside(f"`fit(m={m}, n={n})`, noisy shuttle", "scikit-learn", ours, theirs))
    print_table(_BESIDE_PEERS, rows)


def weka() -> None:
    X, y, _, _, C = shuttle(noisy=False)
    [(ours, _)] = best_times([partial(mc.fit, X, y, C, learner="tree", n_jobs=1)])
    try:
        theirs = weka_seconds(numeric(X, y), weka_metacost(C, 50), repeats=1)
    except AbsentError as absence:
        print(f"Skipped: {absence}\n")
    else:
        row = beside("`fit(learner='tree')`, shuttle", "Weka", (ours, ""), (theirs, ""))
        print_table(_BESIDE_PEERS, [row])


def growth() -> None:
    sizes, rows = (500, 5_000, 50_000), []
    for fit in mc.distill, mc.fit, mc.fit_ensemble:
        jobs = [partial(fit, *synthetic(size), _COSTS, n_jobs=1) for size in sizes]
        jobs[0]()
        rows.append([f"`{fit.__name__}`", *(f"{s:.3g}" for s, _ in best_times(jobs, 1))])
    print_table(["CPU s for rows x 20", *(f"{size:,}" for size in sizes)], rows)


def threads() -> None:
    X, y = synthetic(10_000)
    rows = []
    for fit in mc.distill, mc.fit, mc.fit_ensemble:
        jobs = [partial(fit, X, y, _COSTS, n_jobs=n_jobs) for n_jobs in (1, 2)]
        (one, _), (two, _) = best_times(jobs, 2, time.perf_counter)
        rows.append([f"`{fit.__name__}`", f"{one:.3g}", f"{two:.3g}", f"{one / two:.2f}"])
    print_table(["wall s for 10,000 x 20", "one thread", "two threads", "speed-up"], rows)


def one_row() -> None:
    """Sixteen conditions on ten columns, and a row that meets no rule, which is the slowest."""
    X, y = synthetic(1000)
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(20)])
    rules = [f"if x{j} > -9 and x{j + 2} > 9 then 1" for j in range(8)]
    model = mc.parse_rules([*rules, "otherwise 0"], frame, y)
    predictions: dict[str, Callable[[], Any]] = {
        "list": partial(model.predict, X[:1].tolist()),
        "dict": partial(model.predict, frame[:1].to_dict("records")[0]),
        "array": partial(model.predict, X[:1]),
        "pandas frame": partial(model.predict, frame[:1].copy()),
        "scikit-learn's tree, array": partial(sklearn_tree(X, y).predict, X[:1]),
    }
    calls = 2000
    times = best_times([partial(timeit, predict, number=calls) for predict in predictions.values()])
    row = ["µs to predict", *(f"{1e6 * seconds / calls:.1f}" for seconds, _ in times)]
    print_table(["one row, as a", *predictions], [row])


PARTS = {
    "trees": trees,
    "metacost": metacost,
    "growth": growth,
    "threads": threads,
    "one-row": one_row,
}
SLOW_PARTS = {"large-tree": large_tree, "weka": weka}


def main() -> None:
    known = PARTS | SLOW_PARTS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(known))
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - set(known):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore", UserWarning)
    mc.precompile()
    for part in parts:
        known[part]()


if __name__ == "__main__":
    main()
