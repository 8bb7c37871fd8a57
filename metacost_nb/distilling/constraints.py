"""The limits that a user puts on a rule list, checked against the data and each other."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, replaced
from metacost_nb.common.checks import listed, real_number, shown, whole_number
from metacost_nb.common.wording import name_text, weight_text
from metacost_nb.distilling.bin_conditions import ABOVE, AT_MOST, CATEGORIES, PRESENCE
from metacost_nb.model.record import StatedConstraints
from metacost_nb.rules.conditions import IS_MISSING, Condition, Rule, condition_text
from metacost_nb.rules.parsing import read_rules
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.labels import read_by_class
from metacost_nb.table.schema import Schema
from metacost_nb.table.training import TrainingSet

MAX_SIZE = 1000
_MAX_CONDITIONS = 10_000
_FLAGS = (["false", "true"], ["no", "yes"])


class Constraints(NamedTuple):
    max_size: int | None
    max_conditions: int | None
    directions: Ints  # classes x columns: 1 or -1 where monotone, and else 0
    first: Sequence[Rule]
    min_support: float
    max_shares: Floats  # by class; inf where there is no limit

    def allowed(self, schema: Schema) -> Array:
        """Predictions x columns: the kinds of condition that keep the list monotone.

        If raising a column may never lose a class, its own rules may only start to match as the
        column rises, and the other classes' rules may only stop. The first match then keeps it.
        """
        is_up, is_down = self.directions > 0, self.directions < 0
        may_be_above = ~is_down & (is_up.sum(axis=0) == is_up)
        may_be_at_most = ~is_up & (is_down.sum(axis=0) == is_down)
        flags = ABOVE * may_be_above + AT_MOST * may_be_at_most
        is_unordered = [_is_unordered(schema, j) for j in range(len(schema.names))]
        return (np.where(is_unordered, CATEGORIES, flags) | PRESENCE).astype(np.uint8)

    def stated(self, training: TrainingSet) -> StatedConstraints:
        labels, names = training.classes.tolist(), training.schema.names
        monotone = {
            label: {names[j]: int(own[j]) for j in np.flatnonzero(own)}
            for label, own in zip(labels, self.directions, strict=True)
            if own.any()
        }
        limited = np.flatnonzero(self.max_shares < np.inf)
        return StatedConstraints(
            monotone=monotone or None,
            min_support=self.min_support or None,
            max_share={labels[k]: float(self.max_shares[k]) for k in limited} or None,
            max_conditions=self.max_conditions,
            max_size=self.max_size,
        )

    def first_matches(self, matrix: Floats, rows: Ints) -> Ints:
        """For each row, the user's own rule that decides it, or the number of those."""
        nothing = np.empty((0, 0))
        return RuleList(self.first, 0, nothing, nothing).first_matches(matrix, rows)

    def notes(self, training: TrainingSet, shares: Floats) -> list[str]:
        """For the printed model. `shares` are those of the rows that get each prediction."""
        classes, notes = [name_text(label) for label in training.classes.tolist()], []
        if self.first:
            n = len(self.first)
            notes.append("Rule 1 was given." if n == 1 else f"Rules 1 to {n} were given.")
        for label, j in np.argwhere(self.directions).tolist():
            change = "Raising" if self.directions[label, j] > 0 else "Lowering"
            name = name_text(training.schema.names[j])
            notes.append(f"{change} {name} never turns {classes[label]} into another prediction.")
        if self.min_support:
            notes.append(f"Each learnt rule decides at least {weight_text(self.min_support)} rows.")
        for label in np.flatnonzero(np.isfinite(self.max_shares)).tolist():
            notes.append(
                f"It predicts {classes[label]} for {shares[label]:.2%} of the rows; the limit is "
                f"{100 * self.max_shares[label]:g}%."
            )
        return notes


def read_constraints(
    training: TrainingSet,
    max_size: Any,
    max_conditions: Any,
    monotone: Any,
    first: Any,
    min_support: Any,
    max_share: Any,
) -> tuple[TrainingSet, Constraints]:
    """The training set, whose schema may gain a category or an order, and the constraints."""
    if max_size is not None:
        max_size = whole_number(max_size, "max_size", most=MAX_SIZE)
    if max_conditions is not None:
        max_conditions = whole_number(max_conditions, "max_conditions", 0, _MAX_CONDITIONS)
    rules: list[Rule] = []
    if first is not None:
        training, rules, default = read_rules(first, training, "first")
        if default is not None:
            raise ValueError(
                'first has an "otherwise" line, which leaves nothing to learn; remove that line, '
                "or use parse_rules for a whole list"
            )
    support = 0.0 if min_support is None else real_number(min_support, "min_support")
    if support < 0 or 0 < support < 1:
        raise ValueError(f"min_support is a number of rows, such as 100, not {shown(min_support)}")
    if support > (total := training.sample.weights.sum()):
        raise ValueError(
            f"min_support is {support:g}, but there are {weight_text(total)} rows, counting each "
            "by its sample_weight"
        )
    training = _with_ordered_flags(training, monotone)
    directions, shares = _directions(monotone, training), _max_shares(max_share, training.classes)
    constraints = Constraints(max_size, max_conditions, directions, rules, support, shares)
    _check_first_is_monotone(constraints, training)
    return training, constraints


