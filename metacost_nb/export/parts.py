"""What every language needs of a model, in a form that is ready to write.

Floats can be written with whole numbers alone, since MicroPython and SQLite may read a decimal as
the float next to the right one. Their division of whole numbers is correctly rounded.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from decimal import Decimal
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np

from metacost_nb.c45.nodes import branch_conditions
from metacost_nb.c45.tree import Tree
from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, plain, shown
from metacost_nb.ensemble.committee import Committee
from metacost_nb.model.model import Model
from metacost_nb.model.predictor import Predictor
from metacost_nb.rules.calibration import MARGIN, Calibration
from metacost_nb.rules.conditions import Condition, compared
from metacost_nb.rules.definitions import Line
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.labels import spelt_as
from metacost_nb.table.schema import Schema

# The first whose conditions all hold gives its number, and if none does the result is 0.
Cases = Sequence[tuple[Sequence[Condition], int]]

# The deepest tree that SQLite and PMML are tested to take, alone and in an ensemble.
MAX_DEPTH = 100
_MAX_DECIMALS = 15  # so that both the digits and the power of ten are below 2**53
_TINY = 2.0**-60
_LEAST_LOGIT = -200.0  # some SQL engines raise an error if a product underflows


def wrong_kind(export: str, predictor: Predictor) -> ValueError:
    return ValueError(
        f"{export} cannot export a model of the kind {predictor.kind!r}; "
        "it takes a tree or rules, which distill can make from the same data"
    )


def class_position(model: Model, label: Any, name: str) -> int:
    [label], classes = spelt_as([plain(label)], model.classes), model.classes.tolist()
    if label not in classes:
        raise ValueError(f"{name} must be one of {listed(classes)}, not {shown(label)}")
    return int(classes.index(label))


def children(tree: Tree, at: int) -> range:
    first, count = tree.nodes[["first_child", "n_children"]][at]
    return range(first, first + count)


def branches(tree: Tree, schema: Schema) -> dict[int, Condition]:
    """The condition that leads to each node but the root."""
    return {
        child: condition
        for at, node in enumerate(tree.nodes)
        for child, condition in zip(
            children(tree, at), branch_conditions(node, tree.routes, schema), strict=True
        )
    }


def ballots_of(model: Committee, at: int) -> Floats:
    """Outcomes x classes: what a member adds. Adding 0 is exact, so a plain vote is one too."""
    if model.ballots is not None:
        return model.ballots[at]
    classes = np.arange(len(model.preference))
    labels = model.members[at].outcome_labels(len(classes))
    return np.where(np.equal.outer(labels, classes), model.votes[at], 0.0)


def cases_of(line: Line) -> Cases:
    """How many times a row gets the line's points."""
    if line.steps is None:
        return [(line.conditions, 1)]
    tests = [compared(line.steps.feature, ">=", at) for at in line.steps.thresholds]
    return [([test], times) for times, test in enumerate(tests, 1)][::-1]


class Arithmetic(Protocol):
    """Writes float64 expressions in some language."""

    def number(self, value: float) -> str: ...

    def apply(self, sign: str, left: str, right: str) -> str:
        """One of the operations of a formula."""

    def exp(self, value: str) -> str: ...

    def pick(self, position: str, values: Floats) -> str:
        """`values[position]`."""

    def named(self, values: Sequence[str]) -> list[str]:
        """A name for each value, to compute it once. Earlier names may no longer be used."""


