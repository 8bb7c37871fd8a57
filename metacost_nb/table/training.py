"""The training set: checked and encoded once, then shared by every model fitted to it."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Frozen, Ints, replaced
from metacost_nb.common.checks import number_array, shown
from metacost_nb.table.cells import Cells
from metacost_nb.table.column_types import learn_schema
from metacost_nb.table.labels import positions_in, read_labels
from metacost_nb.table.ranks import MAX_ROWS, Ranks
from metacost_nb.table.schema import Encoded, Schema
from metacost_nb.table.tables import Table, as_table, is_vector

# Past this, float64 can no longer count rows one at a time.
_MAX_TOTAL_WEIGHT = 2.0**53
# A sample of 2 MB, or of this many rows, shows any strong effect.
_SPREAD_VALUES, _FEWEST_SPREAD = 2**18, 1000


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
    is_drawn: bool = False  # whether the weights count draws, and are not the user's

    def __init__(self, labels: Ints, weights: Floats, n_classes: int) -> None:
        rows = np.flatnonzero(weights != 0)
        n_possible = _count_classes(labels, rows)
        super().__init__(
            labels=labels, weights=weights, rows=rows, n_classes=n_classes, n_possible=n_possible
        )

    def reweighted(self, weights: Floats) -> Sample:
        return replaced(self, weights=weights, rows=np.flatnonzero(weights != 0), is_drawn=False)

    def relabelled(self, labels: Ints) -> Sample:
        return replaced(self, labels=labels, n_possible=_count_classes(labels, self.rows))

    def take(self, rows: Ints) -> Sample:
        """The labels and weights of these rows alone, numbered afresh."""
        return replaced(self, labels=self.labels[rows]).reweighted(self.weights[rows])

    def class_weights(self) -> Floats:
        rows = slice(None) if 2 * len(self.rows) > len(self.labels) else self.rows
        return np.bincount(self.labels[rows], self.weights[rows], self.n_classes).astype(np.float64)


def _count_classes(labels: Ints, rows: Ints) -> int:
    return int(np.count_nonzero(np.bincount(labels if len(rows) == len(labels) else labels[rows])))


class TrainingSet(Frozen):
    """`matrix` and `ranks` are made when first asked for, unless they were given.

    They do without `cached_property`, whose one lock would make threads take turns.
    """

    table: Table
    schema: Schema
    classes: Array
    sample: Sample
    groups: Ints | None = None  # the user's own, such as customers: a code from 0 for each row

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the user's own table, and neither our view of it nor its ranks."""
        kept = {name: value for name, value in vars(self).items() if name != "_ranks"}
        return kept | {"table": SimpleNamespace(source=self.table.source)}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        if isinstance(fields["table"], SimpleNamespace):
            fields = fields | {"table": as_table(fields["table"].source)}
        super().__setstate__(fields)

    @property
    def matrix(self) -> Floats:
        if "matrix" not in vars(self):
            vars(self)["matrix"] = self.schema.encode(self.table.source).matrix
        matrix: Floats = vars(self)["matrix"]
        return matrix

    @property
    def ranks(self) -> Ranks:
        if "_ranks" not in vars(self):
            vars(self)["_ranks"] = Ranks(self.matrix, self.schema)
        ranks: Ranks = vars(self)["_ranks"]
        return ranks

    @property
    def n_rows(self) -> int:
        return len(self.sample.labels)

    @property
    def is_on_disk(self) -> bool:
        return self.table.is_on_disk

    def encoded(self) -> Encoded:
        return Encoded(self.matrix, self.table, list(range(self.table.n_columns)))

    def take(self, rows: Ints, as_given: bool = False) -> TrainingSet:
        """A copy of these rows: as the user gave them if `as_given`, and otherwise only encoded."""
        part = {"schema": self.schema, "classes": self.classes, "sample": self.sample.take(rows)}
        part["groups"] = None if self.groups is None else self.groups[rows]
        if as_given:
            return TrainingSet(table=as_table(self.table.take_rows(rows)), **part)
        if "matrix" in vars(self):
            matrix = self.matrix.take(rows, axis=0)
        else:
            matrix = self.schema.encode(self.table.take_rows(rows)).matrix
        return TrainingSet(table=as_table(np.empty((len(rows), 0))), matrix=matrix, **part)

    def with_columns(self, columns: list[int], as_given: bool) -> TrainingSet:
        """Only these columns: as the user gave them if `as_given`, and otherwise only encoded."""
        part = {"classes": self.classes, "sample": self.sample, "groups": self.groups}
        part["schema"] = self.schema.take(columns)
        if as_given:
            return TrainingSet(table=as_table(self.table.take_columns(columns)), **part)
        return TrainingSet(table=self.table, matrix=self.matrix[:, columns], **part)

    def spread_rows(self) -> Ints:
        """Rows of positive weight from all over the table, few enough to inspect cheaply."""
        rows, most = self.sample.rows, max(_FEWEST_SPREAD, _SPREAD_VALUES // len(self.schema.names))
        if len(rows) <= most:
            return rows
        # Not evenly spaced, which could fall in step with a period in the rows.
        return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]

    def over(self, classes: Array) -> TrainingSet:
        """The same rows, with their labels placed among these classes, which include ours."""
        if len(classes) == len(self.classes) and classes.dtype == self.classes.dtype:
            return self
        labels = positions_in(classes, self.classes)[self.sample.labels]
        sample = replaced(self.sample, labels=labels, n_classes=len(classes))
        return replaced(self, classes=classes, sample=sample)

    def with_weights(self, weights: Floats) -> TrainingSet:
        return replaced(self, sample=self.sample.reweighted(weights))

    def with_class_factors(self, factors: Floats | None) -> TrainingSet:
        """The same rows, with each class's weights multiplied by its factor."""
        if factors is None:
            return self
        with np.errstate(under="ignore"):
            return self.with_weights(self.sample.weights * factors[self.sample.labels])

    def detached(self) -> TrainingSet:
        """A copy to keep, which later changes to the user's table cannot reach.

        A table on disk may not fit in memory, and stays where it is.
        """
        if self.is_on_disk:
            return self
        table = as_table(self.table.take_rows(np.arange(self.table.n_rows)))
        numbers = self.table.numbers()
        is_view = numbers is not None and np.may_share_memory(numbers, self.matrix)
        return replaced(self, table=table, matrix=table.numbers() if is_view else self.matrix)


