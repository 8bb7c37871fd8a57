"""LightGBM's single tree."""

from __future__ import annotations

from typing import Any, NamedTuple

import lightgbm
import numpy as np

from bench.data import Dataset
from metacost_nb.common.arrays import Floats, Ints

_MAX_LEAVES = 131_072  # LightGBM's own limit


class OneRound(NamedTuple):
    booster: Any

    def predict(self, X: Floats) -> Ints:
        scores = self.booster.predict(X)
        return np.asarray(scores.argmax(axis=1) if scores.ndim == 2 else scores > 0.5, np.int64)


def lightgbm_tree(data: Dataset, n_leaves: int) -> OneRound:
    """One full step of boosting on one thread, binning included, with at most this many leaves.

    That is one tree for two classes. For more, LightGBM can only fit one for each class.
    """
    k = int(data.y.max()) + 1
    settings: dict[str, Any] = {
        "objective": "binary" if k == 2 else "multiclass",
        "num_class": 1 if k == 2 else k,
        "num_leaves": min(max(n_leaves, 2), _MAX_LEAVES),
        "min_data_in_leaf": 2,
        "learning_rate": 1.0,
        "num_threads": 1,
        "force_col_wise": True,  # or it would first time both layouts
        "verbose": -1,
    }
    categorical = np.flatnonzero(data.nominal).tolist()
    rows = lightgbm.Dataset(data.X, data.y, categorical_feature=categorical)
    return OneRound(lightgbm.train(settings, rows, num_boost_round=1))
