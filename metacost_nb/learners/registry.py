"""The built-in learners: what `learner` and `learner_options` mean, and what none can learn."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from metacost_nb.c45.learners import RulesLearner, TreeLearner
from metacost_nb.c45.options import Options
from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import listed, one_of, shown, warn
from metacost_nb.learners.adapter import BlackBoxLearner
from metacost_nb.lvq.learner import LvqLearner
from metacost_nb.lvq.online import LvqOptions
from metacost_nb.model.predictor import Learner
from metacost_nb.table.training import TrainingSet

# Each name's learner, and the named tuple of its options. A new learner needs only a line here.
_BUILT_IN: dict[str, tuple[Callable[[Any], Learner], Any]] = {
    "rules": (RulesLearner, Options),
    "tree": (TreeLearner, Options),
    "lvq": (LvqLearner, LvqOptions),
}
LEARNER_NAMES = tuple(_BUILT_IN)
# The share of the classes' entropy that being missing must remove, to be worth a rule.
_LEAST_SHARE = 0.1


def as_learner(learner: Any, options: Any) -> Learner:
    if options is not None and not isinstance(options, Mapping):
        raise TypeError(f"learner_options must be a dict, not {shown(options)}")
    options = dict(options or {})
    if not isinstance(learner, str):
        return BlackBoxLearner(learner, options)
    make, known = _BUILT_IN[one_of(learner, "learner", LEARNER_NAMES)]
    if unknown := [name for name in options if name not in known._fields]:
        raise ValueError(
            f"learner_options has {listed(unknown)}, but {learner!r} takes {listed(known._fields)}"
        )
    return make(known(**options))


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
        return float((weights * (np.log(weights.sum() or 1.0) - np.log(weights))).sum())
