"""The trials of Domingos (1999, section 3): random splits, each with its cost matrix.

The figures in reference/peer-costs.csv belong to exactly these draws. `RandomState` makes them,
since NumPy never changes its streams.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints

RUNS = 20
TWO_CLASS_MODELS = ("r2", "r5", "r10")
MULTICLASS_MODELS = ("fixed", "prior")
COST_MODELS = TWO_CLASS_MODELS + MULTICLASS_MODELS


class Trial(NamedTuple):
    train: Ints
    test: Ints
    C: Floats  # predicted x true, over all the classes of the file


def trials(y: Ints, cost_model: str, runs: int = RUNS) -> Iterator[Trial]:
    """`y` holds class positions. Every cost model meets the same splits."""
    for run in range(runs):
        train, test = split(len(y), run)
        yield Trial(train, test, costs(y, train, cost_model, run))


def cost_models_for(y: Ints) -> tuple[str, ...]:
    return TWO_CLASS_MODELS if y.max() == 1 else MULTICLASS_MODELS


def split(n_rows: int, run: int) -> tuple[Ints, Ints]:
    """Two thirds of the rows to train on and the rest to test on, not stratified."""
    trains = np.zeros(n_rows, bool)
    trains[np.random.RandomState([0, run]).permutation(n_rows)[: round(n_rows * 2 / 3)]] = True
    return np.flatnonzero(trains), np.flatnonzero(~trains)


def costs(y: Ints, train: Ints, cost_model: str, run: int) -> Floats:
    """`r5`: missing the rarer of two classes costs 5,000, and a false alarm 1,000.

    `fixed` and `prior` draw anew for each run: up to 1,000 for a right answer, and for a wrong
    one up to 10,000, or up to 2,000 P(predicted) / P(true) in the training rows.
    """
    if cost_model not in COST_MODELS:
        raise ValueError(f"cost_model must be one of {COST_MODELS}, not {cost_model!r}")
    sizes = np.bincount(y)
    is_wrong = ~np.eye(len(sizes), dtype=bool)
    if cost_model in TWO_CLASS_MODELS:
        if len(sizes) != 2:
            raise ValueError(f"{cost_model} is for two classes, but there are {len(sizes)}")
        is_rarer = np.arange(2) == sizes.argmin()
        return np.asarray(is_wrong * np.where(is_rarer, 1000.0 * int(cost_model[1:]), 1000.0))
    seen = np.bincount(y[train], minlength=len(sizes)).clip(min=0.5)  # half a row, if absent
    dearest = 10_000.0 if cost_model == "fixed" else np.divide.outer(2000.0 * seen, seen)
    random = np.random.RandomState([1 + MULTICLASS_MODELS.index(cost_model), run])
    return np.asarray(np.where(is_wrong, dearest, 1000.0) * random.random_sample(is_wrong.shape))
