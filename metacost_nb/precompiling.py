"""Compiles every kernel ahead of its first use, by running each method on a small table."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

import metacost_nb as mc
from metacost_nb.runtime.cache_files import unsaved
from metacost_nb.runtime.jit import forced_tier, numba_import_error


def precompile() -> None:
    """Fill the cache of compiled code, so that no later process on such a machine compiles.

    Run it while building an image. It raises OSError if the code could not be saved.
    """
    if (error := numba_import_error()) is not None:
        raise ImportError(f"nothing can be compiled, since Numba cannot be imported ({error})")
    from metacost_nb.runtime.compiler import is_switched_off

    if is_switched_off():
        raise RuntimeError("nothing can be compiled while NUMBA_DISABLE_JIT is set")
    with forced_tier("compiled"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        _run_every_method()
    if unsaved:
        raise OSError(f"compiled code could not be saved: {next(iter(unsaved.values()))}")


def _run_every_method() -> None:
    X, y = _table()
    C = {0: 2.0, 1: 3.0}
    models = [
        mc.fit(X, y, C, 2, learner="rules", n_jobs=1),
        mc.fit_rules(X, y, max_depth=2),  # few rules are searched in another way
        mc.fit(X, y, C, 2, learner="tree", learner_options={"subsets": True}, n_jobs=1),
        mc.fit_lvq(X, y, C, prototypes=5, epochs=2),
        mc.fit_ensemble(X, y, C, members=3, combiner="pso", prototypes=5, epochs=2, n_jobs=1),
        mc.distill(X, y, C, form="rules", max_size=4, n_jobs=1),
        mc.distill(X, y, C, form="scorecard", max_conditions=4, n_jobs=1),
    ]
    for model in models:
        mc.predict(model, X)
        mc.predict_proba(model, X)
    for column in X["many"], X["few"]:  # trees compile only the code that a table's columns need
        for values in column, np.nan_to_num(column):
            mc.fit_tree(values[:, None], y)
    mc.ahp([[1, 2, 5], [1 / 2, 1, 2], [1 / 5, 1 / 2, 1]])


def _table() -> tuple[dict[str, Any], Any]:
    """Numbers, categories and missing values, with labels noisy enough to need many rules."""
    random = np.random.default_rng(0)
    numbers, codes = random.normal(size=(2, 400)), random.integers(5, size=400)
    y = np.digitize(numbers.sum(axis=0) + codes % 2 + random.normal(size=400), [0.0, 1.0])
    numbers[:, ::10] = np.nan
    texts = np.array(list("vwxyz"))[codes]
    return {"many": numbers[0], "few": numbers[1].round(), "text": texts}, y