def calibrated(
    model: RuleList, calibration: Calibration, out: Arithmetic, rule: str, totals: Sequence[str]
) -> list[str]:
    """Each class's probability, as `Calibration` defines it, from the rule's printed number."""
    add, subtract, multiply, divide = (partial(out.apply, sign) for sign in "+-*/")
    zero, one = out.number(0.0), out.number(1.0)

    def by_rule(values: Floats) -> str:
        return out.pick(rule, np.roll(values, 1))

    def dot(factors: Sequence[str], values: Sequence[str]) -> str:
        return reduce(add, map(multiply, factors, values))

    def greatest(values: Sequence[str]) -> str:
        half = len(values) // 2
        return (
            out.apply("max", greatest(values[:half]), greatest(values[half:]))
            if half
            else values[0]
        )

    rule, *totals = out.named([rule, *totals])
    weights = [list(map(out.number, own)) for own in calibration.weights]
    rule, *logits = out.named([rule, *(dot(own, [one, *totals]) for own in weights)])
    below_top = [subtract(logit, greatest(logits)) for logit in logits]
    odds = [out.exp(greatest([logit, out.number(_LEAST_LOGIT)])) for logit in below_top]
    rule, *odds = out.named([rule, *odds])
    rule, *shares = out.named([rule, *(divide(own, reduce(add, odds)) for own in odds)])

    # How far to move towards the rule's own estimate: all the way, if it reads no points.
    is_unscored = np.less(range(model.size + 1), model.n_unscored).astype(np.float64)
    k, move = len(shares), by_rule(is_unscored)
    if calibration.costs is not None:
        costs = calibration.costs / (abs(calibration.costs).max() or 1.0)
        risk = dot([by_rule(column) for column in costs[model.labels].T], shares)
        excess = [subtract(risk, dot(list(map(out.number, row)), shares)) for row in costs]
        rule, *both = out.named([rule, *shares, *excess])
        risks = (costs * model.estimates[:, None]).sum(axis=2)  # rules x predicted
        slack = np.maximum(risks.T - risks[np.arange(len(risks)), model.labels], _TINY)
        excess = [greatest([own, zero]) for own in both[k:]]
        needs = [divide(a, add(a, by_rule(b))) for a, b in zip(excess, slack, strict=True)]
        rule, *both = out.named([rule, *both[:k], *needs, by_rule(is_unscored)])
        rule, move, *shares = out.named([rule, greatest(both[k:]), *both[:k]])
        margin = out.apply("min", out.number(MARGIN), divide(move, out.number(_TINY)))
        move = add(move, multiply(margin, subtract(one, move)))
    estimates = map(by_rule, model.estimates.T)
    return [add(p, multiply(move, subtract(e, p))) for p, e in zip(shares, estimates, strict=True)]


def inequalities(condition: Condition) -> list[tuple[str, float]]:
    """The `comparisons` of a numeric condition, with "=" as both ">=" and "<="."""
    if condition.operator != "=":
        return condition.comparisons
    [(_, number)] = condition.comparisons
    return [(">=", number), ("<=", number)]


def as_decimal(value: float) -> tuple[int, int] | None:
    """(245, 100) for 2.45, if the digits are few enough for their quotient to be the value."""
    number = Decimal(repr(value))
    sign, digits, exponent = number.as_tuple()
    if not -_MAX_DECIMALS <= int(exponent) < 0 or len(digits) > _MAX_DECIMALS:
        return None
    return (-1) ** sign * int("".join(map(str, digits))), 10 ** -int(exponent)


def as_binary(value: float) -> tuple[int, int]:
    """The odd m, and the e, of m * 2**e. The value must not be 0."""
    top, bottom = value.as_integer_ratio()
    zeros = (top & -top).bit_length() - 1
    return top >> zeros, zeros - (bottom.bit_length() - 1)


def as_float32(value: float) -> tuple[float, float]:
    """The nearest 32-bit float, and what that stands for: the shortest decimal stored as it."""
    with np.errstate(all="ignore"):
        near = np.float32(value)
    return float(near), float(np.format_float_scientific(near))


def float32_stored(value: float) -> float:
    """The 32-bit float that stands for the value, if one does; else the value."""
    near, decimal = as_float32(value)
    return near if decimal == value else value


def for_float32(sign: str, threshold: float) -> float:
    """A threshold that splits 32-bit floats as this one splits the decimals that they stand for.

    Only the float nearest to the threshold can be on the other side of it from its decimal.
    """
    near, decimal = as_float32(threshold)
    is_lower = operator.le if sign in ("<=", ">") else operator.lt
    if is_lower(near, threshold) == is_lower(decimal, threshold):
        return threshold
    return math.nextafter(near, math.inf if is_lower(decimal, threshold) else -math.inf)
