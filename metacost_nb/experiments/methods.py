"""The methods that `compare` runs, ours and the user's. Each is fitted and scored on a fold."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from metacost_nb.c45.learners import fit_rules, fit_tree
from metacost_nb.common.arrays import Floats, Ints, replaced
from metacost_nb.common.checks import muted, shown
from metacost_nb.costs.forms import Costs
from metacost_nb.costs.risk import least_risk
from metacost_nb.costs.scores import weighted_mean
from metacost_nb.distilling.fitting import distill
from metacost_nb.distilling.teacher.fitting import fit_teacher
from metacost_nb.ensemble.fitting import fit_ensemble
from metacost_nb.experiments.folds import Fold, Study, timed
from metacost_nb.learners.adapter import BlackBoxLearner
from metacost_nb.learners.scikit_learn import takes_costs
from metacost_nb.metacost.fitting import bag, refit
from metacost_nb.metacost.stratify import oversample, row_stakes, undersample
from metacost_nb.model.model import Estimator, Model
from metacost_nb.report.decisions import by_least_risk, n_conditions_of
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.labels import positions_in
from metacost_nb.table.tables import is_vector
from metacost_nb.table.training import Sample, TrainingSet, read_weights

T = TypeVar("T")


class Score(NamedTuple):
    """One method on one fold."""

    cost: float
    seconds: float
    size: int | None = None
    n_conditions: int | None = None
    # For a user's classifier that is not given the costs: whether this is so, and what it would
    # cost if it predicted by least risk, or why its probabilities cannot be used.
    is_cost_blind: bool = False
    by_least_risk: float | str | None = None


Method = Callable[[Fold], Score]


def class_weights(y: Any, C: Any, weights: Floats) -> Floats:
    """The weights times the cost of missing each row, with their sum unchanged."""
    _, _, stakes = row_stakes(y, C)
    with np.errstate(under="ignore"):
        return weights * stakes / weighted_mean(stakes, weights)


def constant(fold: Fold) -> Score:
    study = fold.study
    train = study.scored(fold.split.train)
    shares, seconds = timed(partial(train.constant_shares, study.max_share))
    return Score(sum(share * fold.cost(at) for at, share in shares.items()), seconds, 0, 0)


def _rules(fold: Fold) -> Score:
    return _cost_blind(partial(fit_rules, random_state=fold.seed), fold, fold.weights)


def _weighted_tree(fold: Fold) -> Score:
    return _cost_blind(fit_tree, fold, class_weights(fold.y, fold.scaled_costs, fold.weights))


def _stratified(resample: Callable[..., Ints], fold: Fold) -> Score:
    copies = np.bincount(
        resample(fold.y, fold.scaled_costs, random_state=fold.seed), None, len(fold.y)
    )
    return _cost_blind(partial(fit_rules, random_state=fold.seed), fold, copies * fold.weights)


def _cost_blind(fit: Callable[..., Model], fold: Fold, weights: Floats) -> Score:
    training = fold.training
    sample = Sample(
        training.sample.labels, read_weights(weights, len(weights)), len(training.classes)
    )
    if sample.n_possible == 1:  # only one class costs anything to miss
        return constant(fold)
    return _fitted(
        partial(fit, replaced(training, sample=sample, ranks=training.ranks), None), fold
    )


def _shared(fit: Callable[..., T], fold: Fold, **options: Any) -> tuple[T, float]:
    """The fold's one bag or teacher, and the seconds that it took to fit."""
    usual = {"class_shares": fold.study.shares_among(fold.train), **_running(fold)}
    return fold.shared((fit, *options), partial(fit, fold.training, None, **usual, **options))


def _metacost(fold: Fold) -> Score:
    models, seconds = _shared(bag, fold)
    return _fitted(partial(refit, models, fold.study.costs(fold.train)), fold, seconds)


def _bag(fold: Fold) -> Score:
    models, seconds = _shared(bag, fold)
    return Score(_least_risk(models, fold), seconds, models.size, models.n_conditions)


def _ensemble(fold: Fold) -> Score:
    return _fitted(
        partial(fit_ensemble, fold.training, None, fold.scaled_costs, **_running(fold)), fold
    )


def _teacher(fold: Fold) -> Score:
    teacher, seconds = _shared(fit_teacher, fold)
    return Score(_least_risk(teacher, fold), seconds)


