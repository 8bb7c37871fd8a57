"""One bag or teacher refitted over a range of costs, for when the right ones are not known."""

from __future__ import annotations

from numbers import Number
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import (
    ConstantModelWarning,
    listed,
    muted,
    number_array,
    plain,
    shown,
    warn,
)
from metacost_nb.common.layout import Block, Report, TextTable, figure, percent
from metacost_nb.common.wording import counted, name_text
from metacost_nb.costs.forms import Costs, as_named_costs, bind_costs, with_costs
from metacost_nb.distilling.fitting import distill
from metacost_nb.distilling.teacher.fitting import Teacher
from metacost_nb.metacost.bagging import Bag
from metacost_nb.metacost.fitting import refit
from metacost_nb.model.model import Model
from metacost_nb.report.evaluation import Evaluation, evaluate
from metacost_nb.table.labels import positions_in, read_labels
from metacost_nb.table.tables import is_vector

MAX_RATIOS = 1000  # each is a fit, and a model kept in the result
_RATIOS = (0.5, 1, 2, 3, 5, 10, 20, 50)


class Sweep(Report):
    """The result of `sweep`. Each array and tuple has an entry for each of the rising `ratios`.

    A model's cost, and the constant prediction's, are under that model's own ratio.
    """

    positive: Any
    ratios: Floats
    mean_cost: Floats
    constant_cost: Floats
    savings: Floats
    true_positive_rate: Floats
    false_positive_rate: Floats
    size: Array
    models: tuple[Model, ...]
    evaluations: tuple[Evaluation, ...]

    @property
    def n_conditions(self) -> Array:
        """The number of conditions in each model."""
        return np.array([model.n_conditions for model in self.models])

    def to_dict(self) -> dict[str, Any]:
        values = {name: value for name, value in super().to_dict().items() if name != "models"}
        return {**values, "n_conditions": self.n_conditions.tolist()}

    def _blocks(self) -> list[Block]:
        columns = {
            "ratio": map(figure, self.ratios),
            "cost": map(figure, self.mean_cost),
            "constant": map(figure, self.constant_cost),
            "savings": map(percent, self.savings),
            "caught (TPR)": map(percent, self.true_positive_rate),
            "false alarms (FPR)": map(percent, self.false_positive_rate),
            "size": map(str, self.size),
            "conditions": map(str, self.n_conditions),
        }
        return [
            f"Mean cost on {counted(self.evaluations[0].rows, 'row')}, with the cost of missing "
            f"{name_text(self.positive)} multiplied by each ratio.",
            TextTable(list(columns), list(zip(*columns.values(), strict=True)), n_text_columns=0),
        ]


def sweep(
    bag: Bag | Teacher,
    X: Any,
    y: Any,
    C: Any = None,
    *,
    positive: Any = None,
    ratios: Any = _RATIOS,
    class_shares: Any = None,
    sample_weight: Any = None,
) -> Sweep:
    """Refit a bag as the cost of missing one class varies, and score each model on test rows.

    `bag` may also be a `Teacher`, from which a list is distilled for each ratio. `X` and `y` must
    be rows that it has not seen. Each ratio multiplies the extra cost of missing `positive`, by
    default the rarest class in training. Without `C`, every mistake starts at 1. `class_shares`
    gives the real base rates, if these test rows were sampled by class.
    """
    if not isinstance(bag, (Bag, Teacher)):
        raise TypeError(
            f"sweep needs the result of bag(X, y) or fit_teacher(X, y), not a {type(bag).__name__}"
        )
    ratios, positive = _checked_ratios(ratios), _positive_class(bag, positive)
    C = as_named_costs({} if C is None else C)
    if (number_array(C, "C") if is_vector(C) else getattr(C, "matrix", np.eye(1))).ndim == 3:
        raise ValueError("sweep takes one cost matrix or formulas, not a matrix for each row")
    classes, in_training, stated = with_costs(bag.training, C)[1]
    in_test = bind_costs(stated, classes, len(read_labels(y)[1]), X=X, schema=bag.schema)[1]
    if np.array_equal(bag.encode(X)[0].matrix, bag.training.matrix, equal_nan=True):
        warn("X is the bag's own training rows, so the costs will look too low; pass test rows")
    at, models, reports = int(positions_in(classes, [positive])[0]), [], []
    for ratio in ratios.tolist():
        fitted_for, scored_by = (
            Costs(classes, _scaled(m, at, ratio)) for m in (in_training, in_test)
        )
        with muted(ConstantModelWarning):  # as the ends of a sweep often do
            if isinstance(bag, Bag):
                models.append(refit(bag, fitted_for))
            else:
                models.append(distill(bag.training, None, fitted_for, teacher=bag))
        weighting = {"class_shares": class_shares, "sample_weight": sample_weight}
        reports.append(evaluate(models[-1], X, y, scored_by, **weighting))
    rates = np.array([_roc_point(report.confusion, at) for report in reports])
    return Sweep(
        positive=classes.tolist()[at],
        ratios=ratios,
        mean_cost=np.array([report.mean_cost for report in reports]),
        constant_cost=np.array([report.constant_cost for report in reports]),
        savings=np.array([report.savings for report in reports]),
        true_positive_rate=rates[:, 0],
        false_positive_rate=rates[:, 1],
        size=np.array([model.size for model in models]),
        models=tuple(models),
        evaluations=tuple(reports),
    )


def _checked_ratios(given: Any) -> Floats:
    ratios = number_array(given, "ratios")
    if ratios.ndim != 1 or not 0 < len(ratios) <= MAX_RATIOS or (ratios <= 0).any():
        raise ValueError(
            f"ratios must be a list of 1 to {MAX_RATIOS:,} numbers above 0, not {shown(given)}"
        )
    return np.unique(ratios)


def _positive_class(bag: Bag | Teacher, positive: Any) -> Any:
    labels = bag.classes.tolist()
    if positive is None:
        weights = bag.training.sample.class_weights()
        return labels[np.where(weights > 0, weights, np.inf).argmin()]
    if not isinstance(plain(positive), (str, Number)) or plain(positive) not in labels:
        raise ValueError(f"positive is {shown(positive)}, but the classes are {listed(labels)}")
    return plain(positive)


def _scaled(matrix: Floats, at: int, ratio: float) -> Floats:
    scaled, right = matrix.copy(), matrix[..., [at], at]
    with np.errstate(over="ignore", under="ignore"):
        scaled[..., at] = right + ratio * (matrix[..., at] - right)
    return number_array(scaled, f"at ratio {ratio:g}, C")


def _roc_point(confusion: Floats, at: int) -> tuple[float, float]:
    """The shares of this class, and of the others, that were given it. NaN if there are none."""
    others = np.delete(confusion, at, axis=1)
    with np.errstate(invalid="ignore", under="ignore"):
        return confusion[at, at] / confusion[:, at].sum(), others[at].sum() / others.sum()
