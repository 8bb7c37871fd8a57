"""Reads test rows, and what a model of any kind, ours or another library's, decides for them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed, muted, plain, shown, warn
from metacost_nb.costs.forms import bind_costs
from metacost_nb.costs.risk import least_risk
from metacost_nb.model.model import Estimator, Model, as_model, costs_of, predict_proba
from metacost_nb.report.means import ScoredRows
from metacost_nb.rules.rule_list import RuleList, deciding_rule
from metacost_nb.table.class_shares import share_factors
from metacost_nb.table.labels import positions_in, read_labels, sorted_labels, spelt_as
from metacost_nb.table.tables import as_table, is_vector
from metacost_nb.table.training import read_weights


class DecidedRows(NamedTuple):
    """Test rows, those without weight too, and what a model makes of each."""

    classes: Array  # of the model, the labels and the costs together
    test: ScoredRows
    predicted: Ints
    rules: Ints | None  # the printed number of each row's rule, if the model is a list


def decided_rows(
    model: Any,
    X: Any,
    y: Any,
    C: Any,
    class_shares: Any,
    sample_weight: Any,
    more_classes: Sequence[Any] = (),
) -> DecidedRows:
    if not isinstance(model, Estimator) and not callable(getattr(model, "predict", None)):
        as_model(model)
    C, known = costs_of(model, C), classes_of(model)
    labels, true = _read(y, "y", known)
    if len(true) == 0:
        raise ValueError("y has no rows to score")
    given, predicted, rules = _decisions(model, X, "the model", [])
    if len(predicted) != len(true):
        source = "X has" if isinstance(model, Estimator) else "the model's predict gave"
        raise ValueError(f"{source} {len(predicted)} rows, but y has {len(true)} labels")
    weights = read_weights(sample_weight, len(true))
    source = "one model with the other" if more_classes else "the model with y"
    every = sorted_labels([*known, *given, *labels, *more_classes], source)
    schema = model.schema if isinstance(model, Estimator) else None
    classes, matrix = bind_costs(C, every, len(true), allow_absent=not known, X=X, schema=schema)
    if known and (unknown := [label for label in labels if label not in known]):
        warn(f"y has {listed(unknown)}, which the model never predicts; it knows {listed(known)}")
    predicted, true = positions_in(classes, given)[predicted], positions_in(classes, labels)[true]
    if _gives_only_probabilities(model):
        predicted = by_least_risk(model, X, classes, matrix)
    totals: Array = np.bincount(true, weights, len(classes))
    factors = share_factors(class_shares, classes, totals)
    factors = np.ones(len(classes)) if factors is None else factors
    if known:
        learnt = model.predictor.class_weights() if isinstance(model, Model) else None
        truths = {*labels, *(known if learnt is None else compress(known, learnt))}
        if isinstance(C, Mapping) and (rejects := set(given) - truths - set(C)):
            raise ValueError(
                f"a dict of the costs of misses has no price for the decision {listed(rejects)}; "
                "pass a cost_matrix, or leave out C to use the model's own costs"
            )
        factors = factors * [label in truths for label in classes.tolist()]
    return DecidedRows(classes, ScoredRows(matrix, true, weights, factors), predicted, rules)


def decided_by(other: Any, name: str, X: Any, ours: DecidedRows) -> DecidedRows:
    """The same rows as another model decides them, or with a decision given for each."""
    classes, n_rows = ours.classes, len(ours.predicted)
    labels, codes, rules = _decisions(other, X, name, classes.tolist())
    if len(codes) != n_rows:
        raise ValueError(f"{name} has {len(codes)} decisions, but y has {n_rows} labels")
    places = positions_in(classes, labels)
    if unknown := [labels[at] for at in np.flatnonzero(places < 0)]:
        raise ValueError(f"{name} decides {listed(unknown)}, but the classes are {listed(classes)}")
    if _gives_only_probabilities(other):
        return ours._replace(
            predicted=by_least_risk(other, X, classes, ours.test.matrix), rules=None
        )
    return ours._replace(predicted=places[codes], rules=rules)


def _decisions(
    model: Any, X: Any, name: str, known: list[Any]
) -> tuple[list[Any], Ints, Ints | None]:
    """The distinct labels, each row's position among them, and its rule."""
    if _gives_only_probabilities(model):  # it can decide only once the costs are known
        return _read(model.classes, name, known)[0], np.zeros(as_table(X).n_rows, np.intp), None
    if isinstance(model, Model) and isinstance(model.predictor, RuleList):
        labels, codes = _read(model.classes[model.predictor.labels], name, known)
        rules = deciding_rule(model, X)
        return labels, codes[rules - 1], rules  # the default is rule 0, and has the last label
    if callable(getattr(model, "predict", None)):
        return *_read(model.predict(X), f"the result of {name}'s predict", known), None
    if not is_vector(model):
        raise TypeError(f"{name} must be a model, or a decision for each row, not {shown(model)}")
    return *_read(model, name, known), None


