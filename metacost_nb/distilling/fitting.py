"""Distilling: an ensemble labels real and synthetic rows, and one short rule list learns them."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, replaced
from metacost_nb.common.checks import whole_number
from metacost_nb.costs.forms import bind_costs, regrets, warn_if_one_answer
from metacost_nb.costs.risk import least_risk
from metacost_nb.distilling.lesson import Lesson, lesson_for
from metacost_nb.distilling.student.search import Student
from metacost_nb.model.model import Model, new_model, warn_if_constant
from metacost_nb.rules.conditions import Rule
from metacost_nb.rules.rule_list import RuleList, count_rules
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.parallel import Progress, Seed, Workers, root_seed, stream
from metacost_nb.table.training import TrainingSet, training_set

MAX_SIZE = 1000
# A condition must save this share of the teacher's risk...
_PRICE = 0.0003
# ...and this share of what one real row stands to save.
_ROW_PRICE = 0.015


def distill(
    X: Any,
    y: Any,
    C: Any,
    *,
    max_size: int = 32,
    teacher: Any = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit one list of at most `max_size` rules, at close to an ensemble's cost.

    `C[i, j]` is the cost of predicting class i when the truth is j, classes sorted. It may also
    be a dict of the cost of missing each class, a `cost_matrix`, or a matrix for each row.

    `teacher` replaces the built-in ensemble. It is a classifier with `fit` and `predict_proba`,
    of which a copy is fitted; a function `(X, y) -> model`; or a fitted `Model` or `Bag`.
    """
    workers, seed = Workers(n_jobs, executor, progress), root_seed(random_state)
    max_size = whole_number(max_size, "max_size", most=MAX_SIZE)
    training = training_set(X, y, sample_weight, feature_names, categorical_features)
    classes, matrix = bind_costs(C, training.classes, len(training.matrix))
    training = training.over(classes)
    with np.errstate(under="ignore"):
        lesson = lesson_for(training, teacher, seed, workers)
        rules = rules_for(training, lesson, matrix, max_size, stream(seed, 3))
    method = "Distilled from " + ("an ensemble" if teacher is None else "a given teacher")
    model = new_model(method, rules, training.schema, classes, matrix)
    if not warn_if_one_answer(classes, matrix):
        warn_if_constant(model, "at these costs, nothing found in X makes another answer pay")
    return model


def rules_for(
    training: TrainingSet,
    lesson: Lesson,
    matrix: Floats,
    max_size: int,
    random: np.random.Generator,
) -> RuleList:
    """The student's list, with real rows as its support and the teacher's probabilities."""
    if matrix.ndim == 3 and (matrix[training.sample.rows] == matrix[lesson.sources[0]]).all():
        matrix = matrix[lesson.sources[0]]
    risks = _risks(lesson, matrix)
    least = risks.min(axis=1, keepdims=True)
    risks -= least
    price = _PRICE * least.sum() + _ROW_PRICE * risks.sum(axis=0).min() / len(lesson.grid.cells)
    student = Student(lesson.grid, lesson.cells, risks, float(price))
    student.learn(max_size, random)

    labels = student.labels()
    estimates = np.zeros((len(labels), training.sample.n_classes))
    for truth, masses in zip(lesson.truths, lesson.masses.T, strict=True):
        estimates[:, truth] = np.bincount(student.deciders(), masses, len(labels))
    # The default may decide no row.
    estimates[~estimates.any(axis=1)] = estimates.sum(axis=0)
    estimates /= estimates.sum(axis=1, keepdims=True)
    if matrix.ndim == 2:
        labels = least_risk(estimates[:, lesson.truths], matrix, lesson.truths)
    rules = [
        Rule(rule.conditions(lesson.grid), int(label))
        for rule, label in zip(student.rules, labels, strict=False)
    ]
    counted = count_rules(rules, int(labels[-1]), training.matrix, training.sample)
    return replaced(counted, estimates=estimates)


def _risks(lesson: Lesson, matrix: Floats) -> Floats:
    """Rows x answers. Costs are rounded, so that their units cannot settle a tie in the search."""
    if matrix.ndim == 2:
        return lesson.masses @ regrets(matrix[:, lesson.truths]).astype(np.float32).T
    rows, owners = np.unique(lesson.sources, return_inverse=True)
    # As one wide matrix, all rows' costs share a scale.
    by_answer = matrix[rows][:, :, lesson.truths].swapaxes(0, 1)
    scaled = regrets(by_answer.reshape(len(by_answer), -1)).astype(np.float32)
    scaled, risks = scaled.reshape(by_answer.shape), np.empty((len(owners), len(by_answer)))
    for at in in_batches(len(owners), matrix[0].size):
        risks[at] = np.einsum("art,rt->ra", scaled[:, owners[at]], lesson.masses[at])
    return risks
