"""The training set: checked and encoded once, then shared by every model fitted to it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from metacost_nb.core.arrays import Array, Floats, Frozen, Ints, replaced
from metacost_nb.core.checks import number_array, shown
from metacost_nb.core.labels import positions_in, read_labels
from metacost_nb.core.ranks import MAX_ROWS, Ranks
from metacost_nb.core.schema import Encoded, Schema, learn_schema
from metacost_nb.core.tables import Table, as_table

# Past this, float64 can no longer count rows one at a time.
_MAX_TOTAL_WEIGHT = 2.0**53


class Sample(Frozen):
    """What one model learns from: a label and a weight for each training row.

    A resample differs from the training set only in its weights, and a relabelling only in its
    labels. Labels are positions in the training set's classes.
    """

    labels: Ints
    weights: Floats
    rows: Ints  # those of positive weight
    n_classes: int
    n_possible: int  # the classes in the labels that this was drawn from

    def __init__(self, labels: Ints, weights: Floats, n_classes: int) -> None:
        rows = np.flatnonzero(weights)
        n_possible = int(np.count_nonzero(np.bincount(labels[rows])))
        super().__init__(
            labels=labels, weights=weights, rows=rows, n_classes=n_classes, n_possible=n_possible
        )

    def reweighted(self, weights: Floats) -> Sample:
        return replaced(self, weights=weights, rows=np.flatnonzero(weights))

    def class_weights(self) -> Floats:
        return np.asarray(np.bincount(self.labels, self.weights, self.n_classes), np.float64)


class TrainingSet(Frozen):
    table: Table
    schema: Schema
    matrix: Floats
    classes: Array
    sample: Sample

    @cached_property
    def ranks(self) -> Ranks:
        return Ranks(self.matrix, self.schema)

    def encoded(self) -> Encoded:
        return Encoded(self.matrix, self.table, list(range(self.table.n_columns)))

    def over(self, classes: Array) -> TrainingSet:
        """The same rows, with their labels placed among these classes, which include ours."""
        labels = positions_in(classes, self.classes)[self.sample.labels]
        sample = replaced(self.sample, labels=labels, n_classes=len(classes))
        return replaced(self, classes=classes, sample=sample)

    def detached(self) -> TrainingSet:
        """A copy to keep, which later changes to the user's table cannot reach."""
        table = as_table(self.table.take_rows(np.arange(self.table.n_rows)))
        numbers = self.table.numbers()
        is_view = numbers is not None and np.may_share_memory(numbers, self.matrix)
        return replaced(self, table=table, matrix=table.numbers() if is_view else self.matrix)


def training_set(
    X: Any, y: Any, sample_weight: Any, feature_names: Any, categorical_features: Any
) -> TrainingSet:
    table = as_table(X)
    if table.n_rows == 0 or table.n_columns == 0:
        raise ValueError(f"X has no {'columns' if table.n_rows else 'rows'} to learn from")
    if table.n_rows > MAX_ROWS:
        raise ValueError(f"X has {table.n_rows:,} rows; the limit is {MAX_ROWS:,}")
    classes, labels = read_labels(y)
    if len(labels) != table.n_rows:
        raise ValueError(f"X has {table.n_rows} rows, but y has {len(labels)} labels")
    sample = Sample(labels, read_weights(sample_weight, len(labels)), len(classes))
    if sample.n_possible < 2:
        among = " among the rows of positive weight" if len(classes) > 1 else ""
        raise ValueError(
            f"y has only one class{among}, {shown(classes[labels[sample.rows[0]]])}; "
            "at least two are needed"
        )
    schema, matrix = learn_schema(table, sample.weights > 0, feature_names, categorical_features)
    return TrainingSet(table=table, schema=schema, matrix=matrix, classes=classes, sample=sample)


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = number_array(sample_weight, "sample_weight").copy()
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one number for each of {n_rows} rows, not shape {weights.shape}"
        )
    if (weights < 0).any():
        row = int(np.argmax(weights < 0))
        raise ValueError(f"sample_weight[{row}] is {weights[row]}; weights cannot be negative")
    if not weights.any():
        raise ValueError("sample_weight is 0 for every row")
    if weights.max() > _MAX_TOTAL_WEIGHT or weights.sum() > _MAX_TOTAL_WEIGHT:
        raise ValueError("sample_weight counts rows, so it must sum to at most 2**53")
    return weights
