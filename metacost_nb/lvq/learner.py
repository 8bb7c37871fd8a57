"""LVQ as a learner, and the function that fits it."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.costs.forms import miss_matrix, warn_if_one_answer, with_costs
from metacost_nb.lvq.losses import RowLosses, row_losses
from metacost_nb.lvq.online import LvqOptions, train
from metacost_nb.model.building import fitted_model
from metacost_nb.model.model import Model, warn_if_constant
from metacost_nb.model.predictor import Learner, Predictor
from metacost_nb.model.record import fit_record
from metacost_nb.runtime.parallel import Seed, root_seed, stream
from metacost_nb.table.training import Sample, TrainingSet, training_set


class LvqLearner(Learner):
    """With `fewest`, each fit draws its number of prototypes from that up to the options' own."""

    name = "LVQ"
    _fewest: int | None = None

    def __init__(self, options: LvqOptions, fewest: int | None = None) -> None:
        self.options, self._fewest = options.checked(), fewest

    def fit(self, training: TrainingSet, sample: Sample, random: np.random.Generator) -> Predictor:
        losses = row_losses(miss_matrix(np.ones(sample.n_classes)), sample.labels)
        return self.fit_to_costs(training, sample, losses, random)

    def fit_to_costs(
        self, training: TrainingSet, sample: Sample, losses: RowLosses, random: np.random.Generator
    ) -> Predictor:
        options = self.options
        if self._fewest is not None:
            size = int(random.integers(self._fewest, options.prototypes + 1))
            options = options._replace(prototypes=size)
        return train(training, sample, losses, options, random)


def fit_lvq(
    X: Any,
    y: Any,
    C: Any = None,
    *,
    prototypes: int = 50,
    epochs: int = 20,
    learning_rate: float = 0.05,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
    random_state: Seed = 0,
) -> Model:
    """Fit weighted LVQ: labelled prototypes, of which the nearest decides a row.

    Rows that are costlier to misclassify move the prototypes further, and each is labelled with
    the class that costs its rows least. Without `C` all mistakes cost the same. There are
    at most as many `prototypes` as distinct rows. The step falls from `learning_rate` to 0 over
    `epochs` passes. Scaling, imputation and one-hot coding are learnt here and kept in the model.
    """
    learner = LvqLearner(LvqOptions(prototypes, epochs, learning_rate))
    random = stream(seed := root_seed(random_state))
    training = training_set(X, y, sample_weight, feature_names, categorical_features)
    if C is None:
        predictor = learner.fit(training, training.sample, random)
        record = fit_record(training, seed, learner.options._asdict())
        model = fitted_model("LVQ, cost-blind", predictor, training, record=record)
        warn_if_constant(model, "the same class is the commonest near every prototype")
        return model
    training, costs = with_costs(training, C)
    losses = row_losses(costs.matrix, training.sample.labels)
    predictor = learner.fit_to_costs(training, training.sample, losses, random)
    record = fit_record(training, seed, learner.options._asdict())
    model = fitted_model("Weighted LVQ", predictor, training, costs, record=record)
    if not warn_if_one_answer(costs.classes, costs.matrix):
        warn_if_constant(model, "at these costs, no other prediction pays near any prototype")
    return model
