"""A user's probability model as the teacher. It sees their own kind of table, and their labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import shown
from metacost_nb.learners.adapter import BlackBoxLearner
from metacost_nb.learners.black_box import BlackBox, black_box, has_probabilities, unencoded
from metacost_nb.table.tables import Table, as_table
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
            "teacher must be a Model, a Bag, a Teacher, a classifier with predict_proba, or a "
            f"function (X, y) that returns one, but {shown(model)} has no predict_proba"
        )


def ask_teacher(teacher: BlackBox, table: Table, donors: list[Ints]) -> Floats:
    """Classes x rows, for rows whose values come from each column's own list of real rows."""
    spliced = as_table(table.splice(donors))
    return teacher.probabilities(unencoded(spliced), np.arange(spliced.n_rows, dtype=np.int64)).T
