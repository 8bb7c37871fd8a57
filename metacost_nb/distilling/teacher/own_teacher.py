"""A user's probability model as the teacher. It sees their own kind of table, and their labels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import shown
from metacost_nb.distilling.grid import MAX_BINS
from metacost_nb.distilling.synthetic import Pool
from metacost_nb.learners.adapter import BlackBoxLearner
from metacost_nb.learners.black_box import BlackBox, black_box, has_probabilities, unencoded
from metacost_nb.table.frame import Frame, new_frame
from metacost_nb.table.tables import Table, as_table, library_of
from metacost_nb.table.training import TrainingSet


class _TeacherLearner(BlackBoxLearner):
    def check_model(self, model: Any) -> None:
        _check_teacher(model)


def fitted_teacher(teacher: Any, training: TrainingSet, random: np.random.Generator) -> BlackBox:
    """Fit a copy of whatever can be fitted; take anything else with probabilities as it is."""
    if isinstance(teacher, type):
        raise TypeError(f"teacher must be an instance; write {teacher.__name__}(), with brackets")
    if hasattr(teacher, "fit") or (callable(teacher) and not has_probabilities(teacher)):
        learner = _TeacherLearner(teacher, {}, "teacher")
        learner.prepare(training, len(training.sample.rows), "the number of rows")
        return learner.fit(training, training.sample, random)
    _check_teacher(teacher)
    seen = training.sample.class_weights().nonzero()[0]
    return black_box(teacher, training.classes, "teacher", seen)


def _check_teacher(model: Any) -> None:
    if not has_probabilities(model):
        raise TypeError(
            "teacher must be a Model, a Bag, a classifier with predict_proba, or a function "
            f"(X, y) that returns one, but {shown(model)} has no predict_proba"
        )


def ask_teacher(
    teacher: BlackBox, table: Table, rows: Ints, pool: Pool, random: np.random.Generator
) -> Floats:
    """Class probabilities for the pool, whose real rows are these `rows` of the table."""
    columns = [
        rows[_donors(column[: len(rows)], column, pool.sources, random)] for column in pool.cells.T
    ]
    spliced = as_table(splice(table, columns))
    return teacher.probabilities(unencoded(spliced), np.arange(spliced.n_rows, dtype=np.int64))


def _donors(real: Array, wanted: Array, sources: Ints, random: np.random.Generator) -> Ints:
    """For each wanted cell, a real row with a value in that bin: its source, if that will do."""
    counts = np.bincount(real, minlength=MAX_BINS + 1)
    places = (counts.cumsum() - counts)[wanted] + random.integers(counts[wanted])
    return np.where(real[sources] == wanted, sources, np.argsort(real, kind="stable")[places])


def splice(table: Table, donors: list[Ints]) -> Any:
    """The same kind of table, with each column's cells taken from its own list of rows."""
    source = table.source
    if library := library_of(source):
        parts = [as_table(table.take_columns([j])).take_rows(at) for j, at in enumerate(donors)]
        if library == "polars":
            return parts[0].hstack([part.to_series() for part in parts[1:]])
        parts = [part.reset_index(drop=True) for part in parts]
        return parts[0].join(parts[1:]) if parts[1:] else parts[0]
    if isinstance(source, Frame):
        spliced = {name: table.column(j)[donors[j]] for j, name in enumerate(source.columns)}
        return new_frame(spliced, len(donors[0]))
    if isinstance(source, Mapping):
        pairs = zip(source, donors, strict=True)
        return {key: as_table({key: source[key]}).take_rows(at)[key] for key, at in pairs}
    if isinstance(source, np.ndarray):
        result = table.take_rows(donors[0])
        for j, at in enumerate(donors):
            as_table(result).column(j)[:] = table.column(j)[at]
        return result
    columns = [table.column(j) for j in range(table.n_columns)]
    cells = [[column[row] for row in at] for column, at in zip(columns, donors, strict=True)]
    rows = [list(row) for row in zip(*cells, strict=True)]
    is_records = isinstance(source[0], Mapping)
    return [dict(zip(source[0], row, strict=True)) for row in rows] if is_records else rows
