"""The methods that `compare` knows by name. Each learns from a fold and predicts its test rows."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.learners import fit_rules, fit_tree
from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.costs.risk import least_risk
from metacost_nb.costs.scores import weighted_mean
from metacost_nb.distilling.fitting import distill
from metacost_nb.ensemble.fitting import fit_ensemble
from metacost_nb.metacost.fitting import refit
from metacost_nb.metacost.stratify import oversample, row_stakes, undersample
from metacost_nb.model.model import Model, predict_proba
from metacost_nb.report.evaluation import best_constant
from metacost_nb.report.folds import Fold


class Outcome(NamedTuple):
    predicted: Ints
    size: int | None
    seconds: float


Method = Callable[[Fold], Outcome]


def class_weights(y: Any, C: Any, weights: Floats) -> Floats:
    """The weights times the cost of missing each row, with their sum unchanged."""
    _, _, stakes = row_stakes(y, C)
    with np.errstate(under="ignore"):
        return weights * stakes / weighted_mean(stakes, weights)


def constant(fold: Fold) -> Outcome:
    start = time.perf_counter()
    label = best_constant(fold.costs.matrix, fold.y, fold.weights)
    return Outcome(np.full(len(fold.test), label), 0, time.perf_counter() - start)


def _rules(fold: Fold) -> Outcome:
    return _cost_blind(partial(fit_rules, random_state=fold.seed), fold, fold.weights)


def _weighted_tree(fold: Fold) -> Outcome:
    return _cost_blind(fit_tree, fold, class_weights(fold.y, fold.costs, fold.weights))


def _stratified(resample: Callable[..., Ints], fold: Fold) -> Outcome:
    copies = np.bincount(resample(fold.y, fold.costs, random_state=fold.seed), None, len(fold.y))
    return _cost_blind(partial(fit_rules, random_state=fold.seed), fold, copies * fold.weights)


def _cost_blind(fit: Callable[..., Model], fold: Fold, weights: Floats) -> Outcome:
    if np.ptp(fold.y[weights > 0]) == 0:  # only one class costs anything to miss
        return constant(fold)
    options = {"sample_weight": weights, "categorical_features": fold.is_category}
    return _timed(partial(fit, fold.X, fold.y, **options), fold)


def _metacost(fold: Fold) -> Outcome:
    bag, seconds = fold.timed_bag
    outcome = _timed(partial(refit, bag, fold.costs), fold)
    return outcome._replace(seconds=seconds + outcome.seconds)


def _bag(fold: Fold) -> Outcome:
    bag, seconds = fold.timed_bag
    probabilities = predict_proba(bag, fold.study.training.matrix[fold.test])
    predicted = least_risk(probabilities, fold.costs_for(fold.test).matrix, bag.classes)
    return Outcome(predicted, sum(member.predictor.size for member in bag._panel.members), seconds)


def _cost_sensitive(fit: Callable[..., Model], fold: Fold) -> Outcome:
    return _timed(partial(fit, fold.X, fold.y, fold.costs, **fold.options()), fold)


def _timed(fit: Callable[[], Model], fold: Fold) -> Outcome:
    start = time.perf_counter()
    model = fit()
    seconds = time.perf_counter() - start
    return Outcome(model.predict(fold.study.training.matrix[fold.test]), model.size, seconds)


BUILT_IN: dict[str, Method] = {
    "constant": constant,
    "rules": _rules,
    "weighted_tree": _weighted_tree,
    "undersample": partial(_stratified, undersample),
    "oversample": partial(_stratified, oversample),
    "metacost": _metacost,
    "bag": _bag,
    "ensemble": partial(_cost_sensitive, fit_ensemble),
    "distill": partial(_cost_sensitive, distill),
}
SHARING_A_BAG = ("metacost", "bag")
