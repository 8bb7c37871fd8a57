"""What a model is measured against: the best it could do blind, and other decisions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed, shown
from metacost_nb.common.layout import Block, figure, percent, span
from metacost_nb.common.pickling import pickled
from metacost_nb.costs.risk import least_risk
from metacost_nb.model.model import Estimator, Model, predict_proba
from metacost_nb.report.means import Interval, ScoredRows
from metacost_nb.table.labels import positions_in, read_labels, spelt_as
from metacost_nb.table.tables import is_vector


@pickled
class Baseline(NamedTuple):
    """Other decisions for the same rows. `saved` is their mean cost less the model's.

    `changed` is the share of rows that the model decides differently.
    """

    mean_cost: float
    accuracy: float
    changed: float
    saved: float
    saved_interval: Interval


def constant_shares(
    test: ScoredRows, classes: Array, max_share: Mapping[Any, float] | None
) -> dict[int, float]:
    """The cheapest way to decide without looking at the rows: each class's share of them.

    That is one class, unless `max_share` limits it. The next cheapest then takes the rest.
    """
    limits, shares, rest = dict(max_share or {}), {}, 1.0
    for at in np.argsort(test.constant_costs(), kind="stable").tolist():
        if (share := min(rest, limits.get(classes.tolist()[at], 1.0))) > 1e-12:
            shares[at], rest = share, rest - share
    return shares


def gives_only_probabilities(model: Any) -> bool:
    """Whether it is a teacher or a bag."""
    return isinstance(model, Estimator) and not isinstance(model, Model)


def by_least_risk(estimator: Estimator, X: Any, classes: Array, matrix: Floats) -> Ints:
    """Each row's class of least expected cost under `matrix`, as a position among the classes."""
    truths = positions_in(classes, spelt_as(estimator.classes.tolist(), classes))
    if (truths < 0).any():
        unknown = listed(estimator.classes[truths < 0])
        raise ValueError(f"baseline has the class {unknown}, but the classes are {listed(classes)}")
    return least_risk(predict_proba(estimator, X), matrix, truths)


def read_baseline(baseline: Any, X: Any, classes: Array, matrix: Floats, n_rows: int) -> Ints:
    """Its decision for each row, as a position among the classes."""
    if gives_only_probabilities(baseline):
        return by_least_risk(baseline, X, classes, matrix)
    if callable(getattr(baseline, "predict", None)):
        baseline = baseline.predict(X)
    elif not is_vector(baseline):
        raise TypeError(
            f"baseline must be a model, or a decision for each row, not {shown(baseline)}"
        )
    given, codes = read_labels(baseline, "baseline")
    labels = spelt_as(given.tolist(), classes)
    if len(codes) != n_rows:
        raise ValueError(f"baseline has {len(codes)} decisions, but y has {n_rows} labels")
    if unknown := [label for label in labels if label not in classes.tolist()]:
        raise ValueError(
            f"baseline decides {listed(unknown)}, but the classes are {listed(classes)}"
        )
    return positions_in(classes, labels)[codes]


def score_baseline(other: Ints, test: ScoredRows, predicted: Ints) -> Baseline:
    cost = test.mean(test.costs(other))
    return Baseline(
        mean_cost=cost,
        accuracy=test.mean(1.0 * (other == test.true)),
        changed=test.mean(1.0 * (other != predicted)),
        saved=cost - test.mean(test.costs(predicted)),
        saved_interval=test.saving_interval(predicted, other),
    )


def baseline_text(other: Baseline | None) -> list[Block]:
    if other is None:
        return []
    return [
        f"The baseline costs {figure(other.mean_cost)}; the model decides "
        f"{percent(other.changed)} of the rows differently.\n"
        f"Savings over it: {figure(other.saved)} a row (paired 95% interval "
        f"{span(other.saved_interval)}).\n{verdict(other.saved_interval, 'baseline')}"
    ]


def verdict(saved: Interval, other: str) -> str:
    if saved[0] > 0:
        return f"The model beats the {other}."
    if saved[1] < 0:
        return f"The {other} beats the model."
    return f"These rows do not show that the model beats the {other}."
