"""What a model is measured against: the best it could do blind, and other decisions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed, plain, shown
from metacost_nb.common.layout import Block, figure, percent, span
from metacost_nb.common.pickling import pickled
from metacost_nb.costs.risk import least_risk
from metacost_nb.model.model import Estimator, Model, predict_proba
from metacost_nb.report.means import Interval, ScoredRows
from metacost_nb.rules.rule_list import RuleList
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


class Decisions(NamedTuple):
    labels: list[Any]
    codes: Ints  # each row's position among them
    rules: Ints | None = None  # the printed number of each row's rule, if a list decided it


def decisions(model: Any, X: Any, name: str, known: list[Any] | None) -> Decisions:
    """Those of anything with `predict`, or else a decision for each row as it is given."""
    if isinstance(model, Model) and isinstance(model.predictor, RuleList):
        matches = model.predictor.deciders(*model.encode(X))
        labels = spelt_as(model.classes.tolist(), np.array(known or [], object))
        numbers = np.array(model.predictor.numbers)
        return Decisions(labels, model.predictor.labels[matches], numbers[matches])
    if callable(getattr(model, "predict", None)):
        return Decisions(*read_spelt(model.predict(X), f"the result of {name}'s predict", known))
    if not is_vector(model):
        raise TypeError(f"{name} must be a model, or a decision for each row, not {shown(model)}")
    return Decisions(*read_spelt(model, name, known))


def read_spelt(values: Any, name: str, known: list[Any] | None) -> tuple[list[Any], Ints]:
    """The distinct labels, with 1 as "1" if that is how it is known, and each row's position."""
    labels, codes = read_labels(values, name)
    return spelt_as(labels.tolist(), np.array(known or [], object)), codes


def classes_of(model: Any) -> list[Any] | None:
    if isinstance(model, Estimator):
        return list(model.classes.tolist())
    if (known := getattr(model, "classes_", None)) is None:
        return None
    labels = list(known) if isinstance(known, Iterable) else known
    return list(read_labels(labels, "the model's classes_")[0].tolist())


def probabilities_of(model: Any, X: Any, classes: Array) -> Floats | None:
    """Rows x `classes`, if the model has estimates: one of ours, or one like scikit-learn's."""
    if isinstance(model, Estimator):
        if isinstance(model, Model) and not model.predictor.has_probabilities:
            return None
        labels, found = model.classes.tolist(), predict_proba(model, X)
    elif hasattr(model, "predict_proba") and hasattr(model, "classes_"):
        try:
            labels, found = (
                list(map(plain, model.classes_)),
                np.asarray(model.predict_proba(X), float),
            )
        except ValueError:  # as from our own adapter round a black box
            return None
    else:
        return None
    places = positions_in(classes, spelt_as(labels, classes))
    if found.shape[1:] != places.shape or (places < 0).any() or not np.isfinite(found).all():
        return None
    probabilities = np.zeros((len(found), len(classes)))
    probabilities[:, places] = found
    return probabilities


def constant_shares(
    test: ScoredRows,
    classes: Array,
    max_share: Mapping[Any, float] | None,
    reviews: tuple[int, float] = (-1, 1.0),
) -> dict[int, float]:
    """The cheapest way to decide without looking at the rows: each class's share of them.

    That is one class, unless `max_share` limits it. The next cheapest then takes the rest.
    `reviews` are the class that needs no review, and the share that all others may have together.
    """
    limits, shares, rest, (free, room) = dict(max_share or {}), {}, 1.0, reviews
    for at in np.argsort(test.constant_costs(), kind="stable").tolist():
        share = rest if at == free else min(rest, room, limits.get(classes.tolist()[at], 1.0))
        if share > 1e-12:
            shares[at], rest, room = share, rest - share, room - share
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
    labels, codes, _ = decisions(baseline, X, "baseline", classes.tolist())
    if len(codes) != n_rows:
        raise ValueError(f"baseline has {len(codes)} decisions, but y has {n_rows} labels")
    if unknown := [labels[at] for at in np.unique(codes) if labels[at] not in classes.tolist()]:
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
