"""A user's own classifier as a learner. It sees their own kind of table, and their labels."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, replaced
from metacost_nb.common.checks import listed, number_array, shown
from metacost_nb.learners.distributions import as_distributions, in_order_of
from metacost_nb.model.model import Estimator, Model, predict_proba
from metacost_nb.model.predictor import Learner, Predictor
from metacost_nb.table.labels import named_labels, positions_in, read_labels
from metacost_nb.table.schema import Encoded, Schema
from metacost_nb.table.tables import Table, as_table, is_frame
from metacost_nb.table.training import Sample, TrainingSet

# A black box gets real copies of rows; more cells than this would exhaust memory.
MAX_COPIED_CELLS = 10**9


class BlackBox(Predictor):
    model: Any  # None if its rows had one class, which many classifiers refuse to fit
    classes: Array
    seen: Ints  # the classes of its own rows
    saw_real_labels: bool
    role: str = "learner"  # what errors call it

    @property
    def size(self) -> int:
        return self.model.size if isinstance(self.model, Model) else 0

    @property
    def has_probabilities(self) -> bool:
        return self.saw_real_labels and (self.model is None or has_probabilities(self.model))

    def answers(self) -> Ints:
        return self.seen

    def decide(self, data: Encoded, rows: Ints) -> Ints:
        if self.model is None or len(rows) == 0:
            return np.full(len(rows), self.seen[0])
        what = f"the result of the {self.role}'s predict"
        labels, codes = read_labels(self.model.predict(_rows_of(data, rows)), what)
        if len(codes) != len(rows):
            raise ValueError(f"{what} has {len(codes)} labels for {len(rows)} rows")
        return self._positions(labels, what)[codes]

    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        if not self.saw_real_labels:
            raise ValueError(
                "this black box was fitted on relabelled rows, so its probabilities are not the "
                "real classes'; use predict_proba(bag(X, y, learner=...), X_new) for those"
            )
        result = np.zeros((len(rows), len(self.classes)))
        if self.model is None or len(rows) == 0:
            result[:, self.seen[0]] = 1.0
            return result
        names: Any
        if isinstance(self.model, Estimator):
            given, names = predict_proba(self.model, _rows_of(data, rows)), self.model.classes
        elif hasattr(self.model, "predict_proba"):
            given = self.model.predict_proba(_rows_of(data, rows))
            names = getattr(self.model, "classes_", getattr(self.model, "classes", None))
        else:
            raise TypeError(
                "the learner's model has no predict_proba; pass p=False to use its votes"
            )

        what = f"the result of the {self.role}'s predict_proba"
        columns, owner = self.seen, f"the {self.role}'s classes_"
        if names is not None:
            columns = self._positions(named_labels(names, owner), owner)
        elif number_array(given, what).shape == result.shape:
            columns = np.arange(len(self.classes))
        given = number_array(in_order_of(self.classes[columns], given), what)
        if given.shape != (len(rows), len(columns)):
            raise ValueError(f"{what} has shape {given.shape}, not {(len(rows), len(columns))}")
        result[:, columns] = as_distributions(given, what)
        return result

    def recounted(self, training: TrainingSet, sample: Sample) -> BlackBox:
        return replaced(self, saw_real_labels=False)

    def describe(self, schema: Schema, classes: Sequence[Any]) -> list[str]:
        if self.model is None:
            return [f"Always {shown(classes[self.seen[0]])}."]
        return str(self.model).splitlines()

    def _positions(self, labels: Any, what: str) -> Ints:
        positions = positions_in(self.classes, labels)
        if (positions < 0).any():
            raise ValueError(
                f"{what} has {shown(labels[int(positions.argmin())])}, "
                f"but the classes are {listed(self.classes)}"
            )
        return positions


class BlackBoxLearner(Learner):
    name = "a black box"
    role = "learner"

    def __init__(self, learner: Any, options: dict[str, Any]) -> None:
        self._is_object = hasattr(learner, "fit")
        if self._is_object and isinstance(learner, type):
            raise TypeError(
                f"learner must be an instance; write {learner.__name__}(), with brackets"
            )
        if not self._is_object and not callable(learner):
            raise TypeError(
                "learner must be the name of a built-in learner, a function (X, y) -> model, "
                f"or an object with fit, not {shown(learner)}"
            )
        # Copied now, so that a later refit does not see the user's later changes.
        self._learner = self._copied(learner) if self._is_object else learner
        self._options = options

    def prepare(self, training: TrainingSet, weight: float, weight_name: str) -> None:
        weights = training.sample.weights
        if not self._takes_weights():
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
            rows, weights, options = sample.rows, sample.weights[sample.rows], self._options
            if not sample.is_drawn and (weights != 1).any() and self._takes_weights():
                options = {**options, "sample_weight": weights}
            else:
                rows = np.repeat(rows, weights.astype(np.int64))
            X, y = training.table.take_rows(rows), training.classes[sample.labels[rows]]
            model = self._fitted(X, y, options)
        return BlackBox(
            model=model, classes=training.classes, seen=seen, saw_real_labels=True, role=self.role
        )

    def check_model(self, model: Any) -> None:
        if not hasattr(model, "predict"):
            raise TypeError(f"the learner gave {shown(model)}, which has no predict method")

    def _copied(self, learner: Any) -> Any:
        try:
            return copy.deepcopy(learner)
        except TypeError as error:
            raise TypeError(
                f"the {self.role} cannot be copied ({error}); pass a function (X, y) -> model "
                "that makes a new one"
            ) from error

    def _fitted(self, X: Any, y: Array, options: dict[str, Any]) -> Any:
        if self._is_object:
            fresh = copy.deepcopy(self._learner)
            returned = fresh.fit(X, y, **options)
            model = returned if hasattr(returned, "predict") else fresh
        else:
            model = self._learner(X, y, **options)
        self.check_model(model)
        return model

    def _takes_weights(self) -> bool:
        try:
            signature = inspect.signature(self._learner.fit if self._is_object else self._learner)
        except (TypeError, ValueError):
            return False
        return "sample_weight" in signature.parameters


def has_probabilities(model: Any) -> bool:
    return isinstance(model, Estimator) or hasattr(model, "predict_proba")


def check_copies(training: TrainingSet, n_rows: float, name: str) -> None:
    most = max(MAX_COPIED_CELLS // training.table.n_columns, training.table.n_rows)
    if n_rows > most:
        raise ValueError(
            f"{name} is {n_rows:,.0f}, but a black box can be given at most {most:,} rows"
        )


def _rows_of(data: Encoded, rows: Ints) -> Any:
    """A copy, since a black box may write to its input."""
    taken = data.table.take_rows(rows)
    if data.positions == list(range(data.table.n_columns)):
        return taken
    return columns_of(as_table(taken), data.positions)


def columns_of(table: Table, positions: list[int]) -> Any:
    """These columns, as the same kind of table."""
    source = table.source
    if table.names is not None or is_frame(source):
        return table.take_columns(positions)
    if isinstance(source, np.ndarray):
        return source[:, positions]
    return [[row[j] for j in positions] for row in source]