def distilled(options: Mapping[str, Any], fold: Fold) -> Score:
    excluded = {"exclude": options["exclude"]} if options.get("exclude") is not None else {}
    (teacher, seconds), costs = _shared(fit_teacher, fold, **excluded), fold.study.costs(fold.train)
    options = {"class_shares": fold.study.shares_among(fold.train), **_running(fold), **options}
    return _fitted(
        partial(distill, fold.training, None, costs, teacher=teacher, **options), fold, seconds
    )


def _running(fold: Fold) -> dict[str, Any]:
    return {"random_state": fold.seed, "n_jobs": 1}  # the folds already use the cores


def _least_risk(estimator: Estimator, fold: Fold) -> float:
    classes, costs = fold.study.training.classes, fold.study.costs(fold.test)
    with muted(UserWarning):  # that a fold's test rows differ from its training rows
        return fold.cost(by_least_risk(estimator, fold.X_test, classes, costs.matrix))


def _fitted(fit: Callable[[], Model], fold: Fold, shared_seconds: float = 0.0) -> Score:
    model, seconds = timed(fit)
    with muted(UserWarning):
        predicted = positions_in(fold.study.training.classes, model.predict(fold.X_test))
    return Score(fold.cost(predicted), shared_seconds + seconds, model.size, model.n_conditions)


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


class OwnMethod(BlackBoxLearner):
    """A user's classifier. It gets their kind of table, and whatever else it has arguments for."""

    def __init__(self, name: str, method: Any, study: Study) -> None:
        super().__init__(method, {}, f"{shown(name)} method")
        self._study, self._takes_costs = study, takes_costs(self.parameters)
        # What the user has set, as with functools.partial, stays as they set it.
        self._is_required = {
            name: found.default is found.empty
            for name, found in self.parameters.items()
            if name not in getattr(method, "keywords", ())
            and (found.default is None or found.default is found.empty)
        }

    @property
    def takes_weights(self) -> bool:
        return "sample_weight" in self._is_required

    def __call__(self, fold: Fold) -> Score:
        training = self._study.training
        self.prepare(training, len(fold.train), "the number of rows")
        sample, data = training.sample.reweighted(fold.split.train), training.encoded()
        box, seconds = timed(partial(self.fit, training, sample, stream(fold.seed)))
        model = box.model
        score = Score(
            fold.cost(box.decide(data, fold.test)), seconds, _size_of(model), n_conditions_of(model)
        )
        if self._takes_costs or (isinstance(model, Model) and model.costs is not None):
            return score
        score = score._replace(is_cost_blind=True)
        if not box.has_probabilities:
            return score
        try:
            probabilities = box.probabilities(data, fold.test)
        except ValueError as error:  # its own predictions can still be scored
            return score._replace(by_least_risk=str(error))
        costs, truths = self._costs(fold.test).matrix, np.arange(len(training.classes))
        return score._replace(by_least_risk=fold.cost(least_risk(probabilities, costs, truths)))

    def extra_arguments(
        self, training: TrainingSet, rows: Ints
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        offered: dict[str, Any] = {
            "feature_names": list(training.schema.names) if training.schema.is_named else None,
            "categorical_features": [bool(known) for known in training.schema.categories],
            "class_shares": self._study.shares_among(rows),
            "groups": self._study.groups_of(rows),
        }
        if self._is_required.get("sample_weight"):  # the adapter replaces these unless all are 1
            offered["sample_weight"] = np.ones(len(rows))
        keywords = {name: value for name, value in offered.items() if name in self._is_required}
        return ((self._own_costs(rows),) if self._takes_costs else ()), keywords

    def _costs(self, rows: Ints) -> Costs:
        return self._study.costs(rows, with_shares="class_shares" not in self.parameters)

    def _own_costs(self, rows: Ints) -> Any:
        """The form that the user gave, unless that would lack a class or the class shares."""
        study, costs = self._study, self._costs(rows)
        given, training = study.given_costs, study.training
        has_shares = study.class_shares is None or "class_shares" in self.parameters
        if has_shares and len(np.unique(training.sample.labels[rows])) == len(training.classes):
            if isinstance(given, Mapping):
                return dict(given)
            if is_vector(given):
                return costs.matrix.copy()
            if costs.matrix.ndim == 2:
                return given
        return costs


def _size_of(model: Any) -> int | None:
    size = getattr(model, "size", None)
    return int(size) if isinstance(size, (int, np.integer)) and 0 <= int(size) <= 2**53 else None
