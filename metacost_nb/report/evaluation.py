"""What one model costs on test rows, beside the best constant prediction."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed, warn
from metacost_nb.common.layout import Block, TextTable
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted, name_text, weight_text
from metacost_nb.costs.forms import bind_costs
from metacost_nb.costs.scores import row_costs, shifted, weighted_mean, with_room
from metacost_nb.model.model import Model, as_model, costs_of
from metacost_nb.report.layout import Report, figure, jsonable, percent
from metacost_nb.report.means import interval, savings
from metacost_nb.table.labels import positions_in, read_labels, sorted_labels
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
    would save, or NaN if that is nothing. Both intervals are 95%.
    """

    classes: Array
    rows: float
    mean_cost: float
    interval: tuple[float, float]
    accuracy: float
    constant: Any
    constant_cost: float
    saved: float
    saved_interval: tuple[float, float]
    savings: float
    confusion: Floats
    confusion_costs: Floats
    mistakes: tuple[Mistake, ...]

    def to_dict(self) -> dict[str, Any]:
        return {**jsonable(vars(self)), "axes": ["predicted", "true"]}

    def _classes_shown(self) -> tuple[Ints, Ints]:
        """The classes worth a row of the confusion table, and those worth a column."""
        is_true = self.confusion.any(axis=0)
        return np.flatnonzero(is_true | self.confusion.any(axis=1)), np.flatnonzero(is_true)

    def _blocks(self) -> list[Block]:
        return [self._summary(), self._confusion_table(), *self._mistakes_table()]

    def _summary(self) -> str:
        low, high = self.saved_interval
        if low > 0:
            verdict = "The model beats the constant prediction."
        elif high < 0:
            verdict = "The constant prediction beats the model."
        else:
            verdict = "These rows do not show that the model beats the constant prediction."
        return (
            f"Mean cost {figure(self.mean_cost)} (95% interval {_span(self.interval)}) on "
            f"{counted(self.rows, 'row')}; accuracy {percent(self.accuracy)}.\n"
            f"The best constant prediction for these rows, {name_text(self.constant)}, costs "
            f"{figure(self.constant_cost)}.\n"
            f"Savings over it: {percent(self.savings)}, or {figure(self.saved)} a row "
            f"(95% interval {_span(self.saved_interval)}).\n{verdict}"
        )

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


def evaluate(model: Any, X: Any, y: Any, C: Any = None, *, sample_weight: Any = None) -> Evaluation:
    """Report what a model costs on rows that it has not seen, under `C` or else its own costs.

    `model` is a `Model`, or anything else with `predict`. A weight counts rows.
    """
    if not callable(getattr(model, "predict", None)):
        as_model(model)
    C, (labels, true) = costs_of(model, C), read_labels(y)
    if len(true) == 0:
        raise ValueError("y has no rows to score")
    given, predicted = read_labels(model.predict(X), "the result of the model's predict")
    if len(predicted) != len(true):
        source = "X has" if isinstance(model, Model) else "the model's predict gave"
        raise ValueError(f"{source} {len(predicted)} rows, but y has {len(true)} labels")
    weights = read_weights(sample_weight, len(true))
    classes, matrix = _costs_over(model, labels, given, C, len(true))
    predicted, true = positions_in(classes, given)[predicted], positions_in(classes, labels)[true]
    used = np.flatnonzero(weights)
    matrix = matrix[used] if matrix.ndim == 3 else matrix
    with np.errstate(under="ignore"):
        return _scored(classes, matrix, predicted[used], true[used], weights[used])


def best_constant(matrix: Floats, true: Ints, weights: Floats) -> int:
    """The class that is cheapest to predict for every one of these rows."""
    with np.errstate(under="ignore"):
        shares = weights / weights.sum()
        if matrix.ndim == 3:
            return int((shares @ with_room(matrix[np.arange(len(true)), :, true])[0]).argmin())
        matrix, _ = with_room(matrix)
        return int((matrix @ np.bincount(true, shares, len(matrix))).argmin())


def least_costs(matrix: Floats, true: Ints) -> Floats:
    """What each row would cost with its best prediction."""
    least = matrix.min(axis=-2)
    return np.asarray(least[np.arange(len(true)), true] if matrix.ndim == 3 else least[true])


def _costs_over(model: Any, labels: Array, given: Array, C: Any, n: int) -> tuple[Array, Floats]:
    known = _classes_of(model)
    named = known or []
    every = sorted_labels([*named, *given.tolist(), *labels.tolist()], "the model with y")
    bound = bind_costs(C, every, n, allow_absent=known is None)
    if named and (unknown := [label for label in labels.tolist() if label not in named]):
        warn(f"y has {listed(unknown)}, which the model never predicts; it knows {listed(named)}")
    return bound


def _classes_of(model: Any) -> list[Any] | None:
    if isinstance(model, Model):
        return list(model.classes.tolist())
    if (known := getattr(model, "classes_", None)) is None:
        return None
    labels = list(known) if isinstance(known, Iterable) else known
    return list(read_labels(labels, "the model's classes_")[0].tolist())


def _scored(
    classes: Array, matrix: Floats, predicted: Ints, true: Ints, weights: Floats
) -> Evaluation:
    constant, k = best_constant(matrix, true, weights), len(classes)
    matrix, power = with_room(matrix)
    costs, least = row_costs(matrix, predicted, true), least_costs(matrix, true)
    constant_costs = row_costs(matrix, np.full(len(true), constant), true)
    cost, constant_cost = weighted_mean(costs, weights), weighted_mean(constant_costs, weights)
    possible = matrix[..., np.unique(predicted), :]
    possible_savings = matrix[..., [constant], :] - possible

    def tally(values: Any) -> Floats:
        totals = np.bincount(predicted * k + true, values * weights, k * k)
        return np.asarray(totals.reshape(k, k), np.float64)

    def in_own_unit(figures: Any) -> Any:
        return shifted(figures, power).tolist()

    confusion = tally(1.0)
    return Evaluation(
        classes=classes,
        rows=float(weights.sum()),
        mean_cost=in_own_unit(cost),
        interval=tuple(in_own_unit(interval(costs, weights, possible))),
        accuracy=float(confusion.trace() / confusion.sum()),
        constant=classes.tolist()[constant],
        constant_cost=in_own_unit(constant_cost),
        saved=in_own_unit(constant_cost - cost),
        saved_interval=tuple(
            in_own_unit(interval(constant_costs - costs, weights, possible_savings))
        ),
        savings=savings(cost, constant_cost, weighted_mean(least, weights)),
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


def _span(ends: tuple[float, float]) -> str:
    return f"{figure(ends[0], 3)} to {figure(ends[1], 3)}"
