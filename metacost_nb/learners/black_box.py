"""A user's own fitted model as a predictor, with what it returns checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, replaced
from metacost_nb.common.checks import listed, number_array, shown
from metacost_nb.learners.scikit_learn import as_pandas, configured
from metacost_nb.model.model import Estimator, Model, predict_proba
from metacost_nb.model.predictor import Predictor
from metacost_nb.table.labels import named_labels, order_by_name, positions_in, read_labels
from metacost_nb.table.schema import Encoded, Schema
from metacost_nb.table.tables import Table, as_table, is_default_axis, is_frame
from metacost_nb.table.training import Sample, TrainingSet

# Loose enough for probabilities that were rounded to four decimals, or computed in float32.
_SUM_TOLERANCE = 1e-3


class BlackBox(Predictor):
    model: Any  # None if its rows had one class, which many classifiers refuse to fit
    classes: Array
    seen: Ints  # the classes of its own rows
    saw_real_labels: bool
    role: str = "learner"  # what errors call it
    config: dict[str, Any] | None = None  # scikit-learn's, when it was fitted
    pandas_schema: Schema | None = None  # set if it was fitted to a pandas frame of our making
    columns: list[int] | None = None  # those that it was given, if not all

    @property
    def size(self) -> int:
        return self.model.size if isinstance(self.model, Model) else 0

    @property
    def has_probabilities(self) -> bool:
        return self.saw_real_labels and (self.model is None or has_probabilities(self.model))

    @property
    def n_conditions(self) -> int:
        return self.model.n_conditions if isinstance(self.model, Model) else 0

    def used_features(self) -> set[int] | None:
        return None if self.columns is None else set(self.columns)

    def possible_classes(self) -> Ints:
        return self.seen

    def decide(self, data: Encoded, rows: Ints) -> Ints:
        if self.model is None or len(rows) == 0:
            return np.full(len(rows), self.seen[0])
        what = f"the result of the {self.role}'s predict"
        with configured(self.config):
            labels, codes = read_labels(self.model.predict(self._rows_of(data, rows)), what)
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
            given, names = predict_proba(self.model, self._rows_of(data, rows)), self.model.classes
        elif hasattr(self.model, "predict_proba"):
            with configured(self.config):
                given = self.model.predict_proba(self._rows_of(data, rows))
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

    def readable(self, X: Any) -> Any:
        """The user's table in the form that the model takes."""
        schema = self.pandas_schema
        return X if schema is None else as_pandas(schema.encode(X).matrix, schema)

    def _rows_of(self, data: Encoded, rows: Ints) -> Any:
        """A copy, since a black box may write to its input."""
        taken = data.table.take_rows(rows)
        positions = [data.positions[j] for j in self.columns] if self.columns else data.positions
        if positions != list(range(data.table.n_columns)):
            taken = as_table(taken).take_columns(positions)
        return self.readable(taken)

    def _positions(self, labels: Any, what: str) -> Ints:
        positions = positions_in(self.classes, labels)
        if (positions < 0).any():
            raise ValueError(
                f"{what} has {shown(labels[int(positions.argmin())])}, "
                f"but the classes are {listed(self.classes)}"
            )
        return positions


def black_box(model: Any, classes: Array, role: str, seen: Ints | None = None) -> BlackBox:
    """A model that was fitted to real labels: to the classes `seen`, or else to all."""
    seen = np.arange(len(classes)) if seen is None else seen
    return BlackBox(model=model, classes=classes, seen=seen, saw_real_labels=True, role=role)


def unencoded(table: Table) -> Encoded:
    """Rows for a black box alone, which never reads the matrix."""
    return Encoded(np.empty((table.n_rows, 0)), table, list(range(table.n_columns)))


def has_probabilities(model: Any) -> bool:
    return isinstance(model, Estimator) or hasattr(model, "predict_proba")


def in_order_of(labels: Array, given: Any) -> Any:
    """A frame whose columns are named after the labels, in their order. Anything else as it is."""
    if not is_frame(given) or is_default_axis(names := list(given.columns)):
        return given
    order = order_by_name(labels.tolist(), names)
    return given if order is None else given.to_numpy()[:, order]


def as_distributions(given: Floats, what: str) -> Floats:
    """Rows that sum to 1 but for rounding, made exact."""
    with np.errstate(over="ignore", under="ignore"):
        totals = given.sum(axis=1, keepdims=True)
        is_bad = (given < 0).any(axis=1) | (np.abs(totals[:, 0] - 1) > _SUM_TOLERANCE)
        if is_bad.any():
            raise ValueError(
                f"{what} must not be negative, and each row must sum to 1, "
                f"but one is {shown(given[is_bad.argmax()].tolist())}"
            )
        return np.asarray(given / totals)
