"""The bag: the class probabilities that MetaCost relabels by, and where they come from."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import listed, number_array
from metacost_nb.learners.black_box import (
    as_distributions,
    black_box,
    has_probabilities,
    in_order_of,
    unencoded,
)
from metacost_nb.metacost.boosting import boost
from metacost_nb.metacost.members import Member, prepare
from metacost_nb.metacost.out_of_bag import Bagging
from metacost_nb.metacost.recipe import Recipe
from metacost_nb.metacost.votes import Panel
from metacost_nb.model.model import Estimator
from metacost_nb.runtime.parallel import Workers
from metacost_nb.table.class_shares import shifted
from metacost_nb.table.schema import Encoded
from metacost_nb.table.training import TrainingSet


class Bag(Estimator):
    """Models fitted to resamples. It holds the training set, so that `refit` can take new costs.

    `probabilities` is training rows x `classes`: the mean vote of the models.
    """

    probabilities: Floats
    _panel: Panel
    _recipe: Recipe
    _training: TrainingSet
    _model_hint = "refit(bag, C) makes one"

    def _probabilities(self, data: Encoded, rows: Ints) -> Floats:
        if not self._panel.members:
            raise ValueError(
                "this bag was given the probabilities of its training rows, so it has no models "
                "for new ones; pass a fitted model as probabilities=, or use refit(bag, C)"
            )
        return shifted(self._panel.probabilities(data, rows), self._recipe.class_factors)

    def __repr__(self) -> str:
        return f"<Bag of {self._recipe}; classes {listed(self.classes)}>"


def fit_bag(training: TrainingSet, recipe: Recipe, workers: Workers, given: Any = None) -> Bag:
    if given is not None:
        panel, probabilities = supplied(training, recipe, given)
    elif recipe.variant.resampling == "boosting":
        panel, probabilities = boost(training, recipe, workers)
    else:
        panel, probabilities = Bagging(training, recipe, workers).panel()
    if recipe.repeats is not None and given is None:  # a merged copy got in-bag votes
        probabilities = probabilities[recipe.repeats.first]
    return Bag(
        classes=training.classes,
        probabilities=shifted(probabilities, recipe.class_factors),
        _schema=training.schema,
        _panel=panel,
        _recipe=recipe,
        _training=training,
    )


def estimate(
    training: TrainingSet, recipe: Recipe, workers: Workers, given: Any, rows: Ints | None
) -> Floats:
    """The `probabilities` of `fit_bag` for these rows, or for all, without keeping its models.

    Only those of the rows of positive weight are to be used.
    """
    if given is not None:
        probabilities = supplied(training, recipe, given)[1]
    elif recipe.variant.resampling == "boosting":
        probabilities = boost(training, recipe, workers, keep=False)[1]
    else:
        return shifted(Bagging(training, recipe, workers).estimate(rows), recipe.class_factors)
    return shifted(probabilities if rows is None else probabilities[rows], recipe.class_factors)


def supplied(training: TrainingSet, recipe: Recipe, given: Any) -> tuple[Panel, Floats]:
    """The user's model if `given` is one, and the probabilities of the training rows."""
    prepare(training, recipe, shares_table=False)
    classes = training.classes
    if not has_probabilities(given):
        return Panel((), True, len(classes)), _read(given, training)
    member = Member(black_box(given, classes, "given model"), reads_user_table=True)
    panel = Panel((member,), True, len(classes))
    return panel, panel.probabilities(unencoded(training.table), np.arange(training.n_rows))


def _read(given: Any, training: TrainingSet) -> Floats:
    probabilities = number_array(in_order_of(training.classes, given), "probabilities")
    if probabilities.shape != (shape := (training.n_rows, len(training.classes))):
        raise ValueError(
            f"probabilities must have shape {shape}, a row for each row of X and a column for "
            f"each of {listed(training.classes)}, not {probabilities.shape}"
        )
    return as_distributions(probabilities, "probabilities")
