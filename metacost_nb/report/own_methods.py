"""A user's own method in a comparison. It gets their own kind of table, labels and costs."""

from __future__ import annotations

import copy
import inspect
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Ints
from metacost_nb.common.checks import listed, shown
from metacost_nb.costs.forms import Costs
from metacost_nb.learners.adapter import check_copies
from metacost_nb.report.folds import Fold
from metacost_nb.report.methods import Outcome
from metacost_nb.table.labels import positions_in, read_labels
from metacost_nb.table.tables import is_vector


class OwnMethod:
    """A function `(X, y, C)` or `(X, y)` that gives a model, or an object with such a `fit`."""

    def __init__(self, name: str, method: Any) -> None:
        self._name, self._method = f"method {shown(name)}", method
        self._is_object = hasattr(method, "fit")
        if self._is_object and isinstance(method, type):
            raise TypeError(f"{self._name} must be an instance; write {method.__name__}()")
        if not self._is_object and not callable(method):
            raise TypeError(
                f"{self._name} must be a function (X, y, C) -> model, or an object with fit, "
                f"not {shown(method)}"
            )
        parameters = _parameters(method.fit if self._is_object else method)
        self._takes_costs = _takes_costs(list(parameters.values()))
        # What the user has set, as with functools.partial, stays as they set it.
        self._keywords = {
            name: found.default is found.empty  # whether it is required
            for name, found in parameters.items()
            if name not in getattr(method, "keywords", ())
            and (found.default is None or found.default is found.empty)
        }

    def __call__(self, fold: Fold) -> Outcome:
        training = fold.study.training
        rows, options = self._rows(fold), self._options(fold)
        data = [training.table.take_rows(rows), training.classes[training.sample.labels[rows]]]
        if self._takes_costs:
            data.append(_own_costs(fold, rows))
        start = time.perf_counter()
        model = self._fitted(data, options)
        seconds = time.perf_counter() - start
        answers = self._answers(model.predict(training.table.take_rows(fold.test)), fold)
        return Outcome(answers, _size_of(model), seconds)

    def _rows(self, fold: Fold) -> Ints:
        if "sample_weight" in self._keywords:
            return fold.train
        if (fold.weights != fold.weights.round()).any():
            raise ValueError(
                f"sample_weight has fractions, but {self._name} takes no sample_weight argument; "
                "use whole numbers, which become copies of the rows"
            )
        check_copies(fold.study.training, fold.weights.sum(), "the sum of sample_weight")
        return np.repeat(fold.train, fold.weights.astype(np.int64))

    def _options(self, fold: Fold) -> dict[str, Any]:
        schema = fold.study.training.schema
        offered = {
            "sample_weight": fold.weights.copy(),
            "feature_names": list(schema.names) if schema.is_named else None,
            "categorical_features": list(fold.is_category),
        }
        if (fold.weights == 1).all() and not self._keywords.get("sample_weight"):
            del offered["sample_weight"]
        return {name: value for name, value in offered.items() if name in self._keywords}

    def _fitted(self, data: list[Any], options: dict[str, Any]) -> Any:
        if self._is_object:
            fresh = copy.deepcopy(self._method)
            returned = fresh.fit(*data, **options)
            model = returned if hasattr(returned, "predict") else fresh
        else:
            model = self._method(*data, **options)
        if not callable(getattr(model, "predict", None)):
            raise TypeError(f"{self._name} gave {shown(model)}, which has no predict method")
        return model

    def _answers(self, predicted: Any, fold: Fold) -> Ints:
        what, classes = f"the prediction of {self._name}", fold.study.training.classes
        labels, codes = read_labels(predicted, what)
        if len(codes) != len(fold.test):
            raise ValueError(f"{what} has {len(codes)} labels for {len(fold.test)} rows")
        positions = positions_in(classes, labels)
        if len(unknown := labels[positions < 0]):
            raise ValueError(f"{what} has {listed(unknown)}, but the classes are {listed(classes)}")
        return positions[codes]


def _size_of(model: Any) -> int | None:
    size = getattr(model, "size", None)
    return int(size) if isinstance(size, (int, np.integer)) and 0 <= int(size) <= 2**53 else None


def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def _takes_costs(parameters: list[inspect.Parameter]) -> bool:
    """An optional third argument is more often something else, such as weights."""
    placed = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(placed) < 3:
        return any(p.kind is p.VAR_POSITIONAL for p in parameters)
    if (third := placed[2]).name == "sample_weight":
        return False
    return third.default is third.empty or (third.default is None and third.name in ("C", "costs"))


def _own_costs(fold: Fold, rows: Ints) -> Any:
    """The form that the user gave, unless a class with no row here needs naming."""
    given, classes = fold.study.given_costs, fold.study.training.classes
    matrix = fold.costs_for(rows).matrix
    if len(np.unique(fold.y)) == len(classes):
        if isinstance(given, Mapping):
            return dict(given)
        if is_vector(given):
            return matrix.copy()
        if matrix.ndim == 2:
            return given
    return Costs(classes, matrix)
