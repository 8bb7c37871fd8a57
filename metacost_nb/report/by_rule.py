"""How each rule of a list did on test rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.layout import Block, TextTable, figure, percent, span
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import name_text, weight_text
from metacost_nb.model.model import Model
from metacost_nb.report.means import Interval, ScoredRows
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.labels import positions_in

# A printed table should fit on a screen.
_MOST_RULES_SHOWN = 40
_MOST_RATES_SHOWN = 3


@pickled
class RuleScore(NamedTuple):
    """The test rows that one rule decides. `rule` is its printed number, or 0 for the default.

    `rates` and `rate_intervals` follow the classes. All figures are NaN for a rule with no rows.
    """

    rule: int
    predicted: Any
    rows: float
    share: float
    rates: tuple[float, ...]
    rate_intervals: tuple[Interval, ...]
    mean_cost: float
    interval: Interval


def training_counts(model: Model) -> Floats:
    """Rules x classes: the training rows that each rule of a list decided, at the real shares."""
    assert isinstance(model.predictor, RuleList)
    factors = 1.0 if model.class_factors is None else model.class_factors
    with np.errstate(under="ignore"):
        return np.asarray(model.predictor.counts * factors)


def rule_scores(
    model: Model, test: ScoredRows, deciders: Ints, every_class: Array
) -> tuple[RuleScore, ...]:
    """`deciders` is the position of each row's rule, the default's being last."""
    assert isinstance(model.predictor, RuleList)
    classes, labels = (
        every_class.tolist(),
        positions_in(every_class, model.classes)[model.predictor.labels],
    )
    scores, total, k = [], test.real_weights.sum(), len(classes)
    for at, label in enumerate(labels.tolist()):
        number, unknown = (at + 1) % len(labels), (np.nan, np.nan)
        part = test.take(np.flatnonzero(deciders == at))
        if not len(part.true):
            rates, intervals = (np.nan,) * k, (unknown,) * k
            scores.append(
                RuleScore(number, classes[label], 0.0, 0.0, rates, intervals, np.nan, unknown)
            )
            continue
        real = np.bincount(part.true, part.real_weights, k)
        scores.append(
            RuleScore(
                rule=number,
                predicted=classes[label],
                rows=float(part.weights.sum()),
                share=float(real.sum() / total),
                rates=tuple((real / real.sum()).tolist()),
                rate_intervals=_rate_intervals(
                    np.bincount(part.true, part.weights, k), test.factors
                ),
                mean_cost=part.mean(part.costs(label)),
                interval=part.cost_interval(label),
            )
        )
    return tuple(scores)


def _rate_intervals(counts: Array, factors: Floats) -> tuple[Interval, ...]:
    present = np.flatnonzero(counts)
    rows = ScoredRows(np.empty((0, 0)), present, counts[present], factors)
    # Classes alike in count and factor, as the many without rows are, have the same interval.
    alike = list(zip(counts.tolist(), factors.tolist(), strict=True))
    found = {}
    for key, j in {key: j for j, key in enumerate(alike)}.items():
        is_class = 1.0 * (np.arange(len(counts)) == j)
        found[key] = rows.interval(is_class[present], is_class)
    return tuple(found[key] for key in alike)


def rule_table(scores: Sequence[RuleScore], classes: list[Any], totals: Floats) -> list[Block]:
    """It shows the rarer of two classes, each of a few, or else only the predicted one."""
    shown = np.flatnonzero(totals).tolist()
    if len(shown) == 2:
        shown = [min(shown, key=totals.__getitem__)]
    is_brief = len(shown) > _MOST_RATES_SHOWN
    names = ["correct"] if is_brief else [f"true {name_text(classes[j])}" for j in shown]
    rows, brief = [], [*scores[:-1][:_MOST_RULES_SHOWN], scores[-1]]
    for score in brief:
        rates = [
            f"{percent(score.rates[j])} ({span(score.rate_intervals[j], percent)})"
            for j in ([classes.index(score.predicted)] if is_brief else shown)
        ]
        figures = [*rates, f"{figure(score.mean_cost, 3)} ({span(score.interval)})"]
        rows.append(
            [
                str(score.rule or "otherwise"),
                name_text(score.predicted),
                weight_text(score.rows),
                percent(score.share),
                *(figures if score.rows else ["-"] * len(figures)),
            ]
        )
    more = f" (the first {_MOST_RULES_SHOWN}; see .by_rule)" * (len(brief) < len(scores))
    header = ["rule", "predicted", "rows", "share", *names, "cost a row"]
    return [f"By rule{more}, with 95% intervals:", TextTable(header, rows, n_text_columns=2)]