def _with_ordered_flags(training: TrainingSet, monotone: Any) -> TrainingSet:
    """A column of False and True, or no and yes, has an order once it is given a direction."""
    schema, orders = training.schema, list(training.schema.orders)
    for by_column in monotone.values() if isinstance(monotone, Mapping) else ():
        for j, (name, known) in enumerate(zip(schema.names, schema.categories, strict=True)):
            is_flag = [str(value).lower() for value in known or ()] in _FLAGS
            if is_flag and isinstance(by_column, Mapping) and name in by_column:
                orders[j] = orders[j] or (0, 1)
    is_same = tuple(orders) == schema.orders
    return training if is_same else replaced(training, schema=schema._replace(orders=tuple(orders)))


def _directions(monotone: Any, training: TrainingSet) -> Ints:
    schema, classes, example = training.schema, training.classes, "{'bad': {'Income': -1}}"
    directions = np.zeros((len(classes), len(schema.names)), np.int64)
    for label, key, by_column in read_by_class(monotone, classes, "monotone", example):
        where = f"monotone[{shown(key)}]"
        if not isinstance(by_column, Mapping):
            raise TypeError(f"{where} must be a dict by column, as in {example}")
        for column, direction in by_column.items():
            j = _column_position(column, schema, where)
            if isinstance(direction, bool) or direction not in (-1, 0, 1):
                raise ValueError(
                    f"{where}[{shown(column)}] must be 1 or -1, not {shown(direction)}"
                )
            if direction and _is_unordered(schema, j):
                raise ValueError(
                    f"{where} names {shown(column)}, whose categories have no order; make it a "
                    "numeric column or an ordered categorical"
                )
            directions[label, j] = direction
    agreement = np.abs(directions.sum(axis=0))
    if agreement[j := int(agreement.argmax())] == len(classes):
        raise ValueError(
            f"monotone contradicts itself: it gives {shown(schema.names[j])} the same direction "
            f"for all of {listed(classes)}, but what one class gains another must lose"
        )
    return directions


def _column_position(column: Any, schema: Schema, where: str) -> int:
    if column in schema.names:
        return schema.names.index(column)
    if isinstance(column, (int, np.integer)) and 0 <= column < len(schema.names):
        return schema.names.index(str(column)) if str(column) in schema.names else int(column)
    raise ValueError(
        f"{where} names the column {shown(column)}, but the columns are {listed(schema.names)}"
    )


def _is_unordered(schema: Schema, feature: int) -> bool:
    return schema.categories[feature] is not None and schema.orders[feature] is None


def _max_shares(max_share: Any, classes: Array) -> Floats:
    shares = np.full(len(classes), np.inf)
    for label, key, share in read_by_class(max_share, classes, "max_share", "{'bad': 0.1}"):
        shares[label] = real_number(share, f"max_share[{shown(key)}]")
        if not 0 <= shares[label] <= 1:
            raise ValueError(
                f"max_share[{shown(key)}] must lie from 0 to 1, like 0.1 for a tenth, "
                f"not {shown(share)}"
            )
    if shares.sum() < 1:
        raise ValueError(
            f"max_share limits every class, and its shares sum to {shares.sum():g}, which leaves "
            "some rows without a prediction"
        )
    return shares


def _check_first_is_monotone(constraints: Constraints, training: TrainingSet) -> None:
    allowed = constraints.allowed(training.schema)
    for number, rule in enumerate(constraints.first, 1):
        for condition in rule.conditions:
            j = condition.feature
            is_bound = constraints.directions[:, j].any()
            if is_bound and _thresholds(condition, training.schema) & ~int(allowed[rule.label, j]):
                raise ValueError(
                    f"rule {number} of first contradicts monotone: it predicts "
                    f"{shown(training.classes[rule.label])} if "
                    f"{condition_text(condition, training.schema)}, which goes against the "
                    f"direction given for {shown(training.schema.names[j])}"
                )


def _thresholds(condition: Condition, schema: Schema) -> int:
    """ABOVE if raising the value can make the condition start to hold, and AT_MOST if stop."""
    if condition.operator == IS_MISSING:
        return 0
    if (order := schema.orders[condition.feature]) is None:
        return ABOVE * (condition.low > -math.inf) + AT_MOST * (condition.high < math.inf)
    steps = np.diff([int(condition.holds(code)) for code in order])
    return int(ABOVE * (steps > 0).any() + AT_MOST * (steps < 0).any())
