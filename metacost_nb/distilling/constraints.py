"""The limits that a user puts on a model, checked against the data and each other."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, replaced
from metacost_nb.common.checks import listed, real_number, shown, whole_number
from metacost_nb.common.wording import name_text, weight_text
from metacost_nb.distilling.sample import column_position, excluded_columns
from metacost_nb.model.record import StatedConstraints
from metacost_nb.rules.checking import monotone_checks
from metacost_nb.rules.definitions import needed_features
from metacost_nb.rules.parsing import read_rules
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.labels import read_by_class
from metacost_nb.table.schema import Schema
from metacost_nb.table.training import TrainingSet

MAX_SIZE = 1000
_MAX_CONDITIONS = 10_000
_FLAGS = (["false", "true"], ["no", "yes"])


class Constraints(NamedTuple):
    """`stated` is as the model keeps them, by name. The rest is the same by position."""

    stated: StatedConstraints
    first: RuleList  # the user's own rules, and the columns that the user defines
    directions: Ints  # classes x columns: 1 or -1 where monotone, and else 0
    ranks: Ints | None  # each class's place in the order
    max_shares: Floats  # by class; inf where there is no limit
    excluded: tuple[int, ...]

    @property
    def given_features(self) -> set[int]:
        """The columns, real or defined, that the user's own rules depend on."""
        tested = (condition.feature for rule in self.first.rules for condition in rule.conditions)
        return needed_features(tested, self.first.definitions, self.directions.shape[1])

    @property
    def leaves_labels_free(self) -> bool:
        """Whether any rule may have any prediction."""
        return not (self.stated.monotone or self.stated.max_share or self.stated.order)

    def notes(self, rules: RuleList, classes: Array, factors: Floats | None) -> list[str]:
        """For the printed model. `factors` turn the training rows into the real population."""
        stated, notes = self.stated, []
        if n := self.first.size:
            notes.append("Rule 1 was given." if n == 1 else f"Rules 1 to {n} were given.")
        if stated.exclude:
            notes.append(f"Not learnt from: {', '.join(map(name_text, stated.exclude))}.")
        if stated.order:
            notes.append(f"The order of decisions is {', '.join(map(name_text, stated.order))}.")
        for label, by_column in (stated.monotone or {}).items():
            for column, direction in by_column.items():
                change = f"{'Raising' if direction > 0 else 'Lowering'} {name_text(column)} never"
                if stated.order:
                    notes.append(f"{change} moves a decision away from {name_text(label)}.")
                else:
                    notes.append(f"{change} turns {name_text(label)} into another prediction.")
        if stated.min_support:
            notes.append(
                f"Each learnt rule decides at least {weight_text(stated.min_support)} rows."
            )
        population = (rules.counts * (1.0 if factors is None else factors)).sum(axis=1)
        shares = np.bincount(rules.labels, population, len(classes)) / population.sum()
        for at in np.flatnonzero(np.isfinite(self.max_shares)).tolist():
            notes.append(
                f"It predicts {name_text(classes.tolist()[at])} for {shares[at]:.2%} of the rows; "
                f"the limit is {100 * self.max_shares[at]:g}%."
            )
        return notes


