"""How each rule of a list did on test rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints
from metacost_nb.common.layout import Block, TextTable, percent, ranged
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import name_text, weight_text
from metacost_nb.model.model import Model
from metacost_nb.report.means import UNKNOWN, Interval, ScoredRows
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.labels import positions_in

# A printed table should fit on a screen.
_MOST_RULES_SHOWN = 40
_MOST_RATES_SHOWN = 3
_ADVANTAGE_LOST = 0.25


@pickled
class RuleScore(NamedTuple):
    """The test rows that one rule decides. `rule` is its printed number, or 0 for the default.

    `rates` and `rate_intervals` follow the classes. All figures are NaN for a rule with no rows.
    It has not `held_up` if a training rate lies outside its interval, and the rule has lost over a
    quarter of its advantage over the next best decision.
    """

    rule: int
    predicted: Any
    rows: float
    share: float
    rates: tuple[float, ...]
    rate_intervals: tuple[Interval, ...]
    mean_cost: float
    interval: Interval
    training_rates: tuple[float, ...] = ()
    held_up: bool = True


def training_counts(model: Model) -> Floats:
    """Rules x classes: the training rows that each rule of a list decided, at the real shares."""
    assert isinstance(model.predictor, RuleList)
    factors = 1.0 if model.class_factors is None else model.class_factors
    with np.errstate(under="ignore"):
        return np.asarray(model.predictor.counts * factors)


def rule_scores(
    model: Model, test: ScoredRows, rules: Ints, classes: Array
) -> tuple[RuleScore, ...]:
    """`rules` has the printed number of each row's rule."""
    assert isinstance(model.predictor, RuleList)
    places, k, total = positions_in(classes, model.classes), len(classes), test.real_weights.sum()
    labels, scores = places[model.predictor.labels].tolist(), []
    before = np.zeros((len(labels), k))
    before[:, places] = training_counts(model)
    for at, (number, label) in enumerate(zip(model.predictor.numbers, labels, strict=True)):
        part = test.take(np.flatnonzero(rules == number))
        real, has_rows = np.bincount(part.true, part.real_weights, k), len(part.true) > 0
        score = RuleScore(
            rule=number,
            predicted=classes.tolist()[label],
            rows=float(part.weights.sum()),
            share=float(real.sum() / total),
            rates=_shares(real),
            rate_intervals=part.rate_intervals(range(k)) if has_rows else (UNKNOWN,) * k,
            mean_cost=part.mean(part.costs(label)) if has_rows else np.nan,
            interval=part.cost_interval(label) if has_rows else UNKNOWN,
            training_rates=_shares(before[at]),
        )
        scores.append(score._replace(held_up=not has_rows or _has_held_up(score, part, label)))
    return tuple(scores)


def _shares(counts: Array) -> tuple[float, ...]:
    return tuple((counts / (counts.sum() or np.nan)).tolist())


def _has_held_up(score: RuleScore, part: ScoredRows, label: int) -> bool:
    pairs = zip(score.training_rates, score.rate_intervals, strict=True)
    if not any(rate < low or rate > high for rate, (low, high) in pairs):
        return True
    matrix = part.matrix if part.matrix.ndim == 2 else np.average(part.matrix, 0, part.weights)
    risks = [(matrix * rates).sum(axis=1) for rates in (score.training_rates, score.rates)]
    before, now = (np.delete(each, label).min() - each[label] for each in risks)
    return bool(now >= before - _ADVANTAGE_LOST * abs(before))


def unwanted(totals: Floats, wanted: int) -> int:
    """Of two true classes, the one that is not wanted, or else the rarer."""
    return int(min(np.flatnonzero(totals), key=lambda j: (j == wanted, totals[j])))


def rates_shown(totals: Floats, wanted: int) -> list[int]:
    """The true classes whose rates a table has room for: one of two, each of a few, or none."""
    present = np.flatnonzero(totals).tolist()
    if len(present) == 2:
        return [unwanted(totals, wanted)]
    return present if len(present) <= _MOST_RATES_SHOWN else []


def rule_name(number: int | None) -> str:
    return "-" if number is None else str(number or "otherwise")


def rule_table(scores: Sequence[RuleScore], classes: list[Any], shown: list[int]) -> list[Block]:
    """It has the rates of the `shown` classes, or without any, of each rule's own."""
    if len(scores) < 2:
        return []
    rows, brief = [], [*scores[:-1][:_MOST_RULES_SHOWN], scores[-1]]
    for s in brief:
        rates = []
        for j in shown or [classes.index(s.predicted)]:
            before = s.training_rates[j] if s.training_rates else np.nan
            rates += [ranged(s.rates[j], s.rate_intervals[j], percent), percent(before)]
        name = rule_name(s.rule) + " *" * (not s.held_up)
        sizes = weight_text(s.rows), percent(s.share)
        rows.append([name, name_text(s.predicted), *sizes, *rates, ranged(s.mean_cost, s.interval)])
    names = [f"true {name_text(classes[j])}" for j in shown] or ["correct"]
    rates = [text for name in names for text in (name, "in training")]
    more = f" (the first {_MOST_RULES_SHOWN}; see .by_rule)" * (len(brief) < len(scores))
    table = TextTable(["rule", "predicted", "rows", "share", *rates, "cost a row"], rows, 2)
    mark = "* Did not hold up: since training, its rate has clearly moved against its decision."
    return [
        f"By rule{more}, with 95% intervals:",
        table,
        *[mark] * any(not s.held_up for s in brief),
    ]
