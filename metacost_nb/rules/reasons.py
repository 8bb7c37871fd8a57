"""Why a row did not get the wanted decision: reasons that can be sent to the person concerned.

The reasons are worked out once for the model, as data, so that SQL can state the same ones. A row's
causes are of two kinds:

1. The conditions of every rule against it that it matches before any wanted rule, and not only
   those of the rule that decides it.
2. What stands between it and its route: the wanted rule, or default, of which it fails the fewest
   conditions. Each route has a witness, a row that the whole list sends there. The causes are the
   route's failed conditions, and those of any earlier rule that would take the row on its way.

So a row that takes the witness's values in the columns of its causes gets the wanted decision. A
cause on a scorecard's total stands for the columns on which the row lost points.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.checks import listed, shown, whole_number
from metacost_nb.model.model import Model
from metacost_nb.rules import conditions
from metacost_nb.rules.checking import Box, Space, rule_space, times_by_value
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, NOT_IN, Condition
from metacost_nb.rules.definitions import (
    MAX_TOTAL,
    Line,
    by_column,
    needed_features,
    with_defined_columns,
)
from metacost_nb.rules.rule_list import RuleList, rule_list_of
from metacost_nb.table.labels import named_labels, positions_in, spelt_as
from metacost_nb.table.schema import Schema
from metacost_nb.table.tables import row_blocks

# A rule's cause outranks any loss of points, and an earlier one a later.
_RULE_WEIGHT = 10 * MAX_TOTAL
_BLANK = 1  # the first kind of value in a `Space`
_OPPOSITES = {">": ["<="], "<=": [">"], "<": [">="], ">=": ["<"], "=": ["<", ">"]}
_VALUES_A_BLOCK = 2**20

Fact = tuple[Condition, ...]  # what a reason says, which is true of the row wherever it is given


class Logic(NamedTuple):
    """Whether "all", "any" or "none" of `parts` hold. Each is a `Condition`, `Route` or `Logic`."""

    needs: str
    parts: tuple[Any, ...]


class Route(NamedTuple):
    """Holds for a row whose route has this position in `ReasonPlan.routes`."""

    position: int


class Cause(NamedTuple):
    """It applies where `when` holds and its weight is above 0.

    Its weight is `base`, plus each line's `points[0]` for each time that the row gets the line.
    """

    when: Logic
    text: str
    base: int
    lines: tuple[Line, ...] = ()


class ReasonPlan(NamedTuple):
    """A row's route is the first of `routes` of which it fails the fewest conditions.

    Each of `slots`, which is a column or a code, gives the first of its causes that applies. A row
    that is not predicted `wanted` gets those by falling weight, the earlier slot on a tie.
    """

    wanted: int
    routes: list[tuple[Condition, ...]]
    slots: list[list[Cause]]


def reasons(
    model: Model, X: Any, wanted: Any, codes: Mapping[str, str] | None = None, *, limit: int = 4
) -> list[tuple[str, ...]]:
    """For each row, why it is not predicted `wanted`: the main reason first, and none if it is.

    Each reason is a condition that is true of the row, one for a column, such as "Income <= 100".
    `codes` maps columns to wording of your own, which takes the place of their conditions. Rules
    rank by their order, and then a scorecard's columns by the points lost on each.
    """
    plan, limit = reason_plan(model, wanted, codes), whole_number(limit, "limit")
    rule_list, (data, rows) = rule_list_of(model, "it has no reasons to send"), model.encode(X)
    rows = np.flatnonzero(rule_list.decide(data, rows) != plan.wanted)
    found: list[tuple[str, ...]] = [()] * len(data.matrix)
    width = data.matrix.shape[1] + len(plan.slots)
    for at in row_blocks(len(rows), width, _VALUES_A_BLOCK):
        wide = with_defined_columns(data.matrix[rows[at]], rule_list.definitions)
        by_row = _ranked(plan, wide)[:limit].T.tolist()
        for row, texts in zip(rows[at].tolist(), by_row, strict=True):
            found[row] = tuple(text for text in texts if text is not None)
    return found


def _ranked(plan: ReasonPlan, wide: Floats) -> Array:
    """Slots x rows: each row's texts by falling weight, and then None."""
    columns, every_row = np.ascontiguousarray(wide.T), np.arange(len(wide))
    n_failed = np.zeros((len(plan.routes), len(wide)), np.intp)
    for failed, route in zip(n_failed, plan.routes, strict=True):
        failed += sum(~condition.holds_in(columns[condition.feature]) for condition in route)
    routes = n_failed.argmin(axis=0)

    def holds(test: Any, rows: Ints) -> Bools:
        if isinstance(test, Route):
            return np.asarray(routes[rows] == test.position)
        if isinstance(test, Condition):
            return test.holds_in(columns[test.feature, rows])
        is_open = np.ones(len(rows), bool)  # no part has settled it yet
        for part in test.parts:
            if is_open.any():
                is_open[is_open] = holds(part, rows[is_open]) == (test.needs == "all")
        return ~is_open if test.needs == "any" else is_open

    weights = np.zeros((len(plan.slots), len(wide)), np.int64)
    texts = np.full(weights.shape, None, object)
    for slot, causes in enumerate(plan.slots):
        for when, text, base, lines in causes:
            weight = base + sum(line.points[0] * line.times(columns.__getitem__) for line in lines)
            applies = holds(when, every_row) & (weight > 0) & (weights[slot] == 0)
            np.copyto(weights[slot], weight, where=applies)
            texts[slot, applies] = text
    return np.take_along_axis(texts, np.argsort(-weights, axis=0, kind="stable"), axis=0)


