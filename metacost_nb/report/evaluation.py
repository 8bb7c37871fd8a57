"""What one model costs on test rows, beside the best constant prediction."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed, warn
from metacost_nb.common.layout import Block, Report, TextTable, figure, percent, span
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted, name_text, weight_text
from metacost_nb.costs.forms import bind_costs
from metacost_nb.model.model import Estimator, Model, as_model, costs_of
from metacost_nb.report.baseline import (
    Baseline,
    baseline_text,
    by_least_risk,
    constant_shares,
    gives_only_probabilities,
    read_baseline,
    score_baseline,
    verdict,
)
from metacost_nb.report.by_rule import RuleScore, rule_scores, rule_table
from metacost_nb.report.means import Interval, ScoredRows, savings
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.class_shares import share_factors
from metacost_nb.table.labels import positions_in, read_labels, sorted_labels, spelt_as
from metacost_nb.table.tables import as_table
from metacost_nb.table.training import read_weights

# A printed report should fit on a screen.
_MOST_CLASSES_SHOWN = 30
_MOST_MISTAKES_SHOWN = 10


@pickled
class Mistake(NamedTuple):
    """One kind of mistake. `cost` is its total above the best predictions for the same rows."""

    predicted: Any
    true: Any
    rows: float
    cost: float
    share: float


class Evaluation(Report):
    """The result of `evaluate`. Like a cost matrix, its tables are predicted x true.

    `saved` is `constant_cost - mean_cost`. `savings` is that as a share of what a perfect model
    would save, or NaN if that is nothing. All intervals are 95%. With `class_shares`, the
    tables hold reweighted rows. If the model's `max_share` rules out the best constant, the
    baseline gives each class its `constant_shares` of the rows at random, and `constant` is the
    class that takes the rest. `by_rule` is empty unless the model is a rule list.
    """

    classes: Array
    rows: float
    mean_cost: float
    interval: Interval
    accuracy: float
    constant: Any
    constant_cost: float
    saved: float
    saved_interval: Interval
    savings: float
    confusion: Floats
    confusion_costs: Floats
    mistakes: tuple[Mistake, ...]
    n_conditions: int | None = None
    by_rule: tuple[RuleScore, ...] = ()
    baseline: Baseline | None = None
    constant_shares: tuple[tuple[Any, float], ...] = ()
    _is_reweighted: bool = False
    _was_fitted_with_shares: bool = False
    _has_max_share: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "axes": ["predicted", "true"]}

    @property
    def constant_text(self) -> str:
        """The constant prediction in words."""
        limited = self.constant_shares[:-1]
        parts = [
            f"{name_text(label)} for a random {100 * share:g}%, else " for label, share in limited
        ]
        return "".join(parts) + name_text(self.constant)

    @property
    def constant_accuracy(self) -> float:
        shares, rows = (
            dict(self.constant_shares or [(self.constant, 1)]),
            self.confusion.sum(axis=0),
        )
        return float(np.average([shares.get(c, 0) for c in self.classes.tolist()], weights=rows))

    def _blocks(self) -> list[Block]:
        blocks = [self._summary(), *baseline_text(self.baseline), self._confusion_table()]
        blocks += self._mistakes_table()
        if self.by_rule[1:]:
            blocks += rule_table(self.by_rule, self.classes.tolist(), self.confusion.sum(axis=0))
        return blocks

    def _summary(self) -> str:
        within = " within max_share" if self._has_max_share else ""
        lines = [
            f"Mean cost {figure(self.mean_cost)} (95% interval {span(self.interval)}) on "
            f"{counted(self.rows, 'row')}; accuracy {percent(self.accuracy)}.",
            f"The best constant prediction for these rows{within}, {self.constant_text}, "
            f"costs {figure(self.constant_cost)}.",
            f"Savings over it: {percent(self.savings)}, or {figure(self.saved)} a row "
            f"(95% interval {span(self.saved_interval)}).",
            verdict(self.saved_interval, "constant prediction"),
        ]
        if self.n_conditions:
            lines.append(f"The model has {counted(self.n_conditions, 'condition')}.")
        if self._is_reweighted:
            lines.append("Costs, rates and shares are reweighted to the given class shares.")
        elif self._was_fitted_with_shares:
            lines.append(
                "The model was fitted with class shares, but these rows are scored as they are; "
                "if they were sampled by class too, give the class shares again."
            )
        return "\n".join(lines)

    def _confusion_table(self) -> Block:
        predictions, truths = classes_shown(self.confusion)
        if len(predictions) > _MOST_CLASSES_SHOWN:
            return f"The confusion table has {len(predictions):,} classes; see .confusion for it."
        names = [name_text(label) for label in self.classes.tolist()]
        rows = [
            [f"predicted {names[i]}", *(weight_text(n) for n in self.confusion[i, truths])]
            for i in predictions
        ]
        return TextTable(["rows", *(f"true {names[j]}" for j in truths)], rows)

    def _mistakes_table(self) -> list[Block]:
        if not self.mistakes:
            return ["The model made no mistakes."]
        rows = [
            [
                name_text(m.predicted),
                name_text(m.true),
                weight_text(m.rows),
                figure(m.cost),
                percent(m.share),
            ]
            for m in self.mistakes[:_MOST_MISTAKES_SHOWN]
        ]
        if rest := self.mistakes[_MOST_MISTAKES_SHOWN:]:
            n, cost, share = map(sum, zip(*((m.rows, m.cost, m.share) for m in rest), strict=True))
            rows.append([f"({len(rest):,} more)", "", weight_text(n), figure(cost), percent(share)])
        header = ["predicted", "true", "rows", "extra cost", "share"]
        return ["Where the cost comes from:", TextTable(header, rows, n_text_columns=2)]


def classes_shown(confusion: Floats) -> tuple[Ints, Ints]:
    """The classes worth a row of a confusion table, and those worth a column."""
    is_true = confusion.any(axis=0)
    return np.flatnonzero(is_true | confusion.any(axis=1)), np.flatnonzero(is_true)


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    C: Any = None,
    *,
    baseline: Any = None,
    class_shares: Any = None,
    sample_weight: Any = None,
) -> Evaluation:
    """Report what a model costs on rows that it has not seen, under `C` or else its own costs.

    `model` is a `Model`, anything else with `predict`, or a `Teacher` or `Bag`, which predicts the
    class of least expected cost. `baseline` is another such model, or a decision for each row,
    such as today's policy. `class_shares` gives the real base rates, like `{"bad": 0.02}`, if the
    rows were sampled by class. A weight counts rows.
    """
    classes, test, predicted, deciders = decided_rows(model, X, y, C, class_shares, sample_weight)
    other = predicted
    if baseline is not None:
        other = read_baseline(baseline, X, classes, test.matrix, len(predicted))
    test, rows = _merged(test, predicted if deciders is None else deciders, other)
    predicted, other = predicted[rows], other[rows]
    max_share = model.constraints.max_share if isinstance(model, Model) else None
    with np.errstate(under="ignore"):
        return Evaluation(
            **_cost_fields(classes, test, predicted),
            **_constant_fields(classes, test, predicted, max_share),
            n_conditions=n_conditions_of(model),
            by_rule=() if deciders is None else rule_scores(model, test, deciders[rows], classes),
            baseline=None if baseline is None else score_baseline(other, test, predicted),
            _is_reweighted=class_shares is not None,
            _was_fitted_with_shares=isinstance(model, Estimator)
            and model.class_factors is not None,
        )


class DecidedRows(NamedTuple):
    """Test rows, those without weight too, and what a model makes of each."""

    classes: Array  # of the model, the labels and the costs together
    test: ScoredRows
    predicted: Ints
    deciders: Ints | None  # the position of each row's rule, if the model is a list


def decided_rows(
    model: Any, X: Any, y: Any, C: Any, class_shares: Any, sample_weight: Any
) -> DecidedRows:
    if not isinstance(model, Estimator) and not callable(getattr(model, "predict", None)):
        as_model(model)
    C, known = costs_of(model, C), _classes_of(model)
    labels, true = _read(y, "y", known)
    if len(true) == 0:
        raise ValueError("y has no rows to score")
    deciders = None
    if isinstance(model, Model) and isinstance(model.predictor, RuleList):
        deciders = model.predictor.deciders(*model.encode(X))
        given, predicted = model.classes.tolist(), model.predictor.labels[deciders]
    elif gives_only_probabilities(model):  # it predicts below, once the costs are known
        given, predicted = model.classes.tolist(), np.zeros(as_table(X).n_rows, np.intp)
    else:
        given, predicted = _read(model.predict(X), "the result of the model's predict", None)
    if len(predicted) != len(true):
        source = "X has" if isinstance(model, Estimator) else "the model's predict gave"
        raise ValueError(f"{source} {len(predicted)} rows, but y has {len(true)} labels")
    weights = read_weights(sample_weight, len(true))
    every = sorted_labels([*(known or []), *given, *labels], "the model with y")
    schema = model.schema if isinstance(model, Estimator) else None
    classes, matrix = bind_costs(C, every, len(true), allow_absent=not known, X=X, schema=schema)
    if known and (unknown := [label for label in labels if label not in known]):
        warn(f"y has {listed(unknown)}, which the model never predicts; it knows {listed(known)}")
    predicted, true = positions_in(classes, given)[predicted], positions_in(classes, labels)[true]
    if gives_only_probabilities(model):
        predicted = by_least_risk(model, X, classes, matrix)
    totals: Array = np.bincount(true, weights, len(classes))
    factors = share_factors(class_shares, classes, totals)
    test = ScoredRows(matrix, true, weights, np.ones(len(classes)) if factors is None else factors)
    return DecidedRows(classes, test, predicted, deciders)


def _merged(test: ScoredRows, ours: Ints, theirs: Ints) -> tuple[ScoredRows, Ints]:
    """The rows of positive weight, and their positions. Those that score alike become one."""
    rows, k = np.flatnonzero(test.weights), len(test.factors)
    if test.matrix.ndim == 3:
        return test.take(rows), rows
    keys = ((ours.astype(np.int64) * k + theirs) * k + test.true)[rows]
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    weights = np.asarray(np.bincount(kinds, test.weights[rows]), np.float64)
    return test.take(rows[firsts])._replace(weights=weights), rows[firsts]


def n_conditions_of(model: Any) -> int | None:
    """None for a model that cannot be read: a black box, or one of another library."""
    is_ours = isinstance(model, Model) and model.predictor.kind is not None
    return model.n_conditions if is_ours else None


def _read(values: Any, name: str, known: list[Any] | None) -> tuple[list[Any], Ints]:
    """The distinct labels, with 1 as "1" if that is how it is known, and each row's position."""
    labels, codes = read_labels(values, name)
    return spelt_as(labels.tolist(), np.array(known or [], object)), codes