def training_set(
    X: Any,
    y: Any,
    sample_weight: Any,
    feature_names: Any,
    categorical_features: Any,
    groups: Any = None,
    *,
    keeps_row_ids: bool = False,
) -> TrainingSet:
    """Check and encode the user's data. A `TrainingSet` as `X` is returned as it is."""
    if isinstance(X, TrainingSet):
        return X if groups is None else replaced(X, groups=read_groups(groups, X.n_rows))
    table = as_table(X)
    table.keeps_row_ids |= keeps_row_ids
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
    fields = {"classes": classes, "sample": sample, "groups": read_groups(groups, table.n_rows)}
    schema, matrix = learn_schema(table, sample.weights > 0, feature_names, categorical_features)
    training = TrainingSet(table=table, schema=schema, **fields)
    return training if matrix is None else replaced(training, matrix=matrix)


def check_column(values: Any, name: str, n_rows: int) -> None:
    if not is_vector(values) or len(getattr(values, "shape", "1")) != 1:
        raise TypeError(f"{name} must be a column with a value for each row, not {shown(values)}")
    if len(values) != n_rows:
        raise ValueError(f"{name} has {len(values)} values, but X has {n_rows} rows")


def read_groups(groups: Any, n_rows: int) -> Ints | None:
    """Each row's group as a number from 0, in order of first appearance."""
    if groups is None:
        return None
    check_column(groups, "groups", n_rows)
    codes = Cells(groups, "groups").levels().codes
    if (codes < 0).any():
        raise ValueError(f"groups has no value in row {np.argmax(codes < 0)}")
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    if len(firsts) < 2:
        raise ValueError("groups has one value in every row, so no rows could be held out")
    return np.argsort(np.argsort(firsts))[places]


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
        raise ValueError("sample_weight is 0 for every row; some weight must be above zero")
    if weights.max() > _MAX_TOTAL_WEIGHT or weights.sum() > _MAX_TOTAL_WEIGHT:
        raise ValueError("sample_weight counts rows, so it must sum to at most 2**53")
    return weights