def reason_plan(model: Model, wanted: Any, codes: Mapping[str, str] | None = None) -> ReasonPlan:
    planner = _Planner(model, wanted, codes)
    slots: dict[Any, list[Cause]] = {}
    on_points: dict[tuple[int, ...], list[Logic]] = {}
    for rank, (when, fact) in enumerate([*planner.rules_against(), *planner.route_causes()]):
        if fact[0].feature == planner.rule_list.scorecard_feature:
            for contrast, test in planner.contrasts(fact):
                on_points.setdefault(contrast, []).append(_all(when, test))
        else:
            code = planner.code_of([fact[0].feature])
            cause = Cause(when, code or planner.wording.conditions(fact), _RULE_WEIGHT - rank)
            slots.setdefault(code or fact[0].feature, []).append(cause)
    for contrast, whens in on_points.items():
        for slot, cause in planner.points_lost(contrast, Logic("any", tuple(whens))):
            slots.setdefault(slot, []).append(cause)
    routes = [planner.conditions[at] for at in planner.witnesses]
    return ReasonPlan(planner.wanted, routes, list(slots.values()))


class _Planner:
    def __init__(self, model: Model, wanted: Any, codes: Any) -> None:
        self.rule_list = rule_list = rule_list_of(model, "it has no reasons to send")
        label = spelt_as(named_labels([wanted], "wanted"), model.classes)
        self.wanted = int(positions_in(model.classes, label)[0])
        self.wording = rule_list.wording(model.schema, model.classes.tolist())
        self.schema = self.wording.schema
        self.code_of = codes_for(codes, rule_list, self.schema)
        self.conditions = [*(rule.conditions for rule in rule_list.rules), ()]
        self.against = [at for at, label in enumerate(rule_list.labels) if label != self.wanted]
        space, boxes = rule_space(rule_list.rules, self.schema)
        self.witnesses: dict[int, dict[int, float]] = {}
        for at in np.flatnonzero(rule_list.labels == self.wanted).tolist():
            if (witness := self._witness(space, boxes, at)) is not None:
                self.witnesses[at] = witness
        if not self.witnesses:
            given = listed(model.classes[rule_list.possible_classes()])
            raise ValueError(
                f"wanted is {shown(wanted)}, but no row could get it; the rules predict {given}"
            )

    def _witness(self, space: Space, boxes: list[Box], route: int) -> dict[int, float] | None:
        """A row that the route takes, if it can be with known values that few rules are against."""
        rivals = [boxes[at] for at in self.against if at < route]
        box = {f: self._kinds(space, f) & boxes[route].get(f, -1) for f in space.values}
        if not all(box.values()):
            return None

        def safest(feature: int, allowed: int) -> int:
            kinds = [1 << at for at in range(allowed.bit_length()) if allowed >> at & 1]
            against = [rival[feature] for rival in rivals if feature in rival]
            return min(kinds, key=lambda k: (k == _BLANK, sum(bool(k & own) for own in against)))

        guess = {feature: safest(feature, allowed) for feature, allowed in box.items()}
        known = {feature: allowed & ~_BLANK or allowed for feature, allowed in box.items()}
        for piece in (space.uncovered(each, rivals) for each in (guess, known, box)):
            if piece is not None and piece.keys() == box.keys():
                return {f: space.values[f][safest(f, piece[f]).bit_length() - 1] for f in piece}
        return None

    def _kinds(self, space: Space, feature: int) -> int:
        """Points are never missing. There is no new class, nor a new category in an old list."""
        kinds, is_points = space.everything[feature], feature == self.rule_list.scorecard_feature
        has_no_new = is_points or self.rule_list.unseen_is_missing
        if has_no_new and self.schema.categories[feature] is not None:
            kinds >>= 1
        return kinds & ~_BLANK if is_points else kinds

    def rules_against(self) -> Iterator[tuple[Logic, Fact]]:
        for at in self.against:
            earlier = (_all(*self.conditions[route]) for route in self.witnesses if route < at)
            when = _all(*self.conditions[at], Logic("none", tuple(earlier)))
            yield from ((when, fact) for fact in _facts(self.conditions[at]))

    def route_causes(self) -> Iterator[tuple[Logic, Fact]]:
        for position, (route, witness) in enumerate(self.witnesses.items()):
            # When each column may be among the causes, and so may take the witness's value.
            changes: dict[int, list[Logic]] = {feature: [] for feature in witness}
            for condition in self.conditions[route]:
                changes[condition.feature].append(Logic("none", (condition,)))
                yield from ((_all(Route(position), c), (c,)) for c in self.opposites(condition))
            # The witness escapes each earlier rule against it by failing some of its conditions.
            rivals = [self.conditions[at] for at in self.against if at < route]
            escapes = [[c for c in rival if not c.holds(witness[c.feature])] for rival in rivals]
            for escape in escapes:
                for fact in _facts(escape):
                    changes[fact[0].feature].append(_all(*escape))
            for rival, escape in zip(rivals, escapes, strict=True):
                rest = [Logic("any", (c, *changes[c.feature])) for c in rival if c not in escape]
                when = _all(Route(position), *escape, *rest)
                yield from ((when, fact) for fact in _facts(escape))

    def opposites(self, condition: Condition) -> list[Condition]:
        """Conditions of which one holds just where this one fails."""
        feature, _, _, members, operator, named = condition
        known, order = self.schema.categories[feature], self.schema.orders[feature]
        if operator == IS_MISSING:
            return [conditions.is_not_missing(feature)]
        found = [conditions.is_missing(feature)]
        if operator == NOT_IN:
            found.append(conditions.among(feature, named))
        elif known is not None and members:
            if order and named and len(members) < len(known):
                [sign] = _OPPOSITES[operator]
                found.append(conditions.compared_category(feature, sign, order, named[0]))
            found.append(conditions.not_among(feature, members, len(known)))
        elif operator != IS_NOT_MISSING:
            for sign, at in condition.comparisons:
                found += [conditions.compared(feature, other, at) for other in _OPPOSITES[sign]]
        return found

    def contrasts(self, fact: Fact) -> Iterator[tuple[tuple[int, ...], Logic]]:
        """For a fact about the points: weights of the totals whose sum is too high, and when."""
        feature = fact[0].feature
        goals = [witness[feature] for witness in self.witnesses.values()]
        if (classes := self.schema.categories[feature]) is not None:
            is_class = np.eye(len(classes), dtype=int)
            for rival in set(range(len(classes))).difference(goals):
                contrast = is_class[rival] - is_class[int(goals[0])]
                if all(condition.holds(rival) for condition in fact):
                    yield tuple(contrast.tolist()), _all(conditions.among(feature, [rival]))
        elif any(min(goals) <= condition.low < condition.high for condition in fact):
            yield (1,), _all()
        elif any(condition.low < condition.high < max(goals) for condition in fact):
            yield (-1,), _all()

    def points_lost(self, contrast: tuple[int, ...], when: Logic) -> Iterator[tuple[Any, Cause]]:
        """For each column, and each line of several, the points above the least it can give."""
        card = self.rule_list.scorecard.lines if self.rule_list.scorecard else ()
        weighed = (line._replace(points=(int(np.dot(contrast, line.points)),)) for line in card)
        slots: dict[Any, list[tuple[Line, int]]] = {}  # the columns that share a code add up
        for key, lines in by_column(line for line in weighed if line.points[0]).items():
            slot = self.code_of(lines[0].features) or key
            slots.setdefault(slot, []).extend(zip(lines, self._best_times(lines), strict=True))
        for slot, pairs in slots.items():
            least, summed = sum(x.points[0] * n for x, n in pairs), tuple(x for x, _ in pairs)
            for line, best in sorted(pairs, key=lambda pair: -abs(pair[0].points[0])):
                for fact in self._losing_facts(line, best):
                    text = self.code_of(line.features) or self.wording.conditions(fact)
                    yield slot, Cause(_all(when, *fact), text, -least, summed)

    def _best_times(self, lines: list[Line]) -> Any:
        """How often each line of a group is given where their sum is least."""
        points = np.array([line.points[0] for line in lines])
        if len(set(lines[0].features)) > 1:
            return [int(points.sum() < 0)] * len(lines)
        times = times_by_value(lines, self.schema)[1:]  # no one is asked to leave a blank
        return times[(times * points).sum(axis=1).argmin()].tolist()

    def _losing_facts(self, line: Line, best: int) -> list[Fact]:
        """What is true of a row that does worse on the line than by getting it `best` times."""
        tests, is_adverse = line.conditions, line.points[0] > 0
        if best == (line.most_times if is_adverse else 0):
            return []
        if line.steps:
            at = line.steps.thresholds[best if is_adverse else best - 1]
            tests = (conditions.compared(line.steps.feature, ">=", at),)
        return [tests] if is_adverse else [(c,) for test in tests for c in self.opposites(test)]


def _facts(tests: Sequence[Condition]) -> list[Fact]:
    features = dict.fromkeys(test.feature for test in tests)
    return [tuple(test for test in tests if test.feature == feature) for feature in features]


def _all(*parts: Any) -> Logic:
    return Logic("all", parts)


def codes_for(codes: Any, model: RuleList, schema: Schema) -> Callable[[list[int]], str | None]:
    """A look-up of the user's wording for one of some columns, or else for one they are made of."""
    codes = {} if codes is None else codes
    if not isinstance(codes, Mapping) or not all(isinstance(text, str) for text in codes.values()):
        raise TypeError(
            f"codes must map columns to text, as in {{'Income': 'Low income'}}, not {shown(codes)}"
        )
    if unknown := [name for name in codes if name not in schema.names]:
        raise ValueError(
            f"codes names {listed(unknown)}, but the columns are {listed(schema.names)}"
        )

    def code_of(features: list[int]) -> str | None:
        inputs = sorted(needed_features(features, model.definitions, model.n_features))
        names = (schema.names[feature] for feature in (*features, *inputs))
        return next((codes[name] for name in names if name in codes), None)

    return code_of
