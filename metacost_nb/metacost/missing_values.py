"""A warning for informative missingness, which no built-in learner of MetaCost can use."""

from __future__ import annotations

import math

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import listed, warn
from metacost_nb.table.training import TrainingSet

# The share of the classes' entropy that being missing must remove, to be worth a rule.
_LEAST_SHARE = 0.1


class InformativeMissingWarning(UserWarning):
    """Whether a value is missing predicts the class."""


def warn_if_missing_predicts(training: TrainingSet) -> None:
    """Judge each column by the mutual information of its missingness and the class."""
    part = training.take(training.spread_rows())
    sample, is_missing, names = part.sample, np.isnan(part.matrix), []
    by_class = sample.class_weights()
    entropy = _entropy(by_class)
    # A G-test, at a level of about 1 in 10,000 over all the columns.
    freedom = max(sample.n_possible - 1, 1)
    critical = freedom + 14 * math.sqrt(freedom) + 2 * math.log(is_missing.shape[1])
    for j in np.flatnonzero(is_missing.any(axis=0)).tolist():
        missing = np.bincount(sample.labels, sample.weights * is_missing[:, j], len(by_class))
        gain = entropy - _entropy(missing) - _entropy(by_class - missing)
        is_beyond_chance = 2 * gain > critical * min(1.0, sample.weights.mean())
        if gain > _LEAST_SHARE * entropy and is_beyond_chance:
            names.append(training.schema.names[j])
    if names:
        warn(
            f"the missing values of {listed(names, 4)} predict the class, but this learner cannot "
            "test whether a value is missing; use distill, or add a column that says so",
            InformativeMissingWarning,
        )


def _entropy(weights: Array) -> float:
    """In nats, times the total weight."""
    weights = weights[weights > 0]
    with np.errstate(under="ignore"):
        return float(weights @ (np.log(weights.sum() or 1.0) - np.log(weights)))