def _classes_of(model: Any) -> list[Any] | None:
    if isinstance(model, Estimator):
        return list(model.classes.tolist())
    if (known := getattr(model, "classes_", None)) is None:
        return None
    labels = list(known) if isinstance(known, Iterable) else known
    return list(read_labels(labels, "the model's classes_")[0].tolist())


def _cost_fields(classes: Array, test: ScoredRows, predicted: Ints) -> dict[str, Any]:
    k, costs = len(classes), test.costs(predicted)

    def tally(values: Any) -> Floats:
        totals = np.bincount(predicted * k + test.true, values * test.real_weights, k * k)
        return np.asarray(totals.reshape(k, k), np.float64)

    confusion = tally(1.0)
    return {
        "classes": classes,
        "rows": float(test.weights.sum()),
        "mean_cost": test.mean(costs),
        "interval": test.cost_interval(predicted),
        "accuracy": float(confusion.trace() / confusion.sum()),
        "confusion": confusion,
        "confusion_costs": tally(costs),
        "mistakes": _mistakes(classes.tolist(), confusion, tally(costs - test.least_costs())),
    }


def _constant_fields(
    classes: Array, test: ScoredRows, predicted: Ints, max_share: dict[Any, float] | None
) -> dict[str, Any]:
    shares, labels = constant_shares(test, classes, max_share), classes.tolist()
    test, mix = test.with_mix(shares), len(classes)
    cost, constant_cost = test.mean(test.costs(predicted)), test.mean(test.costs(mix))
    return {
        "constant": labels[list(shares)[-1]],
        "constant_shares": tuple((labels[at], share) for at, share in shares.items()),
        "constant_cost": constant_cost,
        "saved": constant_cost - cost,
        "saved_interval": test.saving_interval(predicted, mix),
        "savings": savings(cost, constant_cost, test.mean(test.least_costs())),
        "_has_max_share": bool(max_share),
    }


def _mistakes(labels: list[Any], confusion: Floats, extra: Floats) -> tuple[Mistake, ...]:
    is_wrong = (confusion > 0) & (~np.eye(len(labels), dtype=bool) | (extra > 0))
    pairs = np.argwhere(is_wrong)[np.argsort(-extra[is_wrong], kind="stable")].tolist()
    shares = extra / (extra.sum() or 1.0)
    return tuple(
        Mistake(labels[i], labels[j], confusion.item(i, j), extra.item(i, j), shares.item(i, j))
        for i, j in pairs
    )
