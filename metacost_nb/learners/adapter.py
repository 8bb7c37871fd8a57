"""The one adapter for a user's own classifier: as a learner, a teacher or a method to compare."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Ints
from metacost_nb.common.checks import shown
from metacost_nb.learners.black_box import BlackBox, black_box
from metacost_nb.model.predictor import Learner
from metacost_nb.table.training import Sample, TrainingSet

# A black box gets real copies of rows; more values than this would exhaust memory.
MAX_COPIED_VALUES = 10**9


class BlackBoxLearner(Learner):
    """A function `(X, y) -> model`, or an object with `fit`, which is copied for each fit.

    It gets the user's own kind of table and their own labels. `options` are keywords for each
    fit, and `role` is what errors call it.
    """

    name = "a black box"
    role = "learner"
    reads_user_table = True

    def __init__(self, learner: Any, options: dict[str, Any], role: str = "learner") -> None:
        self.role, self._is_object = role, hasattr(learner, "fit")
        if self._is_object and isinstance(learner, type):
            raise TypeError(
                f"{role} must be an instance; write {learner.__name__}(), with brackets"
            )
        if not self._is_object and not callable(learner):
            named = "the name of a built-in learner, " if role == "learner" else ""
            raise TypeError(
                f"{role} must be {named}a function (X, y) -> model, or an object with fit, "
                f"not {shown(learner)}"
            )
        # Copied now, so that a later refit does not see the user's later changes.
        self._learner = self._copied(learner) if self._is_object else learner
        self._options = options

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """Those of the function, or of the object's `fit`; none if they cannot be read."""
        try:
            function = self._learner.fit if self._is_object else self._learner
            return inspect.signature(function).parameters
        except (TypeError, ValueError):
            return {}

    @property
    def takes_weights(self) -> bool:
        return "sample_weight" in self.parameters

    def prepare(self, training: TrainingSet, weight: float, weight_name: str) -> None:
        weights = training.sample.weights
        if not self.takes_weights:
            if (weights != np.round(weights)).any():
                raise ValueError(
                    f"sample_weight has fractions, but the {self.role} takes no sample_weight "
                    "argument; use whole numbers, which become copies of the rows"
                )
            check_copies(training, weights.sum(), "the sum of sample_weight")
        check_copies(training, weight, weight_name)

    def fit(self, training: TrainingSet, sample: Sample, random: np.random.Generator) -> BlackBox:
        seen, model = np.unique(sample.labels[sample.rows]), None
        if len(seen) > 1:
            rows, weights, options = sample.rows, sample.weights[sample.rows], {}
            if not sample.is_drawn and (weights != 1).any() and self.takes_weights:
                options["sample_weight"] = weights
            else:
                rows = np.repeat(rows, weights.astype(np.int64))
            arguments, keywords = self.extra_arguments(training, rows)
            X, y = training.table.take_rows(rows), training.classes[sample.labels[rows]]
            model = self._fitted((X, y, *arguments), keywords | options)
        return black_box(model, training.classes, self.role, seen)

    def extra_arguments(
        self, training: TrainingSet, rows: Ints
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments and keywords that follow `X` and `y`, which hold these rows."""
        return (), self._options

    def check_model(self, model: Any) -> None:
        if not hasattr(model, "predict"):
            raise TypeError(f"the {self.role} gave {shown(model)}, which has no predict method")

    def _copied(self, learner: Any) -> Any:
        try:
            return copy.deepcopy(learner)
        except TypeError as error:
            raise TypeError(
                f"the {self.role} cannot be copied ({error}); pass a function (X, y) -> model "
                "that makes a new one"
            ) from error

    def _fitted(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if self._is_object:
            fresh = copy.deepcopy(self._learner)
            returned = fresh.fit(*arguments, **keywords)
            model = returned if hasattr(returned, "predict") else fresh
        else:
            model = self._learner(*arguments, **keywords)
        self.check_model(model)
        return model


def check_copies(training: TrainingSet, n_rows: float, name: str) -> None:
    most = max(MAX_COPIED_VALUES // training.table.n_columns, training.table.n_rows)
    if n_rows > most:
        raise ValueError(
            f"{name} is {n_rows:,.0f}, but a black box can be given at most {most:,} rows"
        )
