"""The methods that `compare` knows by name. Each learns from a fold and predicts its test rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from metacost_nb.c45.learners import fit_rules, fit_tree
from metacost_nb.common.arrays import Floats, Ints, replaced
from metacost_nb.common.checks import muted
from metacost_nb.costs.scores import weighted_mean
from metacost_nb.distilling.fitting import distill
from metacost_nb.distilling.teacher.fitting import fit_teacher
from metacost_nb.ensemble.fitting import fit_ensemble
from metacost_nb.metacost.fitting import bag, refit
from metacost_nb.metacost.stratify import oversample, row_stakes, undersample
from metacost_nb.model.model import Estimator, Model
from metacost_nb.report.baseline import by_least_risk
from metacost_nb.report.folds import Fold, timed
from metacost_nb.table.labels import positions_in
from metacost_nb.table.training import Sample, read_weights

T = TypeVar("T")


class Outcome(NamedTuple):
    """`predicted` holds positions among the study's classes."""

    predicted: Ints
    seconds: float
    size: int | None = None
    n_conditions: int | None = None
    # For a user's classifier that is not given the costs: whether this is so, and what it would
    # predict by least risk, or why its probabilities cannot be used.
    is_cost_blind: bool = False
    by_least_risk: Ints | str | None = None


Method = Callable[[Fold], Outcome]


def class_weights(y: Any, C: Any, weights: Floats) -> Floats:
    """The weights times the cost of missing each row, with their sum unchanged."""
    _, _, stakes = row_stakes(y, C)
    with np.errstate(under="ignore"):
        return weights * stakes / weighted_mean(stakes, weights)


def constant(fold: Fold) -> Outcome:
    label, seconds = timed(fold.study.scored(fold.split.train).best_constant)
    return Outcome(np.full(len(fold.test), label), seconds, 0, 0)


def _rules(fold: Fold) -> Outcome:
    return _cost_blind(partial(fit_rules, random_state=fold.seed), fold, fold.weights)


def _weighted_tree(fold: Fold) -> Outcome:
    return _cost_blind(fit_tree, fold, class_weights(fold.y, fold.scaled_costs, fold.weights))


def _stratified(resample: Callable[..., Ints], fold: Fold) -> Outcome:
    copies = np.bincount(
        resample(fold.y, fold.scaled_costs, random_state=fold.seed), None, len(fold.y)
    )
    return _cost_blind(partial(fit_rules, random_state=fold.seed), fold, copies * fold.weights)


def _cost_blind(fit: Callable[..., Model], fold: Fold, weights: Floats) -> Outcome:
    training = fold.training
    sample = Sample(
        training.sample.labels, read_weights(weights, len(weights)), len(training.classes)
    )
    if sample.n_possible == 1:  # only one class costs anything to miss
        return constant(fold)
    return _fitted(
        partial(fit, replaced(training, sample=sample, ranks=training.ranks), None), fold
    )


def _shared(fit: Callable[..., T], fold: Fold) -> tuple[T, float]:
    """The fold's one bag or teacher, and the seconds that it took to fit."""
    options = {"class_shares": fold.study.shares_among(fold.train), **_running(fold)}
    return fold.shared(fit, partial(fit, fold.training, None, **options))


def _metacost(fold: Fold) -> Outcome:
    models, seconds = _shared(bag, fold)
    return _fitted(partial(refit, models, fold.study.costs(fold.train)), fold, seconds)


def _bag(fold: Fold) -> Outcome:
    models, seconds = _shared(bag, fold)
    members = [member.predictor for member in models._panel.members]
    size, n_conditions = sum(m.size for m in members), sum(m.n_conditions for m in members)
    return Outcome(_least_risk(models, fold), seconds, size, n_conditions)


def _ensemble(fold: Fold) -> Outcome:
    return _fitted(
        partial(fit_ensemble, fold.training, None, fold.scaled_costs, **_running(fold)), fold
    )


def _teacher(fold: Fold) -> Outcome:
    teacher, seconds = _shared(fit_teacher, fold)
    return Outcome(_least_risk(teacher, fold), seconds)


def distilled(options: Mapping[str, Any], fold: Fold) -> Outcome:
    (teacher, seconds), costs = _shared(fit_teacher, fold), fold.study.costs(fold.train)
    options = {"class_shares": fold.study.shares_among(fold.train), **_running(fold), **options}
    return _fitted(
        partial(distill, fold.training, None, costs, teacher=teacher, **options), fold, seconds
    )


def _running(fold: Fold) -> dict[str, Any]:
    return {"random_state": fold.seed, "n_jobs": 1}  # the folds already use the cores


def _least_risk(estimator: Estimator, fold: Fold) -> Ints:
    classes, costs = fold.study.training.classes, fold.study.costs(fold.test)
    with muted(UserWarning):  # that a fold's test rows differ from its training rows
        return by_least_risk(estimator, fold.X_test, classes, costs.matrix)


def _fitted(fit: Callable[[], Model], fold: Fold, shared_seconds: float = 0.0) -> Outcome:
    model, seconds = timed(fit)
    with muted(UserWarning):
        predicted = positions_in(fold.study.training.classes, model.predict(fold.X_test))
    return Outcome(predicted, shared_seconds + seconds, model.size, model.n_conditions)


BUILT_IN: dict[str, Method] = {
    "constant": constant,
    "rules": _rules,
    "weighted_tree": _weighted_tree,
    "undersample": partial(_stratified, undersample),
    "oversample": partial(_stratified, oversample),
    "metacost": _metacost,
    "bag": _bag,
    "ensemble": _ensemble,
    "distill": partial(distilled, {}),
    "teacher": _teacher,
}
# These share one sorted table, and the last two one bag.
C45_METHODS = ("rules", "weighted_tree", "undersample", "oversample", "metacost", "bag")
