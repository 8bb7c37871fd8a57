"""The real base rates, for a table that was sampled by class."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import listed, real_number, shown
from metacost_nb.common.wording import name_text
from metacost_nb.table.labels import read_by_class
from metacost_nb.table.training import TrainingSet

# Shares that were rounded to three decimals, such as three of 0.333, still count as summing to 1.
_SUM_TOLERANCE = 0.005


def class_factors(class_shares: Any, training: TrainingSet) -> Floats | None:
    """The `share_factors` of a training set."""
    return share_factors(class_shares, training.classes, training.sample.class_weights())


def share_factors(class_shares: Any, classes: Array, class_weights: Floats) -> Floats | None:
    """What to multiply each class's weights by to give it its real share, with the same total.

    Classes that are not named share the rest in their observed proportions.
    """
    if class_shares is None or (isinstance(class_shares, dict) and not class_shares):
        return None
    shares = np.zeros(len(classes))
    for at, name, share in read_by_class(class_shares, classes, "class_shares", "{'bad': 0.02}"):
        shares[at] = real_number(share, f"class_shares[{shown(name)}]")
        if not 0 < shares[at] < 1:
            raise ValueError(
                f"class_shares[{shown(name)}] must lie between 0 and 1, like 0.02 for 2%, "
                f"not {shown(share)}"
            )
    is_named, has_rows = shares > 0, class_weights > 0
    if len(empty := classes[is_named & ~has_rows]):
        raise ValueError(f"class_shares names {listed(empty)}, but no row has that class")
    is_other, total = has_rows & ~is_named, shares.sum()
    if is_other.any():
        if total > 1 - 1e-12:
            raise ValueError(
                f"class_shares sum to {total:g}, which leaves nothing for "
                f"{listed(classes[is_other])}"
            )
        shares[is_other] = (1 - total) * (class_weights[is_other] / class_weights[is_other].sum())
    elif abs(total - 1) > _SUM_TOLERANCE:
        raise ValueError(f"class_shares names every class, so they must sum to 1, not {total:g}")
    factors = np.ones(len(classes))
    factors[has_rows] = (shares / shares.sum())[has_rows] / (
        class_weights[has_rows] / class_weights.sum()
    )
    return factors


def shares_note(training: TrainingSet, factors: Floats) -> str:
    """For a printed list whose probabilities are the population's."""
    real = training.sample.class_weights() * factors
    named = zip(training.classes.tolist(), real / real.sum(), strict=True)
    rates = ", ".join(f"{name_text(label)} {100 * rate:.3g}%" for label, rate in named if rate)
    return f"Fitted for real class shares of {rates}; the counts are rows as sampled."


def shifted(probabilities: Floats, factors: Floats | None) -> Floats:
    """Prior correction: rows x classes probabilities of the sample, as those of the population."""
    if factors is None:
        return probabilities
    with np.errstate(under="ignore"):
        scaled = probabilities * factors
        return np.asarray(scaled / scaled.sum(axis=1, keepdims=True))
