"""A scorecard for every language: its lines as tests, and its calibration as arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Protocol

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.rules.calibration import MARGIN, Calibration
from metacost_nb.rules.conditions import Condition, compared
from metacost_nb.rules.definitions import Line
from metacost_nb.rules.rule_list import RuleList

# The first whose conditions all hold gives its number, and if none does the result is 0.
Cases = Sequence[tuple[Sequence[Condition], int]]

_TINY = 2.0**-60
_LEAST_LOGIT = -200.0  # some SQL engines raise an error if a product underflows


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
