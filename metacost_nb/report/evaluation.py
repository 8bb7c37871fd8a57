"""What one model costs on test rows, beside the best constant prediction."""

from __future__ import annotations

from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, replaced
from metacost_nb.common.layout import Block, Report, TextTable, figure, percent, span
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted, name_text, weight_text
from metacost_nb.model.model import Estimator, Model
from metacost_nb.report import segments
from metacost_nb.report.by_rule import RuleScore, rates_shown, rule_scores, rule_table
from metacost_nb.report.decisions import (
    DecidedRows,
    decided_by,
    decided_rows,
    n_conditions_of,
    probabilities_of,
    wanted_class,
)
from metacost_nb.report.discrimination import MOST_CLASSES_RANKED, Ranking, ranking_tables, rankings
from metacost_nb.report.means import Interval, ScoredRows, savings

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
    rankings: tuple[Ranking, ...] = ()
    by_group: tuple[segments.SegmentScore, ...] = ()
    by_period: tuple[segments.SegmentScore, ...] = ()
    wanted: Any = None
    capacity: segments.Capacity | None = None
    _is_reweighted: bool = False
    _was_fitted_with_shares: bool = False
    _has_max_share: bool = False
    _has_scores: bool = False  # whether its probabilities are finer than its rules

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "auc": self.auc, "ks": self.ks, "axes": ["predicted", "true"]}

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve: a mean over `rankings`, or None if it ranks nothing."""
        return fmean(ranking.auc for ranking in self.rankings) if self.rankings else None

    @property
    def ks(self) -> float | None:
        """The Kolmogorov-Smirnov distance, likewise."""
        return fmean(ranking.ks for ranking in self.rankings) if self.rankings else None

    @property
    def constant_text(self) -> str:
        """The constant prediction in words."""
        parts = [
            f"{name_text(c)} for a random {100 * s:.3g}%" for c, s in self.constant_shares[:-1]
        ]
        return ", else ".join([*parts, name_text(self.constant)])

    @property
    def constant_accuracy(self) -> float:
        shares, rows = dict(self.constant_shares or [(self.constant, 1)]), self.confusion.sum(0)
        return float(np.average([shares.get(c, 0) for c in self.classes.tolist()], weights=rows))

    def _blocks(self) -> list[Block]:
        return [block for blocks in sections(self).values() for block in blocks]

    def _summary(self) -> str:
        within = " within capacity" if self.capacity else " within max_share" * self._has_max_share
        lines = [
            f"Mean cost {figure(self.mean_cost)} (95% interval {span(self.interval)}) on "
            f"{counted(self.rows, 'row')}; accuracy {percent(self.accuracy)}.",
            f"The best constant prediction for these rows{within}, {self.constant_text}, "
            f"costs {figure(self.constant_cost)}.",
            f"Savings over it: {percent(self.savings)}, or {figure(self.saved)} a row "
            f"(95% interval {span(self.saved_interval)}).",
            verdict(self.saved_interval, "constant prediction"),
        ]
        if limited := self.capacity:
            lines.append(
                f"With room for {counted(limited.limit, 'review')} a period, "
                f"{weight_text(limited.reviewed)} of the {counted(limited.flagged, 'flagged row')} "
                f"are reviewed; the rest get {name_text(self.wanted)}.\n"
                f"Without that limit the cost is {figure(limited.unlimited_cost)}."
            )
        if self.n_conditions:
            lines.append(f"The model has {counted(self.n_conditions, 'condition')}.")
        if self._is_reweighted:
            lines.append("Costs, rates and shares are reweighted to the given class shares.")
        elif self._was_fitted_with_shares:
            lines.append(
                "The model was fitted with class shares, but these rows are scored as they are; "
                "if they were sampled by class too, give the class shares again."
            )
        if other := self.baseline:
            lines.append(
                f"\nThe baseline costs {figure(other.mean_cost)}; the model decides "
                f"{percent(other.changed)} of the rows differently.\n"
                f"Savings over it: {figure(other.saved)} a row (paired 95% interval "
                f"{span(other.saved_interval)}).\n{verdict(other.saved_interval, 'baseline')}"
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
        first, rest = self.mistakes[:_MOST_MISTAKES_SHOWN], self.mistakes[_MOST_MISTAKES_SHOWN:]
        lines = [(name_text(m.predicted), name_text(m.true), m[2:]) for m in first]
        if rest:
            lines.append((f"({len(rest):,} more)", "", np.sum([m[2:] for m in rest], axis=0)))
        rows = [[a, b, weight_text(n), figure(cost), percent(s)] for a, b, (n, cost, s) in lines]
        header = ["predicted", "true", "rows", "extra cost", "share"]
        return ["Where the cost comes from:", TextTable(header, rows, n_text_columns=2)]


def sections(report: Evaluation) -> dict[str, list[Block]]:
    """The printed report, by subject."""
    classes = report.classes.tolist()
    return {
        "cost": [report._summary(), report._confusion_table(), *report._mistakes_table()],
        "rules": rule_table(report.by_rule, classes, rated_classes(report)),
        # A plain list's table by rule already sets each of its estimates against the outcome.
        "ranking": ranking_tables(report.rankings, with_calibration=report._has_scores),
        "groups": segments.segment_tables(report.by_group, "group", classes, report.wanted),
        "periods": segments.segment_tables(report.by_period, "period", classes, report.wanted),
    }


def verdict(saved: Interval, other: str) -> str:
    if saved[0] > 0:
        return f"The model beats the {other}."
    if saved[1] < 0:
        return f"The {other} beats the model."
    return f"These rows do not show that the model beats the {other}."


def rated_classes(report: Evaluation) -> list[int]:
    """The true classes whose rates are shown for each rule."""
    wanted = -1 if report.wanted is None else report.classes.tolist().index(report.wanted)
    return rates_shown(report.confusion.sum(axis=0), wanted)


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
    by: Any = None,
    time: Any = None,
    capacity: int | None = None,
    wanted: Any = None,
    class_shares: Any = None,
    sample_weight: Any = None,
) -> Evaluation:
    """Report what a model costs on rows that it has not seen, under `C` or else its own costs.

    `model` is a `Model`, anything else with `predict`, or a `Teacher` or `Bag`, which predicts the
    class of least expected cost. `baseline` is another such model, or a decision for each row,
    such as today's policy. `class_shares` gives the real base rates, like `{"bad": 0.02}`, if the
    rows were sampled by class. A weight counts rows.

    `by` and `time` each give a value for every row, or name a column of `X`, for figures by group
    and by period. `wanted` is the decision that a case would like, and that needs no review. With
    `capacity`, only so many rows in each period get another one: those of greatest expected saving.
    """
    ours = decided_rows(model, X, y, C, class_shares, sample_weight)
    classes, test, predicted, _ = ours
    other = predicted if baseline is None else decided_by(baseline, "baseline", X, ours).predicted
    by = None if by is None else segments.column_of(by, "by", X, len(predicted))
    time = None if time is None else segments.column_of(time, "time", X, len(predicted))
    is_ranked = len(classes) <= MOST_CLASSES_RANKED
    estimates = probabilities_of(model, X, classes) if is_ranked or capacity is not None else None
    limits = (model.constraints.max_share if isinstance(model, Model) else None) or {}
    max_share = {classes.tolist().index(label): share for label, share in limits.items()}
    with np.errstate(under="ignore"):
        free = wanted_class(wanted, model, ours)
        more: dict[str, Any] = {"wanted": classes.tolist()[free], "_has_max_share": bool(limits)}
        if capacity is None:
            shares = test.constant_shares(max_share)
        elif estimates is None:
            raise ValueError("capacity needs a model with probabilities, to rank the cases by")
        else:
            reviews = segments.Reviews(capacity, time, test, free)
            predicted = reviews.limited(predicted, estimates)
            theirs = probabilities_of(baseline, X, classes)  # without them, the first rows stand
            other = reviews.limited(other, 0 * estimates if theirs is None else theirs)
            shares = test.constant_shares(max_share, free, reviews.room)
            more["capacity"] = reviews.capacity(ours.predicted, predicted)
        if by is not None:
            scores = segments.segment_scores(test, predicted, *segments.read_groups(by))
            more["by_group"] = segments.with_ratios(scores, free)
        if time is not None:
            more["by_period"] = segments.segment_scores(
                test, predicted, *segments.read_periods(time)
            )
        if is_ranked and estimates is not None:
            more["rankings"] = rankings(test, estimates, classes, free)
        more["_is_reweighted"] = class_shares is not None
        if baseline is not None:
            more["baseline"] = against(test, predicted, other)
        return replaced(_scored(model, ours._replace(predicted=predicted), shares), **more)


def _scored(model: Any, ours: DecidedRows, shares: dict[int, float]) -> Evaluation:
    """`shares` are the constant's."""
    classes, test, predicted, rules = ours
    k, labels = len(classes), classes.tolist()
    kinds = predicted if rules is None else rules * k + predicted
    test, rows = test.merged(kinds)
    mixed = test.with_mix(shares)  # in which prediction k is the constant's
    predicted, least = predicted[rows], test.least_costs()
    costs = test.costs(predicted)
    cost, constant_cost = test.mean(costs), test.mean(mixed.costs(k))

    def tally(values: Any) -> Floats:
        totals = np.bincount(predicted * k + test.true, values * test.real_weights, k * k)
        return np.asarray(totals.reshape(k, k), np.float64)

    confusion = tally(1.0)
    return Evaluation(
        classes=classes,
        rows=float(test.weights.sum()),
        mean_cost=cost,
        interval=test.cost_interval(predicted),
        accuracy=float(confusion.trace() / confusion.sum()),
        constant=labels[list(shares)[-1]],
        constant_shares=tuple((labels[at], share) for at, share in shares.items()),
        constant_cost=constant_cost,
        saved=constant_cost - cost,
        saved_interval=mixed.saving_interval(predicted, k),
        savings=savings(cost, constant_cost, test.mean(least)),
        confusion=confusion,
        confusion_costs=tally(costs),
        mistakes=_mistakes(labels, confusion, tally(costs - least)),
        n_conditions=n_conditions_of(model),
        by_rule=() if rules is None else rule_scores(model, test, rules[rows], classes),
        _was_fitted_with_shares=isinstance(model, Estimator) and model.class_factors is not None,
        _has_scores=rules is None or model.form == "scorecard",
    )


def against(test: ScoredRows, predicted: Ints, other: Ints) -> Baseline:
    test, rows = test.merged(predicted * len(test.factors) + other)
    predicted, other = predicted[rows], other[rows]
    cost = test.mean(test.costs(other))
    return Baseline(
        mean_cost=cost,
        accuracy=test.mean(1.0 * (other == test.true)),
        changed=test.mean(1.0 * (other != predicted)),
        saved=cost - test.mean(test.costs(predicted)),
        saved_interval=test.saving_interval(predicted, other),
    )


def _mistakes(labels: list[Any], confusion: Floats, extra: Floats) -> tuple[Mistake, ...]:
    is_wrong = (confusion > 0) & (~np.eye(len(labels), dtype=bool) | (extra > 0))
    pairs = np.argwhere(is_wrong)[np.argsort(-extra[is_wrong], kind="stable")].tolist()
    shares = extra / (extra.sum() or 1.0)
    return tuple(
        Mistake(labels[i], labels[j], confusion.item(i, j), extra.item(i, j), shares.item(i, j))
        for i, j in pairs
    )
