"""Probabilities that the user supplies, in place of a bag's."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, number_array
from metacost_nb.learners.black_box import black_box, has_probabilities, unencoded
from metacost_nb.learners.distributions import as_distributions, in_order_of
from metacost_nb.metacost.members import Member, prepare
from metacost_nb.metacost.recipe import Recipe
from metacost_nb.metacost.votes import Panel
from metacost_nb.table.training import TrainingSet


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
