"""The built-in teacher as a model of its own, for calibrated class probabilities."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed
from metacost_nb.distilling.binning import Binning
from metacost_nb.distilling.sample import DISK_STREAM, binned_sample, in_memory
from metacost_nb.distilling.teacher.mixture import Mixture, OutOfFold, fit_mixture
from metacost_nb.model.model import Estimator
from metacost_nb.runtime.parallel import Progress, Seed, Workers, root_seed, stream
from metacost_nb.table.class_shares import class_factors, shifted
from metacost_nb.table.schema import Encoded
from metacost_nb.table.training import TrainingSet, training_set


class Teacher(Estimator):
    """Gradient boosting, mixed with a forest and a linear model. Make one with `fit_teacher`.

    It gives probabilities through `predict_proba` and `expected_costs`. It holds the training set,
    so that `distill` and `sweep` can learn from it for any costs.
    """

    _model_hint = "distill(X, y, C, teacher=...) makes one; a Teacher itself can be pickled"

    _binning: Binning
    _mixture: Mixture
    _out_of_fold: OutOfFold
    _truths: Ints  # the classes that have rows, which are all that the mixture knows
    _class_factors: Floats | None
    _training: TrainingSet

    def _probabilities(self, data: Encoded, rows: Ints) -> Floats:
        probabilities = np.zeros((len(rows), len(self.classes)))
        with np.errstate(under="ignore"):
            bins = self._binning.bins_of(data.matrix, rows)
            probabilities[:, self._truths] = self._mixture.probabilities(bins).T
        return shifted(probabilities, self._class_factors)

    def _was_fitted_to(self, training: TrainingSet) -> bool:
        own = self._training
        return (
            own.schema == training.schema
            and np.array_equal(own.sample.weights, training.sample.weights)
            and np.array_equal(_row_labels(own), _row_labels(training))
            and np.array_equal(own.matrix, training.matrix, equal_nan=True)
        )

    def __repr__(self) -> str:
        return f"<Teacher of {self._training.n_rows:,} rows; classes {listed(self.classes)}>"


def _row_labels(training: TrainingSet) -> Array:
    return training.classes[training.sample.labels]


def fit_teacher(
    X: Any,
    y: Any,
    *,
    class_shares: Mapping[Any, float] | None = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Teacher:
    """Fit the model that `distill` learns from, for calibrated class probabilities.

    `class_shares` gives the real base rates, such as `{"bad": 0.02}`, if the table was sampled by
    class.
    """
    workers, seed = Workers(n_jobs, executor, progress), root_seed(random_state)
    training = training_set(X, y, sample_weight, feature_names, categorical_features)
    factors = class_factors(class_shares, training)
    training, _ = in_memory(training, stream(seed, DISK_STREAM))
    with np.errstate(under="ignore"):
        sample = binned_sample(training)
        mixture, out_of_fold = fit_mixture(sample, seed, workers)
    return Teacher(
        classes=training.classes,
        _schema=training.schema,
        _binning=sample.binning,
        _mixture=mixture,
        _out_of_fold=out_of_fold,
        _truths=sample.present_classes,
        _class_factors=factors,
        _training=training if training is X else training.detached(),
    )
