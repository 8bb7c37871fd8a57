"""The mean cost as a scikit-learn scorer."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Frozen
from metacost_nb.costs.forms import Costs, as_named_costs, stated_costs
from metacost_nb.costs.scores import mean_cost
from metacost_nb.table.labels import read_labels
from metacost_nb.table.tables import is_vector


class CostScorer(Frozen):
    _costs: Any

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        C = self._costs
        if is_vector(C) and hasattr(estimator, "classes_"):  # a test fold may lack a class
            C = stated_costs(C, read_labels(estimator.classes_)[0])
        return -mean_cost(y, estimator.predict(X), C, sample_weight=sample_weight, X=X)

    def __repr__(self) -> str:
        return f"cost_scorer({self._costs!r})"


def cost_scorer(C: Any) -> CostScorer:
    """A `scoring=` for scikit-learn: the negative mean cost, so that higher is better.

    `C` is in any form that `fit` takes, but for a matrix for each row: write a formula instead.
    """
    C = as_named_costs(C)
    matrix = C.matrix if isinstance(C, Costs) else C
    if is_vector(matrix) and np.ndim(matrix) == 3:
        raise ValueError(
            "C has a matrix for each row, which scikit-learn cannot split with the rows; "
            "write the costs as formulas of X's columns, such as {'bad': '0.6 * Amount'}"
        )
    return CostScorer(_costs=C)
