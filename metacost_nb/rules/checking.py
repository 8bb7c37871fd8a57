"""What holds of a list on every possible row: which rules can fire, and its constraints."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, permutations
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Ints
from metacost_nb.common.wording import name_text, weight_text
from metacost_nb.costs.formulas import fold
from metacost_nb.model.model import Model
from metacost_nb.model.record import StatedConstraints
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, Condition, Rule
from metacost_nb.rules.definitions import Formula, Line, Scorecard
from metacost_nb.rules.printing import Wording
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.schema import Schema

# Whether rules cover a box is satisfiability, so a hard case is given up after this many steps, a
# few milliseconds' work.
_MAX_STEPS = 10_000
_ROUNDING = 1e-9  # of a sum of weights
# A trend is the ways in which something can move while one column rises: none, either or both.
_RISES, _FALLS, _BOTH = 1, 2, 3

# For each feature that it restricts, a bitset of the kinds of value that it allows.
Box = dict[int, int]


class Space:
    """All possible rows, as far as some conditions can tell them apart.

    `values` has one value of each kind for each feature: missing, and then the rest in rising
    order, with a new category last. A defined column is taken to be free of those that it reads.
    """

    def __init__(self, conditions: Iterable[Condition], schema: Schema) -> None:
        bounds: dict[int, set[float]] = {}
        for condition in conditions:
            bounds.setdefault(condition.feature, {math.inf}).update((condition.low, condition.high))
        self.values: dict[int, list[float]] = {}
        for feature, found in bounds.items():
            if (known := schema.categories[feature]) is None:
                self.values[feature] = [math.nan, *sorted(found - {-math.inf})]
            else:
                codes = schema.orders[feature] or range(len(known))
                self.values[feature] = [math.nan, *codes, len(known)]
        self.everything = {feature: (1 << len(own)) - 1 for feature, own in self.values.items()}

    def box(self, conditions: Iterable[Condition]) -> Box:
        box: Box = {}
        for condition in conditions:
            meets = map(condition.holds, self.values[condition.feature])
            allowed = sum(1 << bit for bit, is_met in enumerate(meets) if is_met)
            box[condition.feature] = box.get(condition.feature, allowed) & allowed
        return box

    def uncovered(self, box: Box, earlier: Sequence[Box]) -> Box | None:
        """A piece of the box that no earlier one takes: None if there is none, {} if we gave up.

        Each earlier box is subtracted in turn, depth first.
        """
        pieces, steps = [(self.everything | box, 0)] if all(box.values()) else [], 0
        while pieces:
            piece, start = pieces.pop()
            for at in range(start, len(earlier)):
                if all(piece[feature] & allowed for feature, allowed in earlier[at].items()):
                    break
            else:
                return piece
            if (steps := steps + 1 + at - start) > _MAX_STEPS:
                return {}
            for feature, allowed in earlier[at].items():
                if outside := piece[feature] & ~allowed:
                    pieces.append((piece | {feature: outside}, at + 1))
                    piece = piece | {feature: piece[feature] & allowed}
        return None


def rule_space(rules: Sequence[Rule], schema: Schema) -> tuple[Space, list[Box]]:
    """The space of these rules, and the box of each and then of the default."""
    space = Space((condition for rule in rules for condition in rule.conditions), schema)
    return space, [*(space.box(rule.conditions) for rule in rules), {}]


def unreachable_rules(rules: Sequence[Rule], schema: Schema) -> Iterator[tuple[int, bool]]:
    """Each such rule's position, and whether its own conditions contradict each other."""
    space, boxes = rule_space(rules, schema)
    for at, box in enumerate(boxes[:-1]):
        if space.uncovered(box, boxes[:at]) is None:
            yield at, not all(box.values())


class ConstraintCheck(NamedTuple):
    text: str  # the constraint in words
    holds: bool
    evidence: str


