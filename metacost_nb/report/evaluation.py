"""What one model costs on test rows, beside the best constant prediction."""

from __future__ import annotations

from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.checks import listed, muted, plain, shown, warn, whole_number
from metacost_nb.common.layout import Block, Report, TextTable, figure, percent, span
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted, name_text, weight_text
from metacost_nb.costs.forms import bind_costs
from metacost_nb.model.model import Estimator, Model, as_model, costs_of
from metacost_nb.report.baseline import (
    Baseline,
    baseline_text,
    by_least_risk,
    classes_of,
    constant_shares,
    decisions,
    gives_only_probabilities,
    probabilities_of,
    read_baseline,
    read_spelt,
    score_baseline,
    verdict,
)
from metacost_nb.report.by_rule import RuleScore, rates_shown, rule_scores, rule_table
from metacost_nb.report.discrimination import (
    MOST_CLASSES_RANKED,
    Ranking,
    calibration_table,
    ranking_lines,
    rankings,
)
from metacost_nb.report.means import Interval, ScoredRows, savings
from metacost_nb.report.segments import (
    Capacity,
    SegmentScore,
    column_of,
    read_periods,
    read_segments,
    review_periods,
    segment_scores,
    segment_tables,
    with_ratios,
    within_capacity,
)
from metacost_nb.table.class_shares import share_factors
from metacost_nb.table.labels import positions_in, sorted_labels, spelt_as
from metacost_nb.table.tables import as_table, is_vector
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
    rankings: tuple[Ranking, ...] = ()
    by_group: tuple[SegmentScore, ...] = ()
    by_period: tuple[SegmentScore, ...] = ()
    wanted: Any = None
    capacity: Capacity | None = None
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
        limited = self.constant_shares[:-1]
        parts = [
            f"{name_text(label)} for a random {100 * share:.3g}%, else " for label, share in limited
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
        return [block for blocks in self.sections().values() for block in blocks]

    def sections(self) -> dict[str, list[Block]]:
        """The printed report, by subject."""
        classes, ranking = self.classes.tolist(), ranking_lines(self.rankings)
        # A list's table by rule already sets each of its probabilities against the outcome.
        if len(self.rankings) == 1 and self._has_scores:
            ranking.append(calibration_table(self.rankings[0]))
        costs = [self._summary(), *baseline_text(self.baseline), self._confusion_table()]
        return {
            "cost": costs + self._mistakes_table(),
            "rules": rule_table(self.by_rule, classes, rated_classes(self)),
            "ranking": ranking,
            "groups": segment_tables(self.by_group, "group", classes, self.wanted),
            "periods": segment_tables(self.by_period, "period", classes, self.wanted),
        }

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
    classes, test, predicted, rules = decided_rows(model, X, y, C, class_shares, sample_weight)
    n_rows, k, free = len(predicted), len(classes), wanted_class(wanted, model, classes, test)
    other = (
        predicted if baseline is None else read_baseline(baseline, X, classes, test.matrix, n_rows)
    )
    groups = None if by is None else read_segments(column_of(by, "by", X, n_rows))
    time = None if time is None else column_of(time, "time", X, n_rows)
    with muted(UserWarning):  # predicting has given them
        is_needed = k <= MOST_CLASSES_RANKED or capacity is not None
        estimates = probabilities_of(model, X, classes) if is_needed else None
    limited, reviews = None, (-1, 1.0)
    with np.errstate(under="ignore"):
        if capacity is not None:
            limit, periods = whole_number(capacity, "capacity", least=0), review_periods(time)
            if estimates is None:
                raise ValueError("capacity needs a model with probabilities, to rank the cases by")
            flagged, predicted = (
                predicted,
                within_capacity(test, predicted, estimates, periods, free, limit),
            )
            if (
                baseline is not None
                and (theirs := probabilities_of(baseline, X, classes)) is not None
            ):
                other = within_capacity(test, other, theirs, periods, free, limit)
            counts = (float(test.real_weights[each != free].sum()) for each in (flagged, predicted))
            limited = Capacity(limit, *counts, test.mean(test.costs(flagged)))
            sizes = np.bincount(periods, test.real_weights)
            reviews = free, float(np.minimum(sizes, limit).sum() / sizes.sum())
        kinds = (0 if rules is None else rules.astype(np.int64) * k * k) + predicted * k + other
        merged, rows = test.merged(kinds)
        max_share = model.constraints.max_share if isinstance(model, Model) else None
        shares = constant_shares(merged, classes, max_share, reviews)
        is_ranked = estimates is not None and k <= MOST_CLASSES_RANKED
        return Evaluation(
            **_cost_fields(classes, merged, predicted[rows]),
            **_constant_fields(classes, merged, predicted[rows], shares),
            n_conditions=n_conditions_of(model),
            by_rule=() if rules is None else rule_scores(model, merged, rules[rows], classes),
            baseline=None
            if baseline is None
            else score_baseline(other[rows], merged, predicted[rows]),
            rankings=rankings(test, estimates, classes, free)
            if is_ranked and estimates is not None
            else (),
            by_group=with_ratios(segment_scores(test, predicted, *groups), free) if groups else (),
            by_period=() if time is None else segment_scores(test, predicted, *read_periods(time)),
            wanted=classes.tolist()[free],
            capacity=limited,
            _is_reweighted=class_shares is not None,
            _was_fitted_with_shares=isinstance(model, Estimator)
            and model.class_factors is not None,
            _has_max_share=bool(max_share),
            _has_scores=rules is None or model.form == "scorecard",
        )


def wanted_class(wanted: Any, model: Any, classes: Array, test: ScoredRows) -> int:
    """By default the last in the model's `order`, or the true class that is cheapest to miss."""
    if wanted is None and isinstance(model, Model) and model.constraints.order:
        wanted = model.constraints.order[-1]
    if wanted is not None:
        if (
            is_vector(wanted)
            or (at := positions_in(classes, spelt_as([plain(wanted)], classes))[0]) < 0
        ):
            raise ValueError(f"wanted is {shown(wanted)}, but the classes are {listed(classes)}")
        return int(at)
    totals, worst = (
        np.bincount(test.true, test.real_weights),
        test.matrix.max(axis=-2, keepdims=True),
    )
    stakes = test._replace(matrix=worst).costs(0) - test.least_costs()
    means = np.bincount(test.true, stakes * test.real_weights) / np.where(totals, totals, 1)
    # On a tie, which rounding must not break, it is the commonest.
    return int(min(np.flatnonzero(totals), key=lambda j: (float(f"{means[j]:.9g}"), -totals[j])))


class DecidedRows(NamedTuple):
    """Test rows, those without weight too, and what a model makes of each."""

    classes: Array  # of the model, the labels and the costs together
    test: ScoredRows
    predicted: Ints
    rules: Ints | None  # the printed number of each row's rule, if the model is a list


def decided_rows(
    model: Any, X: Any, y: Any, C: Any, class_shares: Any, sample_weight: Any
) -> DecidedRows:
    if not isinstance(model, Estimator) and not callable(getattr(model, "predict", None)):
        as_model(model)
    C, known = costs_of(model, C), classes_of(model)
    labels, true = read_spelt(y, "y", known)
    if len(true) == 0:
        raise ValueError("y has no rows to score")
    if gives_only_probabilities(model):  # it predicts below, once the costs are known
        given, predicted, rules = known or [], np.zeros(as_table(X).n_rows, np.intp), None
    else:
        given, predicted, rules = decisions(model, X, "the model", None)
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
    return DecidedRows(classes, test, predicted, rules)


def n_conditions_of(model: Any) -> int | None:
    """None for a model that cannot be read: a black box, or one of another library."""
    is_ours = isinstance(model, Model) and model.predictor.kind is not None
    return model.n_conditions if is_ours else None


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
    classes: Array, test: ScoredRows, predicted: Ints, shares: dict[int, float]
) -> dict[str, Any]:
    test, mix, labels = test.with_mix(shares), len(classes), classes.tolist()
    cost, constant_cost = test.mean(test.costs(predicted)), test.mean(test.costs(mix))
    return {
        "constant": labels[list(shares)[-1]],
        "constant_shares": tuple((labels[at], share) for at, share in shares.items()),
        "constant_cost": constant_cost,
        "saved": constant_cost - cost,
        "saved_interval": test.saving_interval(predicted, mix),
        "savings": savings(cost, constant_cost, test.mean(test.least_costs())),
    }


def _mistakes(labels: list[Any], confusion: Floats, extra: Floats) -> tuple[Mistake, ...]:
    is_wrong = (confusion > 0) & (~np.eye(len(labels), dtype=bool) | (extra > 0))
    pairs = np.argwhere(is_wrong)[np.argsort(-extra[is_wrong], kind="stable")].tolist()
    shares = extra / (extra.sum() or 1.0)
    return tuple(
        Mistake(labels[i], labels[j], confusion.item(i, j), extra.item(i, j), shares.item(i, j))
        for i, j in pairs
    )
