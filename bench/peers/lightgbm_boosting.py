"""LightGBM as a careful user would run it: stopped early on a fifth of the rows, then refitted."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Ints

SETTINGS: dict[str, Any] = {
    "learning_rate": 0.05,
    "num_leaves": 15,
    "colsample_bytree": 0.6,
    "subsample": 0.8,
    "subsample_freq": 1,
    "reg_lambda": 1,
    "n_jobs": 1,
    "verbose": -1,
}
MOST_ROUNDS, PATIENCE = 600, 30


def fit_rounds(X: Floats, y: Ints, nominal: Bools, rounds: int, **more: Any) -> Any:
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=rounds, **SETTINGS)
    return model.fit(X, y, categorical_feature=np.flatnonzero(nominal).tolist(), **more)


def fit_stopped_early(X: Floats, y: Ints, nominal: Bools) -> Any:
    from lightgbm import early_stopping
    from sklearn.model_selection import train_test_split

    X_fit, X_stop, y_fit, y_stop = train_test_split(X, y, test_size=0.2, random_state=0, stratify=y)
    stopping = {
        "eval_set": [(X_stop, y_stop)],
        "callbacks": [early_stopping(PATIENCE, verbose=False)],
    }
    trial = fit_rounds(X_fit, y_fit, nominal, MOST_ROUNDS, **stopping)
    return fit_rounds(X, y, nominal, int(1.1 * trial.best_iteration_) + 1)