def check_constraints(model: Model) -> list[ConstraintCheck]:
    """Each constraint that the model states, checked afresh from its rules and their support."""
    rule_list, stated = model.predictor, model.constraints
    if not isinstance(rule_list, RuleList):
        return []
    classes, schema = model.classes.tolist(), model.schema
    checks, n_given = [], 0
    if stated.first:
        heads = (rule_list.first_lines(n, schema, classes) for n in range(len(stated.first) + 1))
        n_given = next((n for n, lines in enumerate(heads) if lines == tuple(stated.first)), 0)
        text = f"The given rules come first: {'; '.join(stated.first)}"
        checks.append(ConstraintCheck(text, n_given > 0, "they do" if n_given else "they do not"))
    checks += monotone_checks(rule_list, rule_list.wording(schema, classes), stated)
    checks += _learnt_rule_checks(rule_list, n_given, model)
    counts = rule_list.counts * (1 if model.class_factors is None else model.class_factors)
    decided = np.bincount(rule_list.labels, counts.sum(axis=1), len(classes))
    for label, limit in (stated.max_share or {}).items():
        share = float(decided[classes.index(label)] / (decided.sum() or 1))
        text = f"It predicts {name_text(label)} for at most {100 * limit:g}% of the rows"
        evidence = f"{share:.2%} of the training rows"
        checks.append(ConstraintCheck(text, share <= limit + _ROUNDING, evidence))
    return checks


def _learnt_rule_checks(
    rule_list: RuleList, n_given: int, model: Model
) -> Iterator[ConstraintCheck]:
    """The constraints that do not bind the given rules."""
    stated, classes, rules = model.constraints, model.classes.tolist(), rule_list.rules
    which = "learnt rule" if stated.first else "rule"
    n_before = rule_list.n_before_winner  # the winner's rules are the scorecard's own
    end = rule_list.size if n_before is None else n_before
    if stated.exclude:
        needed = rule_list.needs(rules[n_given:])
        read = {name for feature, name in enumerate(model.feature_names) if feature in needed}
        used = ", ".join(name_text(name) for name in stated.exclude if name in read)
        text = f"No {which} uses {' or '.join(map(name_text, stated.exclude))}"
        yield ConstraintCheck(text, not used, f"one uses {used}" if used else "none does")
    if stated.order:
        labels = [classes[label] for label in rule_list.labels[n_given : end + (n_before is None)]]
        ranks = [stated.order.index(label) for label in labels if label in stated.order]
        text = f"The {which}s come in the order {', '.join(map(name_text, stated.order))}"
        evidence = ", ".join(map(name_text, labels)) or "there are none"
        yield ConstraintCheck(text, ranks == sorted(ranks), evidence)
    if stated.min_support:
        least = rule_list.counts[n_given:end].sum(axis=1).min(initial=math.inf)
        text = f"Each {which} decides at least {weight_text(stated.min_support)} training rows"
        evidence = f"the fewest is {weight_text(least)}" if n_given < end else "there are none"
        yield ConstraintCheck(text, bool(least >= stated.min_support * (1 - _ROUNDING)), evidence)
    n_conditions = rule_list.n_conditions - rule_list.conditions_in(rules[:n_given])
    for limit, count, text in (
        (stated.max_conditions, n_conditions, f"The {which}s have at most {{}} conditions"),
        (stated.max_size, end - n_given, f"There are at most {{}} {which}s"),
    ):
        if limit is not None:
            yield ConstraintCheck(text.format(limit), count <= limit, f"there are {count}")


