"""The costs of one training set, whatever form they were given in."""

from __future__ import annotations

from typing import Any, NamedTuple

from metacost_nb.common.arrays import Array, Floats, replaced
from metacost_nb.costs.forms import Costs, stated_costs
from metacost_nb.table.training import TrainingSet


class BoundCosts(NamedTuple):
    classes: Array
    matrix: Floats  # predicted x true, with a leading axis of rows if the costs differ by row
    stated: Costs | None  # what the model keeps; None for an array of costs for each row


def with_costs(training: TrainingSet, C: Any) -> tuple[TrainingSet, BoundCosts]:
    """The training set over every class that `C` names, and the costs of its rows."""
    costs = stated_costs(C, training.classes)
    assert costs.classes is not None
    matrix = costs._matrix_for(training.n_rows, training.table, training.schema)
    kept = replaced(costs, matrix=costs.matrix.copy()) if costs.matrix.ndim == 2 else None
    return training.over(costs.classes), BoundCosts(costs.classes, matrix, kept)
