"""The mean cost as a scikit-learn scorer."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from metacost_nb.common.arrays import Frozen
from metacost_nb.common.checks import listed
from metacost_nb.costs.forms import Costs, as_named_costs, cost_columns, stated_costs
from metacost_nb.costs.scores import mean_cost
from metacost_nb.estimator.conventions import Requester, recoded_classes
from metacost_nb.table.labels import read_labels, sorted_labels, spelt_as
from metacost_nb.table.tables import is_vector


class CostScorer(Frozen, Requester):
    _costs: Any
    # With `_score_func` and `_accept_sample_weight`, what scikit-learn reads of its own scorers.
    _sign, _response_method = -1, "predict"
    _kwargs: ClassVar[dict[str, Any]] = {}

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, **_: Any
    ) -> float:
        classes = getattr(estimator, "classes_", None)  # a test fold may lack one
        if is_vector(self._costs) and hasattr(estimator, "model_"):
            classes = estimator.model_.classes  # which include any without rows
        return -self._mean_cost(y, estimator.predict(X), classes, sample_weight, X)

    def _score_func(
        self, y: Any, predicted: Any, sample_weight: Any = None, **columns: Any
    ) -> float:
        """For threshold tuning, which passes no X. A formula's `columns` come as metadata."""
        if absent := [name for name in cost_columns(self._costs) if name not in columns]:
            raise ValueError(
                f"scikit-learn gives this scorer no X, so route {listed(absent)} to it: enable "
                f"metadata routing, call set_score_request({absent[0]}=True), and pass it to fit"
            )
        return self._mean_cost(y, predicted, None, sample_weight, columns or None)

    def _accept_sample_weight(self) -> bool:
        return True

    def _mean_cost(self, y: Any, predicted: Any, classes: Any, weights: Any, X: Any) -> float:
        C, labels = self._costs, read_labels(y)[0]
        others = read_labels(predicted if classes is None else classes)[0]
        labels = sorted_labels([*labels.tolist(), *spelt_as(others.tolist(), labels)], "y")
        if (names := recoded_classes(C, labels)) is not None:
            y, predicted = names[np.asarray(y)], names[np.asarray(predicted)]
        elif is_vector(C):
            C = stated_costs(C, labels)
        return mean_cost(y, predicted, C, sample_weight=weights, X=X)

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
