"""A user's own method in a comparison. It gets their own kind of table, labels and costs."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Ints
from metacost_nb.common.checks import shown
from metacost_nb.costs.forms import Costs
from metacost_nb.costs.risk import least_risk
from metacost_nb.learners.adapter import BlackBoxLearner
from metacost_nb.model.model import Model
from metacost_nb.report.evaluation import n_conditions_of
from metacost_nb.report.folds import Fold, Study, timed
from metacost_nb.report.methods import Outcome
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.tables import is_vector
from metacost_nb.table.training import TrainingSet


class OwnMethod(BlackBoxLearner):
    """A user's classifier that also gets the costs and the column types, if it takes them."""

    def __init__(self, name: str, method: Any, study: Study) -> None:
        super().__init__(method, {}, f"{shown(name)} method")
        self._study, self._takes_costs = study, _takes_costs(list(self.parameters.values()))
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

    def __call__(self, fold: Fold) -> Outcome:
        training = self._study.training
        self.prepare(training, len(fold.train), "the number of rows")
        sample, data = training.sample.reweighted(fold.split.train), training.encoded()
        box, seconds = timed(partial(self.fit, training, sample, stream(fold.seed)))
        model = box.model
        outcome = Outcome(
            box.decide(data, fold.test), seconds, _size_of(model), n_conditions_of(model)
        )
        if self._takes_costs or (isinstance(model, Model) and model.costs is not None):
            return outcome
        outcome = outcome._replace(is_cost_blind=True)
        if not box.has_probabilities:
            return outcome
        try:
            probabilities = box.probabilities(data, fold.test)
        except ValueError as error:  # its own predictions can still be scored
            return outcome._replace(by_least_risk=str(error))
        costs, truths = self._costs(fold.test).matrix, np.arange(len(training.classes))
        return outcome._replace(by_least_risk=least_risk(probabilities, costs, truths))

    def extra_arguments(
        self, training: TrainingSet, rows: Ints
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        offered: dict[str, Any] = {
            "feature_names": list(training.schema.names) if training.schema.is_named else None,
            "categorical_features": self._study.is_category,
            "class_shares": self._study.shares_among(rows),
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


def _takes_costs(parameters: list[inspect.Parameter]) -> bool:
    """An optional third argument is more often something else, such as weights."""
    placed = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(placed) < 3:
        return any(p.kind is p.VAR_POSITIONAL for p in parameters)
    if (third := placed[2]).name == "sample_weight":
        return False
    return third.default is third.empty or (third.default is None and third.name in ("C", "costs"))
