"""Stratified folds, and the rows that a method may see in each."""

from __future__ import annotations

import time
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.costs.forms import Costs
from metacost_nb.metacost.bagging import Bag
from metacost_nb.metacost.fitting import bag
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.training import TrainingSet


class Study(NamedTuple):
    """All that the folds of one comparison share."""

    training: TrainingSet
    matrix: Floats
    given_costs: Any  # as the user wrote them
    folds: int
    seed: int


class Fold:
    """One split. Our own methods take its encoded `X`, and class positions as `y`."""

    def __init__(self, study: Study, number: int) -> None:
        sample, (repeat, part) = study.training.sample, divmod(number, study.folds)
        is_test = (
            stratified_folds(sample.labels[sample.rows], study.folds, stream(study.seed, repeat))
            == part
        )
        self.study = study
        self.train: Ints = sample.rows[~is_test]
        self.test: Ints = sample.rows[is_test]
        self.y, self.weights = sample.labels[self.train], sample.weights[self.train]
        self.seed = int(stream(study.seed, repeat, part).integers(2**31))
        self.costs = self.costs_for(self.train)
        self.is_category = [known is not None for known in study.training.schema.categories]

    @cached_property
    def X(self) -> Floats:
        return self.study.training.matrix.take(self.train, axis=0)

    def costs_for(self, rows: Ints) -> Costs:
        """They name every class, since a fold may lack one."""
        matrix = self.study.matrix
        return Costs(np.arange(matrix.shape[-1]), matrix[rows] if matrix.ndim == 3 else matrix)

    def options(self) -> dict[str, Any]:
        """The keywords for a function that fits several models. The folds already use the cores."""
        return {
            "sample_weight": self.weights,
            "categorical_features": self.is_category,
            "random_state": self.seed,
            "n_jobs": 1,
        }

    @cached_property
    def timed_bag(self) -> tuple[Bag, float]:
        start = time.perf_counter()
        return bag(self.X, self.y, **self.options()), time.perf_counter() - start


def stratified_folds(labels: Ints, folds: int, random: np.random.Generator) -> Ints:
    """Each row's fold, by stratified k-fold: rows are shuffled, sorted by class and dealt."""
    order = random.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    parts = np.empty(len(labels), np.int64)
    parts[order] = np.arange(len(labels)) % folds
    return parts
