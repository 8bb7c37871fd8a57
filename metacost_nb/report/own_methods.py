"""A user's own method in a comparison. It gets their own kind of table, labels and costs."""

from __future__ import annotations

import inspect
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Ints
from metacost_nb.common.checks import shown
from metacost_nb.costs.forms import Costs
from metacost_nb.learners.adapter import BlackBoxLearner
from metacost_nb.report.folds import Fold, Study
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
        self.prepare(training, 0, "")
        weights = np.bincount(fold.train, fold.weights, training.n_rows)
        start = time.perf_counter()
        box = self.fit(training, training.sample.reweighted(weights), stream(fold.seed))
        seconds = time.perf_counter() - start
        return Outcome(box.decide(training.encoded(), fold.test), _size_of(box.model), seconds)

    def extra_arguments(
        self, training: TrainingSet, rows: Ints
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        offered: dict[str, Any] = {
            "feature_names": list(training.schema.names) if training.schema.is_named else None,
            "categorical_features": [known is not None for known in training.schema.categories],
        }
        if self._is_required.get("sample_weight"):  # the adapter replaces these unless all are 1
            offered["sample_weight"] = np.ones(len(rows))
        keywords = {name: value for name, value in offered.items() if name in self._is_required}
        return ((_own_costs(self._study, rows),) if self._takes_costs else ()), keywords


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


def _own_costs(study: Study, rows: Ints) -> Any:
    """The form that the user gave, unless a class with no row here needs naming."""
    given, classes = study.given_costs, study.training.classes
    matrix = study.matrix[rows] if study.matrix.ndim == 3 else study.matrix
    if len(np.unique(study.training.sample.labels[rows])) == len(classes):
        if isinstance(given, Mapping):
            return dict(given)
        if is_vector(given):
            return matrix.copy()
        if matrix.ndim == 2:
            return given
    return Costs(classes, matrix)