def _read(values: Any, name: str, known: list[Any]) -> tuple[list[Any], Ints]:
    """The distinct labels, with 1 as "1" if that is how it is known, and each row's position."""
    labels, codes = read_labels(values, name)
    return spelt_as(labels.tolist(), np.array(known, object)), codes


def _gives_only_probabilities(model: Any) -> bool:
    """Whether it is a teacher or a bag."""
    return isinstance(model, Estimator) and not isinstance(model, Model)


def classes_of(model: Any) -> list[Any]:
    """Those that it says it knows, if any."""
    known = model.classes if isinstance(model, Estimator) else getattr(model, "classes_", None)
    if known is None:
        return []
    return _read(list(known) if isinstance(known, Iterable) else known, "the model's classes_", [])[
        0
    ]


def n_conditions_of(model: Any) -> int | None:
    """None for a model that cannot be read: a black box, or one of another library."""
    is_ours = isinstance(model, Model) and model.predictor.kind is not None
    return model.n_conditions if is_ours else None


def by_least_risk(estimator: Estimator, X: Any, classes: Array, matrix: Floats) -> Ints:
    """Each row's class of least expected cost under `matrix`, as a position among the classes."""
    truths = positions_in(classes, spelt_as(estimator.classes.tolist(), classes))
    return least_risk(predict_proba(estimator, X), matrix, truths)


def probabilities_of(model: Any, X: Any, classes: Array) -> Floats | None:
    """Rows x `classes`, if the model has estimates: one of ours, or one like scikit-learn's."""
    try:
        with muted(UserWarning):  # predicting has given them
            if isinstance(model, Estimator):
                labels, found = model.classes, predict_proba(model, X)
            else:
                labels, found = model.classes_, np.asarray(model.predict_proba(X), float)
    except (AttributeError, ValueError):  # the second is from our model of a black box
        return None
    places = positions_in(classes, spelt_as(list(map(plain, labels)), classes))
    if found.shape[1:] != places.shape or (places < 0).any() or not np.isfinite(found).all():
        return None
    probabilities = np.zeros((len(found), len(classes)))
    probabilities[:, places] = found
    return probabilities


def wanted_class(wanted: Any, model: Any, rows: DecidedRows) -> int:
    """By default the last in the model's `order`, or the true class that is cheapest to miss."""
    classes, test = rows.classes, rows.test
    if wanted is None and isinstance(model, Model) and model.constraints.order:
        wanted = model.constraints.order[-1]
    if wanted is not None:
        at = (
            -1
            if is_vector(wanted)
            else positions_in(classes, spelt_as([plain(wanted)], classes))[0]
        )
        if at < 0:
            raise ValueError(f"wanted is {shown(wanted)}, but the classes are {listed(classes)}")
        return int(at)
    worst = test._replace(matrix=test.matrix.max(axis=-2, keepdims=True)).costs(0)
    totals = np.bincount(test.true, test.real_weights)
    stakes = np.bincount(test.true, (worst - test.least_costs()) * test.real_weights)
    present = np.flatnonzero(totals).tolist()
    # On a tie, which rounding must not break, it is the commonest.
    return int(min(present, key=lambda j: (float(f"{stakes[j] / totals[j]:.9g}"), -totals[j])))
