"""Bayes-risk relabelling: equation 1 of the paper."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed, number_array
from metacost_nb.costs.forms import Costs, as_named_costs, bind_costs
from metacost_nb.costs.risk import least_risk
from metacost_nb.learners.distributions import in_order_of
from metacost_nb.table.labels import named_labels, positions_in, sorted_labels
from metacost_nb.table.tables import is_frame

# Rows whose largest entry is within 2**100 of 1 cannot overflow or vanish when multiplied by costs.
_WIDEST_EXPONENT = 100


def relabel(probabilities: Any, C: Any, *, classes: Any = None) -> Ints:
    """The position of each row's least-risk class. A tie goes to the first.

    `probabilities` is rows x classes, in sorted class order. `classes` names its columns, and is
    needed if `C` is a plain dict. If `C` names further classes, positions are among all of them.
    """
    given = number_array(probabilities, "probabilities")
    if given.ndim != 2 or given.shape[1] == 0:
        raise ValueError(f"probabilities must be rows x classes, not shape {given.shape}")
    is_sound = (given >= 0).all(axis=1) & given.any(axis=1)
    if not is_sound.all():
        raise ValueError(f"row {is_sound.argmin()} of probabilities is negative, or all zero")
    labels = _column_labels(as_named_costs(C), classes, given.shape[1])
    if labels is None:
        labels = np.arange(given.shape[1])
    elif is_frame(probabilities):
        given = number_array(in_order_of(labels, probabilities), "probabilities")
    all_classes, matrix = bind_costs(C, labels, len(given))
    return least_risk(_in_range(given), matrix, positions_in(all_classes, labels))


def _in_range(shares: Floats) -> Floats:
    """Rows need not sum to 1, so scale those whose risks would overflow or vanish."""
    _, exponents = np.frexp(shares.max(axis=1, keepdims=True))
    if (abs(exponents) < _WIDEST_EXPONENT).all():
        return shares
    with np.errstate(under="ignore"):
        return np.asarray(np.ldexp(shares, -exponents))


def _column_labels(C: Any, classes: Any, n_columns: int) -> Array | None:
    if classes is not None:
        names = named_labels(classes, "classes")
        labels = sorted_labels(names, "classes")
        if labels.tolist() != names:
            raise ValueError(
                f"classes must be sorted, as the columns of probabilities are: {listed(labels)}"
            )
    elif isinstance(C, Mapping):
        raise ValueError("pass classes=, the label of each column, when C is a plain dict")
    elif isinstance(C, Costs) and C.classes is not None:
        labels = C.classes
    else:
        return None
    if len(labels) != n_columns:
        raise ValueError(
            f"probabilities has {n_columns} columns, but the classes are {listed(labels)}; "
            "pass classes=, the label of each column"
        )
    return labels