def monotone_checks(
    rule_list: RuleList, wording: Wording, stated: StatedConstraints
) -> Iterator[ConstraintCheck]:
    """With an order, a class at either end of it holds its direction along the whole order."""
    labels, order = [wording.classes[label] for label in rule_list.labels], list(stated.order or ())
    names = [*(f"rule {at + 1}" for at in range(rule_list.size)), "the default"]
    for label, by_column in (stated.monotone or {}).items():
        ranking = next((way for way in (order[::-1], order) if way[:1] == [label]), [label])
        ranks = [ranking.index(own) if own in ranking else len(ranking) for own in labels]
        worse = [(a, b) for a, b in permutations(range(len(ranks)), 2) if ranks[a] < ranks[b]]
        for name, sign in ((name, sign) for name, sign in by_column.items() if sign):
            move = _possible_move(rule_list, wording, wording.schema.names.index(name), sign, worse)
            effect = f"turns {name_text(label)} into another prediction"
            effect = f"moves a prediction away from {name_text(label)}" if ranking[1:] else effect
            text = f"{'Raising' if sign > 0 else 'Lowering'} {name_text(name)} never {effect}"
            ends = " to ".join(f"{names[at]} ({name_text(labels[at])})" for at in move or ())
            evidence = f"it may move a row from {ends}" if move else "shown for every possible row"
            yield ConstraintCheck(text, not move, evidence)


def _possible_move(
    rule_list: RuleList, wording: Wording, feature: int, sign: int, moves: list[tuple[int, int]]
) -> tuple[int, int] | None:
    """One of these moves between rules that changing the column that way could make."""
    trends, n_before = _Trends(wording, feature, sign), rule_list.n_before_winner
    of_rules = [*(trends.of_all(rule.conditions) for rule in rule_list.rules), 0]

    def is_allowed(a: int, b: int) -> bool:
        if n_before is not None and min(a, b) >= n_before:
            return bool(trends.of_lead(b - n_before, a - n_before) & _RISES)
        return bool(of_rules[b] & _RISES if b < a else of_rules[a] & _FALLS)

    moves = [move for move in moves if is_allowed(*move)]
    moving = {c.feature for r in rule_list.rules for c in r.conditions if trends.of.get(c.feature)}
    if not moves or len(moving) > 1 or trends.of[tested := min(moving)] == _BOTH:
        return next(iter(moves), None)
    # One tested column moves, and one way, so look for a row that makes the move in one step.
    space, boxes = rule_space(rule_list.rules, wording.schema)
    kinds = range(1, len(space.values[tested]) - (wording.schema.categories[tested] is not None))

    def at_kind(kind: int) -> list[Box]:
        return [box | {tested: box.get(tested, -1) >> kind & 1} for box in boxes]

    along = kinds if trends.of[tested] == _RISES else kinds[::-1]
    for before, after in pairwise(map(at_kind, along)):
        for a, b in moves:
            both = {f: before[a].get(f, -1) & after[b].get(f, -1) for f in before[a] | after[b]}
            if space.uncovered(both, before[:a] + after[:b]) is not None:
                return a, b
    return None


class _Trends:
    """How each part of a model can move while one column's known value moves one way."""

    def __init__(self, wording: Wording, feature: int, sign: int) -> None:
        self.schema, self.feature = wording.schema, feature
        self.of = {feature: _RISES if sign > 0 else _FALLS}
        for defined, definition in wording.definitions.items():
            if isinstance(definition, Formula):
                self.of[defined] = _formula_trend(definition, self.of)
                continue
            self.scorecard: Scorecard = definition
            total = self._of_sum([line.points[0] for line in definition.lines])
            if definition.is_by_class:
                leads = (self.of_lead(k, 0) for k in range(len(definition.start)))
                total = _BOTH if any(leads) else 0
            self.of[defined] = total

    def of_lead(self, a: int, b: int) -> int:
        """Of one class's points less another's."""
        return self._of_sum([line.points[a] - line.points[b] for line in self.scorecard.lines])

    def of_all(self, conditions: Iterable[Condition]) -> int:
        trend = 0
        for condition in conditions:
            moves, order = self.of.get(condition.feature, 0), self.schema.orders[condition.feature]
            if moves == _BOTH:  # a formula may even become missing
                return _BOTH
            if order:
                is_met = [int(condition.holds(code)) for code in order]
                trend |= _chained(_trend_of(np.diff(is_met)), moves)
            elif condition.operator not in (IS_MISSING, IS_NOT_MISSING):
                own = _RISES * (condition.low > -math.inf) | _FALLS * (condition.high < math.inf)
                trend |= _chained(own, moves)
        return trend

    def _of_sum(self, points: list[int]) -> int:
        """The lines on the column alone are summed, since one may make up for another."""
        trend, own = 0, {}
        for at, line in enumerate(self.scorecard.lines):
            if set(line.features) == {self.feature}:
                own[at] = line
            elif line.steps:
                trend |= _chained(_trend_of([points[at]]), self.of.get(line.steps.feature, 0))
            else:
                trend |= _chained(_trend_of([points[at]]), self.of_all(line.conditions))
        if not own:
            return trend
        times = times_by_value(list(own.values()), self.schema)
        known = times[1:] if self.schema.categories[self.feature] is None else times[1:-1]
        totals = (known * [points[at] for at in own]).sum(axis=1)
        return trend | _chained(_trend_of(np.diff(totals)), self.of[self.feature])


