"""One fold of a comparison, and the work that its methods share."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import muted
from metacost_nb.costs.forms import Costs
from metacost_nb.experiments.splits import Splitter
from metacost_nb.report.means import ScoredRows
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.training import TrainingSet, training_set

T = TypeVar("T")


class Study(NamedTuple):
    """All that the folds of one comparison share."""

    training: TrainingSet
    matrix: Floats
    given_costs: Any  # as the user wrote them
    class_shares: Any  # likewise
    factors: Floats  # by which each class's rows reach its real share
    splitter: Splitter
    max_share: dict[int, float]  # by class, which the constant prediction keeps
    folds: int
    seed: int

    @property
    def is_category(self) -> list[bool]:
        return [bool(known) for known in self.training.schema.categories]

    def costs(self, rows: Ints, with_shares: bool = False) -> Costs:
        """They name every class, since a fold may lack one.

        `with_shares` scales each true class's costs by its factor. That changes the least-risk
        prediction just as the real class shares do, so it serves a method that cannot take them.
        """
        matrix = self.matrix[rows] if self.matrix.ndim == 3 else self.matrix
        with np.errstate(under="ignore"):
            scale = self.factors / self.factors.max() if with_shares else 1.0
            return Costs(self.training.classes, matrix * scale)

    def shares_among(self, rows: Ints) -> Any:
        """`class_shares` for a fit on these rows, which can give none to a class that they lack."""
        classes, sample = self.training.classes, self.training.sample
        real, present = sample.class_weights() * self.factors, np.unique(sample.labels[rows])
        if self.class_shares is None or len(present) == np.count_nonzero(real):
            return self.class_shares
        shares = real[present] / real[present].sum()
        return dict(zip(classes[present].tolist(), shares.tolist(), strict=True))

    def groups_of(self, rows: Ints) -> Ints | None:
        return None if self.training.groups is None else self.training.groups[rows]

    def scored(self, weights: Floats) -> ScoredRows:
        rows = ScoredRows(self.matrix, self.training.sample.labels, weights, self.factors)
        return rows.take(np.flatnonzero(weights))


class Fold:
    """One split. `train` and `test` are rows of the study's table."""

    def __init__(self, study: Study, number: int) -> None:
        whole, (repeat, part) = study.training, divmod(number, study.folds)
        self.study = study
        self.split = study.splitter.fold(part, study.folds, stream(study.seed, repeat))
        self.train, self.test = (np.flatnonzero(weights) for weights in self.split)
        self.y = whole.classes[whole.sample.labels[self.train]]
        self.weights = self.split.train[self.train]
        self.seed = int(stream(study.seed, repeat, part).integers(2**31))
        self.scaled_costs = study.costs(self.train, with_shares=True)
        self.X_test = whole.table.take_rows(self.test)
        self.scored = study.scored(self.split.test)
        self._shared: dict[object, Any] = {}

    def cost(self, predicted: Ints | int) -> float:
        """The mean cost of these predictions for the test rows."""
        return self.scored.mean(self.scored.costs(predicted))

    def shared(self, key: object, make: Callable[[], T]) -> tuple[T, float]:
        """What `make` gave when it was first asked for, and the seconds that it took."""
        if key not in self._shared:
            self._shared[key] = timed(make)
        found: tuple[T, float] = self._shared[key]
        return found

    @property
    def training(self) -> TrainingSet:
        """Encoded from its own rows, so that a category found only in test rows is unseen."""
        return self.shared("training", self._encoded)[0]

    def _encoded(self) -> TrainingSet:
        table, schema = self.study.training.table, self.study.training.schema
        names = schema.names if schema.is_named and table.names is None else None
        with muted(UserWarning):  # the whole table has had them
            X, groups = table.take_rows(self.train), self.study.groups_of(self.train)
            return training_set(X, self.y, self.weights, names, self.study.is_category, groups)


def timed(make: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return make(), time.perf_counter() - start