def read_constraints(
    training: TrainingSet, given: StatedConstraints, derived: Any
) -> tuple[TrainingSet, Constraints]:
    """`given` is as the user passed them. The training set may gain a category or an order."""
    max_size, max_conditions = given.max_size, given.max_conditions
    if max_size is not None:
        max_size = whole_number(max_size, "max_size", most=MAX_SIZE)
    if max_conditions is not None:
        max_conditions = whole_number(max_conditions, "max_conditions", 0, _MAX_CONDITIONS)
    text = "" if given.first is None else given.first
    training, rules, default, definitions = read_rules(text, training, "first", derived)
    if default is not None:
        raise ValueError(
            'first has an "otherwise" line, which leaves nothing to learn; remove that line, '
            "or use parse_rules for a whole list"
        )
    training = _with_ordered_flags(training, given.monotone)
    schema, classes, nothing = training.schema, training.classes, np.empty((0, 0))
    first = RuleList(rules, 0, nothing, nothing, definitions, len(schema.names))
    directions, shares = (
        _directions(given.monotone, training),
        _max_shares(given.max_share, classes),
    )
    ranks, excluded = _ranks(given.order, classes), tuple(excluded_columns(given.exclude, schema))
    labels = classes.tolist()
    stated = StatedConstraints(
        monotone={
            label: {schema.names[j]: int(own[j]) for j in np.flatnonzero(own)}
            for label, own in zip(labels, directions, strict=True)
            if own.any()
        }
        or None,
        first=tuple(first.first_lines(first.size, schema, labels)) if rules else None,
        min_support=_min_support(given.min_support, training),
        max_share={labels[k]: float(shares[k]) for k in np.flatnonzero(shares < np.inf)} or None,
        max_conditions=max_conditions,
        max_size=max_size,
        order=None if ranks is None else tuple(labels[k] for k in np.argsort(ranks)),
        exclude=tuple(schema.names[j] for j in excluded) or None,
    )
    if ranks is not None:
        directions = _along_the_order(directions, ranks, training)
    constraints = Constraints(stated, first, directions, ranks, shares, excluded)
    _check_first_is_monotone(constraints, training)
    return training, constraints


def _min_support(min_support: Any, training: TrainingSet) -> float | None:
    support = 0.0 if min_support is None else real_number(min_support, "min_support")
    if support < 0 or 0 < support < 1:
        raise ValueError(f"min_support is a number of rows, such as 100, not {shown(min_support)}")
    if support > (total := training.sample.weights.sum()):
        raise ValueError(
            f"min_support is {support:g}, but there are {weight_text(total)} rows, counting each "
            "by its sample_weight"
        )
    return support or None


def _ranks(order: Any, classes: Array) -> Ints | None:
    if order is None:
        return None
    if isinstance(order, (str, set, Mapping)) or not np.iterable(order):
        raise TypeError(f"order must be a list, like ['bad', 'refer', 'good'], not {shown(order)}")
    ranks, order = np.full(len(classes), -1), list(order)
    for label, _, rank in read_by_class(
        {k: at for at, k in enumerate(order)}, classes, "order", ""
    ):
        ranks[label] = rank
    if len(order) != len(classes) or (ranks < 0).any():
        raise ValueError(f"order must name each of {listed(classes)} once, not {listed(order)}")
    return ranks


def _along_the_order(directions: Ints, ranks: Ints, training: TrainingSet) -> Ints:
    """A direction for either end of the order gives the other end the opposite one."""
    first, *middle, last = np.argsort(ranks).tolist()
    ends = f"{shown(training.classes[first])} or {shown(training.classes[last])}"
    if directions[middle].any():
        raise ValueError(f"with order, give monotone's directions for an end of the order, {ends}")
    if (clashes := directions[first] * directions[last] > 0).any():
        name = shown(training.schema.names[clashes.argmax()])
        raise ValueError(f"monotone contradicts order: {name} cannot lead to both ends, {ends}")
    along = np.zeros_like(directions)
    along[first] = np.sign(directions[first] - directions[last])
    along[last] = -along[first]
    return along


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
            j = column_position(column, schema, where)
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
    """The user's rules must keep the directions whatever is predicted for the rows they leave."""
    first, classes = constraints.first, training.classes.tolist()
    wording = first.wording(training.schema, classes)

    def is_monotone(n_rules: int) -> bool:
        lists = (
            RuleList(first.rules[:n_rules], default, first.counts, first.estimates, *defined)
            for default in range(len(classes))
        )
        return all(
            c.holds for own in lists for c in monotone_checks(own, wording, constraints.stated)
        )

    defined = first.definitions, len(training.schema.names)
    if constraints.stated.monotone and first.rules and not is_monotone(first.size):
        number = next(n for n in range(1, first.size + 1) if not is_monotone(n))
        rule = first.rules[number - 1]
        raise ValueError(
            f"rule {number} of first contradicts monotone: predicting {shown(classes[rule.label])} "
            f"if {wording.conditions(rule.conditions)} goes against a direction given"
        )
