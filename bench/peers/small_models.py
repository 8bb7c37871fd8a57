"""imodels' FastRiskScore and FIGS, and optbinning's scorecard, within a budget of conditions.

Each function fits to `X` and `y`, and returns its probabilities for `X_test`, so that all decide by
least expected cost. A condition is a threshold, a named category or a test for a blank.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from imodels import FastRiskScoreClassifier, FIGSClassifier
from optbinning import BinningProcess, OptimalBinning, Scorecard
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from metacost_nb.common.arrays import Bools, Floats, Ints

# optbinning's default of 5% is larger than the rare class of several tables.
_SMALLEST_BIN = 0.01


class Problem(NamedTuple):
    X: Floats
    y: Ints
    nominal: Bools
    C: Floats
    X_test: Floats
    budget: int

    def numbers(self) -> tuple[Floats, Floats]:
        """Both tables, with a column for each category, and blanks as the median and a flag."""
        categories = OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False)
        steps = [
            ("categories", categories, self.nominal),
            ("numbers", SimpleImputer(strategy="median", add_indicator=True), ~self.nominal),
        ]
        encoder = ColumnTransformer(steps).fit(self.X)
        return encoder.transform(self.X), encoder.transform(self.X_test)

    def class_weights(self, by_cost: bool) -> Floats:
        """What a mistake on each class costs, which draws a fit towards the decision's boundary."""
        stakes = (self.C - self.C.min(axis=0)).sum(axis=0)
        return np.asarray(stakes / stakes[self.y].mean()) if by_cost else np.ones(len(self.C))


def _unweighted(scores: Floats, class_weights: Floats) -> Floats:
    odds = scores / class_weights
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def fast_risk_score(problem: Problem, n_thresholds: int) -> Floats:
    """It reads categories and blanks itself, and takes no weights."""
    kinds = dict.fromkeys(np.flatnonzero(problem.nominal).tolist(), "category")
    X, X_test = (pd.DataFrame(each).astype(kinds) for each in (problem.X, problem.X_test))
    model = FastRiskScoreClassifier(k=problem.budget, max_points=10, n_thresholds=n_thresholds)
    return np.asarray(model.fit(X, problem.y).predict_proba(X_test))


def figs(problem: Problem, by_cost: bool) -> Floats:
    (X, X_test), weights = problem.numbers(), problem.class_weights(by_cost)
    model = FIGSClassifier(max_rules=problem.budget)
    model.fit(X, problem.y, sample_weight=weights[problem.y])
    # Its trees add up to class shares. The default, a softmax of those, is far from calibrated.
    return _unweighted(model.predict_proba(X_test, use_clipped_prediction=True), weights)


def optbinning_scorecard(problem: Problem, by_cost: bool) -> Floats:
    """It has no budget of its own, so the columns and their bins are chosen stepwise."""
    X, X_test = (pd.DataFrame(each).add_prefix("x") for each in problem.numbers())
    y, weights = problem.y, problem.class_weights(by_cost)
    chosen = _stepwise(X, y, weights[y], problem.budget)
    settings = {name: _settings(n_splits) for name, n_splits in chosen.items()}
    process = BinningProcess(list(chosen), binning_fit_params=settings)
    card = Scorecard(process, LogisticRegression()).fit(X, y, sample_weight=weights[y])
    n_splits = sum(len(card.binning_process_.get_binned_variable(name).splits) for name in chosen)
    assert n_splits <= problem.budget
    return _unweighted(card.predict_proba(X_test), weights)


def _settings(n_splits: int) -> dict[str, Any]:
    return {"max_n_bins": n_splits + 1, "min_prebin_size": _SMALLEST_BIN}


def _stepwise(X: Any, y: Ints, weights: Floats, budget: int) -> dict[str, int]:
    """Each chosen column's number of splits. The next goes where the score statistic is best."""

    def evidence(name: str, n_splits: int) -> Any:
        binning = OptimalBinning(**_settings(n_splits))
        return binning.fit_transform(X[name], y, sample_weight=weights)

    chosen: Counter[str] = Counter()
    used: dict[str, Any] = {}
    finer = {name: evidence(name, 1) for name in X}
    for _ in range(budget):
        design = np.transpose([np.ones(len(y)), *used.values()])
        p = LogisticRegression().fit(design, y, weights).predict_proba(design)[:, 1]
        offered, spread = np.transpose([*finer.values()]), np.sqrt(weights * p * (1 - p))[:, None]
        new = offered - design @ np.linalg.lstsq(design * spread, offered * spread, rcond=None)[0]
        gains = ((weights * (y - p)) @ new) ** 2 / (((new * spread) ** 2).sum(axis=0) + 1e-6)
        name = list(finer)[gains.argmax()]
        chosen[name] += 1
        used[name], finer[name] = finer[name], evidence(name, chosen[name] + 1)
    return chosen


def methods(n_classes: int) -> dict[str, Callable[[Problem], Floats]]:
    """Those that handle so many classes, each named `peer/setting`."""
    found: dict[str, Callable[[Problem], Floats]] = {}
    for setting, by_cost in (("unweighted", False), ("weighted", True)):
        found[f"FIGS/{setting}"] = partial(figs, by_cost=by_cost)
        if n_classes == 2:
            found[f"optbinning/{setting}"] = partial(optbinning_scorecard, by_cost=by_cost)
    if n_classes == 2:
        for setting, n_thresholds in (("deciles", 9), ("percentiles", 99)):
            found[f"FastRiskScore/{setting}"] = partial(fast_risk_score, n_thresholds=n_thresholds)
    return found