def times_by_value(lines: Sequence[Line], schema: Schema) -> Ints:
    """Kinds of value x lines: how often each is given, of lines that all test one column."""
    feature, tests = lines[0].features[0], [c for line in lines for c in line.conditions]
    for steps in (line.steps for line in lines if line.steps):
        tests += [Condition(feature, math.nextafter(at, -math.inf), at) for at in steps.thresholds]
    values = np.array(Space(tests, schema).values[feature])
    return np.transpose([line.times(lambda _: values) for line in lines])


def _trend_of(changes: Any) -> int:
    return _RISES * any(c > 0 for c in changes) | _FALLS * any(c < 0 for c in changes)


def _chained(outer: int, inner: int) -> int:
    """The trend of a function of something, from its trend in that and that one's own."""
    if not (outer and inner):
        return 0
    return _BOTH if _BOTH in (outer, inner) else _RISES if outer == inner else _FALLS


def direction(formula: Formula, feature: int) -> int | None:
    """1 if it never falls as the feature rises, -1 if it never rises, 0 if both, else None."""
    return {0: 0, _RISES: 1, _FALLS: -1}.get(_formula_trend(formula, {feature: _RISES}))


class _Range(NamedTuple):
    low: float
    high: float
    trend: int = 0


def _formula_trend(formula: Formula, trends: dict[int, int]) -> int:
    """By interval arithmetic, so that max(Price, 1) is known to be positive."""

    def column(feature: int) -> _Range:
        return _Range(-math.inf, math.inf, trends.get(feature, 0))

    return fold(formula.steps, lambda number: _Range(number, number), column, _combined).trend


def _combined(sign: str, a: _Range, b: _Range) -> _Range:
    if sign == "-":
        sign, b = "+", _Range(-b.high, -b.low, _chained(_FALLS, b.trend))
    if sign == "+":
        return _Range(a.low + b.low, a.high + b.high, a.trend | b.trend)
    if sign in ("min", "max"):
        pick = min if sign == "min" else max
        return _Range(pick(a.low, b.low), pick(a.high, b.high), a.trend | b.trend)
    if sign == "/" and (b.low > 0 or b.high < 0):
        b = _Range(1 / b.high, 1 / b.low, _chained(_FALLS, b.trend))
    elif sign == "/":  # the divisor may pass through 0
        b = _Range(-math.inf if b.low < 0 else 0, math.inf if b.high > 0 else 0, b.trend)
        if b.trend:
            return _Range(-math.inf, math.inf, _BOTH)
    corners = [x * y if x and y else 0.0 for x in a[:2] for y in b[:2]]
    trend = _chained(_trend_of(b[:2]), a.trend) | _chained(_trend_of(a[:2]), b.trend)
    return _Range(min(corners), max(corners), trend)
