"""Our speed beside the peers': whole public calls, with a warm cache, in one run.

Times are CPU seconds on one thread, except in `threads`. Name the parts to run, or none for all.
`--quick` leaves out the peers and the largest tables, and can compare two checkouts.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import metacost_nb as mc
from bench import growth, memory, quick, startup
from bench.data import Dataset, load, shuttle, synthetic
from bench.peers.lightgbm_tree import lightgbm_tree
from bench.peers.programs import J48, AbsentError, c50_tree, weka_metacost, weka_seconds
from bench.peers.scikit import sklearn_metacost, sklearn_tree
from bench.timing import best_times
from metacost_nb.common.arrays import Floats, Ints

Row = tuple[str, ...]
Job = Callable[[], Any]
Peer = Callable[[], tuple[float, str]]  # its seconds, and a word on its result


def beside(work: str, ours: float, remark: str, peers: dict[str, Peer]) -> Iterator[Row]:
    for name, peer in peers.items():
        try:
            theirs, their_remark = peer()
        except AbsentError as error:
            yield work, name, f"{ours:.3g}", "", "skipped", str(error)
            continue
        remarks = f"{remark} against {their_remark}" if their_remark else remark
        figures = (f"{theirs:.3g}", f"{theirs / ours:.1f}x") if theirs < np.inf else ("stopped", "")
        yield work, name, f"{ours:.3g}", *figures, remarks


def in_turns(
    work: str, ours: Job, name: str, theirs: Job, repeats: int, describe: Callable[[Any], str]
) -> Iterator[Row]:
    """Beside a peer that runs in this process. The two take turns, so drift hits both alike."""
    try:
        (their_time, their_result), (our_time, result) = best_times([theirs, ours], repeats)
    except AbsentError as error:
        yield work, name, "", "", "skipped", str(error)
        return
    peer = {name: lambda: (their_time, describe(their_result))}
    yield from beside(work, our_time, describe(result), peer)


def timed(job: Job, repeats: int, describe: Callable[[Any], str]) -> tuple[float, str]:
    [(seconds, result)] = best_times([job], repeats)
    return seconds, describe(result)


def numeric(X: Floats, y: Ints) -> Dataset:
    return Dataset(X, y, np.zeros(X.shape[1], bool), [], [])


def one_tree(work: str, data: Dataset, test: Dataset, repeats: int, j48: bool) -> Iterator[Row]:
    def error(predictions: Ints) -> str:
        return f"error {(predictions != test.y).mean():.2%}"

    def tested(model: Any) -> str:
        return error(model.predict(test.X))

    def c50() -> tuple[float, str]:
        seconds, predictions = c50_tree(data, test.X, repeats)
        return seconds, error(predictions)

    work, fit = (
        f"one tree, {work}",
        partial(mc.fit_tree, data.X, data.y, categorical_features=data.nominal),
    )
    seconds, remark = timed(fit, max(2, repeats), tested)
    peers: dict[str, Peer] = {"C5.0": c50}
    if j48:
        peers["J48"] = lambda: (weka_seconds(data, J48, repeats, limit=60), "")
    yield from beside(work, seconds, remark, peers)
    scikit, lightgbm = (
        partial(sklearn_tree, data.X, data.y),
        partial(lightgbm_tree, data, fit().size),
    )
    yield from in_turns(work, fit, "scikit-learn", scikit, repeats, tested)
    yield from in_turns(work, fit, "LightGBM, as many leaves", lightgbm, max(2, repeats), tested)


def trees() -> Iterator[Row]:
    train, test = numeric(*synthetic(100_000)), numeric(*synthetic(100_000, seed=1))
    yield from one_tree("100,000 x 20", train, test, 1, j48=False)
    for seed, data in enumerate((train, test)):
        data.X[np.random.RandomState(seed).random_sample(data.X.shape) < 0.2] = np.nan
    yield from one_tree("100,000 x 20, 20% missing", train, test, 1, j48=True)
    splice = load("splice")
    yield from one_tree("splice (training error)", splice, splice, 30, j48=True)


def large_tree() -> Iterator[Row]:
    train, test = numeric(*synthetic(1_000_000)), numeric(*synthetic(100_000, seed=1))
    return one_tree("1,000,000 x 20", train, test, 1, j48=False)


def metacost(m: int, share: int, learners: list[str], weka: bool = False) -> Iterator[Row]:
    for noisy in (False, True):
        X, y, X_test, y_test, C = shuttle(noisy)
        n, repeats = len(y) // share, 15 if share > 1 else 2

        def cost(model: Any, X: Floats = X_test, y: Ints = y_test, C: Floats = C) -> str:
            return f"cost {C[model.predict(X), y].mean():.3g}"

        loop = partial(sklearn_metacost, X, y, C, m, n)
        for learner in learners:
            fit = partial(mc.fit, X, y, C, m, n, learner=learner, n_jobs=1)
            work = f"MetaCost({m}, {n:,}), {learner}, {'noisy' if noisy else 'clean'} shuttle"
            if weka:
                peer: dict[str, Peer] = {"Weka": partial(_weka, numeric(X, y), weka_metacost(C, m))}
                yield from beside(work, *timed(fit, repeats, cost), peer)
            else:
                yield from in_turns(work, fit, "scikit-learn loop", loop, repeats, cost)


def _weka(data: Dataset, learner: list[str]) -> tuple[float, str]:
    return weka_seconds(data, learner, repeats=1), ""


def fitted() -> Iterator[Row]:
    X, y, X_test, _, C = shuttle(noisy=False)
    for learner, fit in (("tree", mc.fit_tree), ("rules", mc.fit_rules)):
        bag = mc.bag(X, y, 10, len(y) // 10, learner=learner, n_jobs=1)
        (ours, _), (plain, model) = best_times([partial(mc.refit, bag, C), partial(fit, X, y)], 15)
        work = f"`refit`, {learner}, shuttle"
        yield work, "one plain fit", f"{ours:.3g}", f"{plain:.3g}", f"{plain / ours:.2f}x", ""
        seconds, _ = timed(partial(model.predict, X_test), 300, lambda _: "")
        peer: dict[str, Peer] = {"scikit-learn tree": partial(_sklearn_predict, X, y, X_test)}
        yield from beside(f"`predict`, {learner}, shuttle", seconds, "", peer)


def _sklearn_predict(X: Floats, y: Ints, X_test: Floats) -> tuple[float, str]:
    return timed(partial(sklearn_tree(X, y).predict, X_test), 300, lambda _: "")


def threads() -> Iterator[Row]:
    X, y, _, _, C = shuttle(noisy=True)
    tables: dict[str, Any] = {
        "noisy shuttle": (X, y, C),
        "10,000 x 20": (*synthetic(10_000), {0: 3}),
    }
    for name, fit in product(tables, (mc.fit, mc.fit_ensemble)):
        jobs = [partial(fit, *tables[name], n_jobs=n_jobs) for n_jobs in (2, 1)]
        (two, _), (one, _) = best_times(jobs, 2, time.perf_counter)
        work = f"`{fit.__name__}`, {name}, two threads"
        yield work, "one thread", f"{two:.3g}", f"{one:.3g}", f"{one / two:.2f}x", "wall time"


PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    "trees": trees,
    "large-tree": large_tree,
    "small-bags": partial(metacost, 10, 10, ["rules"]),
    "full-bags": partial(metacost, 50, 1, ["tree", "rules"]),
    "weka-bags": partial(metacost, 50, 1, ["tree"], weka=True),
    "fitted": fitted,
    "threads": threads,
}
TABLES: dict[str, Callable[[], None]] = {
    "growth": growth.main,
    "memory": memory.main,
    "startup": startup.main,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*PARTS, *TABLES]))
    parser.add_argument("--quick", action="store_true", help="our own times, in a few minutes")
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="a checkout, for --quick")
    args = parser.parse_args()
    if args.quick or args.against:
        if args.parts:
            parser.error("the quick form has no parts")
        return quick.main(args.against)
    parts = args.parts or [*PARTS, *TABLES]
    if unknown := set(parts) - {*PARTS, *TABLES}:
        parser.error(f"no such part: {', '.join(unknown)}")
    if set(parts) & set(PARTS):
        print("| Work | Beside | Ours, s | Theirs, s | Speed-up | Result |\n" + "|---" * 6 + "|")
    for part in filter(PARTS.__contains__, parts):
        for row in PARTS[part]():
            print("| " + " | ".join(row) + " |", flush=True)
    for part in filter(TABLES.__contains__, parts):
        print()
        TABLES[part]()


if __name__ == "__main__":
    main()
