"""A few minutes of timings that show whether a change made anything slower.

`python -m bench.speed --quick` times this checkout, and `--against FOLDER` another beside it. Each
runs this file in a process of its own, so it may use only what every release has.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import metacost_nb as mc
from bench.data import load, shuttle, synthetic
from bench.timing import best_times, print_table

_HERE = Path(__file__).resolve()
_SECONDS_A_JOB = 1.0  # in each round, after a first run that compiles or loads
_ROUNDS = 2  # the checkouts take turns, so that drift hits both alike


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
        for m, n, learner in (
            (10, len(y) // 10, "rules"),
            (50, len(y), "rules"),
            (50, len(y), "tree"),
        ):
            work = f"MetaCost({m}, {n:,}), {learner}, {name} shuttle"
            yield work, partial(mc.fit, X, y, C, m, n, learner=learner, n_jobs=1)
    for learner, model in (("tree", mc.fit_tree(X, y)), ("rules", mc.fit_rules(X, y))):
        bag = mc.bag(X, y, 10, len(y) // 10, learner=learner, n_jobs=1)
        yield f"`refit`, {learner}, shuttle", partial(mc.refit, bag, C)
        yield f"`predict`, {learner}, shuttle", partial(model.predict, X_test)


def least_seconds(job: Callable[[], Any]) -> float:
    job()
    [(first, _)] = best_times([job], 1)
    [(later, _)] = best_times([job], min(300, int(_SECONDS_A_JOB / max(first, 1e-6))))
    return min(first, later)


def times_in(checkout: Path) -> dict[str, float]:
    """The package and the data are that checkout's."""
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    output = subprocess.check_output([sys.executable, _HERE], cwd=checkout, env=environment)
    return dict(json.loads(output))


def main(against: Path | None = None) -> None:
    checkouts = [_HERE.parent.parent, *([against.resolve()] if against else [])]
    rounds = [[times_in(checkout) for checkout in checkouts] for _ in range(_ROUNDS)]
    rows = []
    for work in rounds[0][0]:
        ours, *theirs = np.min([[times[work] for times in each] for each in rounds], axis=0)
        beside = [f"{theirs[0]:.3g}", f"{theirs[0] / ours:.2f}x"] if theirs else []
        rows.append([work, f"{ours:.3g}", *beside])
    print_table(["Work", "CPU s", *([f"In {against}", "Speed-up"] if against else [])], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    print(json.dumps({work: least_seconds(job) for work, job in jobs()}))
