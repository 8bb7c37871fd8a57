"""Whether a change made anything slower: the CPU time of warm fits, on one thread.

python -m bench.quick [--against CHECKOUT] [--rounds N]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.checkouts import ROOT, call_in
from bench.data import load, shuttle, synthetic
from bench.timing import best_times, print_table

_SECONDS_A_JOB = 0.7  # a quicker job is repeated for about this long


def jobs() -> Iterator[tuple[str, Callable[[], Any]]]:
    X, y = synthetic(100_000)
    yield "one tree, 100,000 x 20", partial(mc.fit_tree, X, y)
    holed = np.where(np.random.RandomState(0).random_sample(X.shape) < 0.2, np.nan, X)
    yield "one tree, 100,000 x 20, 20% missing", partial(mc.fit_tree, holed, y)
    yield "rules, 100,000 x 20", partial(mc.fit_rules, X, y)
    for fit in (mc.fit, mc.distill, mc.fit_ensemble):
        job: Any = partial(fit, X[:5000], y[:5000], {0: 3}, n_jobs=1)
        yield f"`{fit.__name__}`, 5,000 x 20", job
    splice, german = load("splice"), load("german")
    kinds: dict[str, Any] = {"categorical_features": splice.nominal}
    yield "one tree, splice", partial(mc.fit_tree, splice.X, splice.y, **kinds)
    kinds = {"categorical_features": german.nominal, "n_jobs": 1}
    yield "MetaCost(10, 100), german", partial(mc.fit, *german[:2], {0: 5}, 10, 100, **kinds)
    for name in ("noisy", "clean"):
        X, y, X_test, _, C = shuttle(name == "noisy")
        for m, n, learner in ((10, len(y) // 10, "rules"), (50, len(y), "tree")):
            work = f"MetaCost({m}, {n:,}), {learner}, {name} shuttle"
            yield work, partial(mc.fit, X, y, C, m, n, learner=learner, n_jobs=1)
    for learner, model in (("tree", mc.fit_tree(X, y)), ("rules", mc.fit_rules(X, y))):
        bag = mc.bag(X, y, 10, len(y) // 10, learner=learner, n_jobs=1)
        yield f"`refit`, {learner}, shuttle", partial(mc.refit, bag, C)
        yield f"`predict`, {learner}, shuttle", partial(model.predict, X_test)


def least_seconds(job: Callable[[], Any]) -> float:
    job()  # loads the compiled code
    [(first, _)] = best_times([job], 1)
    [(later, _)] = best_times([job], min(300, int(_SECONDS_A_JOB / max(first, 1e-6))))
    return min(first, later)


def seconds_by_job() -> dict[str, float]:
    mc.precompile()
    return {work: least_seconds(job) for work, job in jobs()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="to time beside this one")
    parser.add_argument("--rounds", type=int, default=2, help="the quickest of them is kept")
    options = parser.parse_args()
    checkouts = [ROOT, options.against] if options.against else [ROOT]
    # The checkouts take turns, so that a busy spell of the machine slows both alike.
    rounds = [
        [call_in(checkout, "bench.quick", "seconds_by_job") for checkout in checkouts]
        for _ in range(options.rounds)
    ]
    rows = []
    for work in rounds[0][0]:
        ours, *theirs = np.min([[times[work] for times in each] for each in rounds], axis=0)
        beside = [f"{theirs[0]:.3g}", f"{ours / theirs[0]:.2f}"] if theirs else []
        rows.append([work, f"{ours:.3g}", *beside])
    beside = ["the other's", "ours / the other's"] if options.against else []
    print_table(["work", "CPU s", *beside], rows)


if __name__ == "__main__":
    main()
