"""What one model costs on test rows, beside the best constant prediction."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, replaced
from metacost_nb.common.checks import listed, warn
from metacost_nb.common.layout import Block, TextTable
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted, name_text, weight_text
from metacost_nb.costs.forms import bind_costs
from metacost_nb.costs.scores import shifted, with_room
from metacost_nb.distilling.teacher.fitting import Teacher
from metacost_nb.metacost.bagging import Bag
from metacost_nb.model.model import Estimator, Model, as_model, costs_of
from metacost_nb.report.baseline import (
    Baseline,
    baseline_text,
    by_least_risk,
    gives_only_probabilities,
    read_baseline,
    score_baseline,
    verdict,
)
from metacost_nb.report.by_rule import RuleScore, rule_scores, rule_table
from metacost_nb.report.layout import Report, figure, jsonable, percent, span
from metacost_nb.report.means import Interval, ScoredRows, savings
from metacost_nb.rules.deciding import deciding_rule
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
    tables hold reweighted rows. `by_rule` is empty unless the model is a rule list.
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
    _is_reweighted: bool = False
    _was_fitted_with_shares: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {**jsonable(self._public_fields()), "axes": ["predicted", "true"]}

    def _classes_shown(self) -> tuple[Ints, Ints]:
        """The classes worth a row of the confusion table, and those worth a column."""
        is_true = self.confusion.any(axis=0)
        return np.flatnonzero(is_true | self.confusion.any(axis=1)), np.flatnonzero(is_true)

    def _blocks(self) -> list[Block]:
        blocks = [self._summary(), *baseline_text(self.baseline), self._confusion_table()]
        blocks += self._mistakes_table()
        if self.by_rule[1:]:
            blocks += rule_table(self.by_rule, self.classes.tolist(), self.confusion.sum(axis=0))
        return blocks

    def _summary(self) -> str:
        lines = [
            f"Mean cost {figure(self.mean_cost)} (95% interval {span(self.interval)}) on "
            f"{counted(self.rows, 'row')}; accuracy {percent(self.accuracy)}.",
            f"The best constant prediction for these rows, {name_text(self.constant)}, costs "
            f"{figure(self.constant_cost)}.",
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
        predictions, truths = self._classes_shown()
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
    if not isinstance(model, Estimator) and not callable(getattr(model, "predict", None)):
        as_model(model)
    C, known = costs_of(model, C), _classes_of(model)
    labels, true = _read(y, "y", known)
    if len(true) == 0:
        raise ValueError("y has no rows to score")
    rules = model._predictor if isinstance(model, Model) else None
    if isinstance(rules, RuleList):
        deciders = deciding_rule(model, X)  # 0, the default, then indexes the last label
        given, predicted = model.classes.tolist(), rules.labels[deciders - 1]
    elif gives_only_probabilities(model):  # it predicts below, once the costs are known
        given, predicted = model.classes.tolist(), np.zeros(as_table(X).n_rows, np.int64)
    else:
        given, predicted = _read(model.predict(X), "the result of the model's predict", None)
    if len(predicted) != len(true):
        source = "X has" if isinstance(model, Estimator) else "the model's predict gave"
        raise ValueError(f"{source} {len(predicted)} rows, but y has {len(true)} labels")
    weights = read_weights(sample_weight, len(true))
    every = sorted_labels([*(known or []), *given, *labels], "the model with y")
    schema = model._schema if isinstance(model, Estimator) else None
    classes, matrix = bind_costs(C, every, len(true), allow_absent=not known, X=X, schema=schema)
    if known and (unknown := [label for label in labels if label not in known]):
        warn(f"y has {listed(unknown)}, which the model never predicts; it knows {listed(known)}")
    predicted, true = positions_in(classes, given)[predicted], positions_in(classes, labels)[true]
    if gives_only_probabilities(model):
        predicted = by_least_risk(model, X, classes, matrix)

    totals: Array = np.bincount(true, weights, len(classes))
    factors = share_factors(class_shares, classes, totals)
    other = (
        predicted if baseline is None else read_baseline(baseline, X, classes, matrix, len(true))
    )
    rows = np.flatnonzero(weights)
    if matrix.ndim == 2:  # rows that are alike in all that is scored count as one heavier row
        k = len(classes)
        outcomes = deciders if isinstance(rules, RuleList) else predicted
        keys = ((outcomes * k + other) * k + true)[rows]
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        weights[rows[firsts]] = np.bincount(kinds, weights[rows])
        rows = rows[firsts]
    ones = np.ones(len(classes))
    test = ScoredRows(matrix, true, weights, ones if factors is None else factors).take(rows)
    matrix, power = with_room(test.matrix)
    test, predicted = test._replace(matrix=matrix), predicted[rows]
    more = {"_is_reweighted": factors is not None, "n_conditions": n_conditions_of(model)}
    more["_was_fitted_with_shares"] = _has_class_shares(model)
    with np.errstate(under="ignore"):
        report = replaced(_scored(classes, test, power, predicted), **more)
        if baseline is not None:
            report = replaced(report, baseline=score_baseline(other[rows], test, power, predicted))
        if isinstance(rules, RuleList):
            said = positions_in(classes, given)[rules.labels]
            scores = rule_scores(test, power, deciders[rows], said, classes.tolist())
            report = replaced(report, by_rule=scores)
    return report


def n_conditions_of(model: Any) -> int | None:
    """None for a model that cannot be read: a black box, or one of another library."""
    is_ours = isinstance(model, Model) and model._predictor.kind is not None
    return model.n_conditions if is_ours else None


def _has_class_shares(model: Any) -> bool:
    if isinstance(model, Teacher):
        return model._class_factors is not None
    if isinstance(model, Bag):
        return model._recipe.class_factors is not None
    profile = model._profile if isinstance(model, Model) else None
    return profile is not None and profile.class_factors is not None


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


def _scored(classes: Array, test: ScoredRows, power: int, predicted: Ints) -> Evaluation:
    """The costs of `test` are in units of 2**power."""
    constant, k, true, weights = test.best_constant(), len(classes), test.true, test.real_weights
    costs, least = test.costs(predicted), test.least_costs()
    cost, constant_cost = test.mean(costs), test.mean(test.costs(constant))

    def tally(values: Any) -> Floats:
        totals = np.bincount(predicted * k + true, values * weights, k * k)
        return np.asarray(totals.reshape(k, k), np.float64)

    def in_own_unit(figures: Any) -> Any:
        return shifted(figures, power).tolist()

    confusion = tally(1.0)
    return Evaluation(
        classes=classes,
        rows=float(test.weights.sum()),
        mean_cost=in_own_unit(cost),
        interval=tuple(in_own_unit(test.cost_interval(predicted))),
        accuracy=float(confusion.trace() / confusion.sum()),
        constant=classes.tolist()[constant],
        constant_cost=in_own_unit(constant_cost),
        saved=in_own_unit(constant_cost - cost),
        saved_interval=tuple(in_own_unit(test.saving_interval(predicted, constant))),
        savings=savings(cost, constant_cost, test.mean(least)),
        confusion=confusion,
        confusion_costs=shifted(tally(costs), power),
        mistakes=_mistakes(classes.tolist(), confusion, tally(costs - least), power),
    )


def _mistakes(
    labels: list[Any], confusion: Floats, extra: Floats, power: int
) -> tuple[Mistake, ...]:
    """`extra` is in units of 2**power."""
    is_wrong = (confusion > 0) & (~np.eye(len(labels), dtype=bool) | (extra > 0))
    pairs = np.argwhere(is_wrong)[np.argsort(-extra[is_wrong], kind="stable")].tolist()
    costs, shares = shifted(extra, power), extra / (extra.sum() or 1.0)
    return tuple(
        Mistake(labels[i], labels[j], confusion.item(i, j), costs.item(i, j), shares.item(i, j))
        for i, j in pairs
    )
