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

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Ints
from metacost_nb.common.checks import listed, shown, whole_number
from metacost_nb.model.model import Model
from metacost_nb.rules import conditions
from metacost_nb.rules.checking import Box, Space, rule_space, totals_by_value
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, NOT_IN, Condition
from metacost_nb.rules.definitions import MAX_TOTAL, Line, needed_features, with_defined_columns
from metacost_nb.rules.rule_list import rule_list_of
from metacost_nb.table.labels import named_labels, positions_in, spelt_as
from metacost_nb.table.schema import Schema
from metacost_nb.table.tables import row_blocks

# A rule's cause outranks any loss of points, and an earlier one a later.
_RULE_WEIGHT = 10 * MAX_TOTAL
_OPPOSITE = {">": "<=", "<=": ">", "<": ">=", ">=": "<"}
_VALUES_A_BLOCK = 2**22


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
    width = data.matrix.shape[1] + sum(map(len, plan.slots))
    for at in row_blocks(len(rows), width, _VALUES_A_BLOCK):
        wide = with_defined_columns(data.matrix[rows[at]], rule_list.definitions)
        for row, texts in zip(
            rows[at].tolist(), _ranked(plan, wide)[:limit].T.tolist(), strict=True
        ):
            found[row] = tuple(text for text in texts if text is not None)
    return found


def _ranked(plan: ReasonPlan, wide: Floats) -> Array:
    """Slots x rows: each row's texts by falling weight, and then None."""
    column, n_rows = cache(lambda feature: wide[:, feature].copy()), len(wide)
    n_failed = [
        sum((~c.holds_in(column(c.feature)) for c in route), np.zeros(n_rows))
        for route in plan.routes
    ]
    routes = np.argmin(n_failed, axis=0)

    @cache
    def holds(test: Any) -> Bools:
        if isinstance(test, Route):
            return np.asarray(routes == test.position)
        if isinstance(test, Condition):
            return test.holds_in(column(test.feature))
        parts = np.reshape([holds(part) for part in test.parts], (-1, n_rows))
        return np.asarray(
            parts.all(0) if test.needs == "all" else parts.any(0) == (test.needs == "any")
        )

    weights = np.zeros((len(plan.slots), n_rows), np.int64)
    texts = np.full(weights.shape, None, object)
    for slot, causes in enumerate(plan.slots):
        for when, text, base, lines in reversed(causes):
            weight: Ints = sum(
                (each.points[0] * each.times(column) for each in lines), np.full(n_rows, base)
            )
            applies = holds(when) & (weight > 0)
            weights[slot, applies], texts[slot, applies] = weight[applies], text
    return np.take_along_axis(texts, np.argsort(-weights, axis=0, kind="stable"), axis=0)


def reason_plan(model: Model, wanted: Any, codes: Mapping[str, str] | None = None) -> ReasonPlan:
    planner = _Planner(model, wanted, codes)
    causes = [*planner.rules_against(), *planner.route_causes()]
    slots: dict[Any, list[Cause]] = {}
    on_points: dict[tuple[int, ...], list[Logic]] = {}
    for rank, (when, fact) in enumerate(causes):
        if fact.feature == planner.rule_list.scorecard_feature:
            for contrast, side in planner.contrasts(fact):
                on_points.setdefault(contrast, []).append(_all(when, side))
        else:
            slot, text = planner.worded([fact], fact.feature)
            slots.setdefault(slot, []).append(Cause(_all(when, fact), text, _RULE_WEIGHT - rank))
    for contrast, whens in on_points.items():
        for slot, cause in planner.points_lost(contrast, Logic("any", tuple(whens))):
            slots.setdefault(slot, []).append(cause)
    routes = [planner.conditions[at] for at in planner.witnesses]
    return ReasonPlan(planner.wanted, routes, list(slots.values()))


class _Planner:
    """A fact is a condition that is true of the row whenever it is given as a cause."""

    def __init__(self, model: Model, wanted: Any, codes: Any) -> None:
        self.rule_list = rule_list = rule_list_of(model, "it has no reasons to send")
        label = spelt_as(named_labels([wanted], "wanted"), model.classes)
        self.wanted = int(positions_in(model.classes, label)[0])
        self.wording = rule_list.wording(model.schema, model.classes.tolist())
        self.schema, self.codes = self.wording.schema, checked_codes(codes, self.wording.schema)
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
        """A row that the route takes, with known values that meet few conditions against it."""
        rivals = [boxes[at] for at in self.against if at < route]
        possible = {f: self._possible_kinds(f, len(own)) for f, own in space.values.items()}
        known = {
            f: kinds & ~1 if kinds & ~1 & boxes[route].get(f, -1) else kinds
            for f, kinds in possible.items()
        }

        def safest(piece: Box) -> Box:
            chosen = {}
            for feature, allowed in piece.items():
                kinds = [1 << at for at in range(len(space.values[feature])) if allowed >> at & 1]
                risks = [
                    (kind == 1, sum(bool(box.get(feature, 0) & kind) for box in rivals))
                    for kind in kinds
                ]
                chosen[feature] = kinds[risks.index(min(risks))]
            return chosen

        for kinds, is_guess in (known, True), (known, False), (possible, False):
            box = {feature: own & boxes[route].get(feature, -1) for feature, own in kinds.items()}
            piece = space.uncovered(safest(box) if is_guess and all(box.values()) else box, rivals)
            if piece or piece == space.everything:
                return {
                    f: space.values[f][kind.bit_length() - 1]
                    for f, kind in safest(piece or {}).items()
                }
        return None

    def _possible_kinds(self, feature: int, n_kinds: int) -> int:
        """Points are never missing. There is no new class, nor a new category in an old list."""
        kinds, is_points = (1 << n_kinds) - 1, feature == self.rule_list.scorecard_feature
        if self.schema.categories[feature] is not None and (
            is_points or self.rule_list.unseen_is_missing
        ):
            kinds >>= 1
        return kinds & ~1 if is_points else kinds

    def rules_against(self) -> Iterator[tuple[Logic, Condition]]:
        for at in self.against:
            earlier = (_all(*self.conditions[route]) for route in self.witnesses if route < at)
            when = _all(*self.conditions[at], Logic("none", tuple(earlier)))
            yield from ((when, condition) for condition in self.conditions[at])

    def route_causes(self) -> Iterator[tuple[Logic, Condition]]:
        for position, (route, witness) in enumerate(self.witnesses.items()):
            rivals = [self.conditions[at] for at in self.against if at < route]
            escapes = [[c for c in rival if not c.holds(witness[c.feature])] for rival in rivals]
            # When each column may be among the causes, and so may take the witness's value.
            changes: dict[int, list[Logic]] = {}
            for condition in self.conditions[route]:
                changes.setdefault(condition.feature, []).append(Logic("none", (condition,)))
                yield from ((_all(Route(position)), fact) for fact in self.opposites(condition))
            for own in escapes:
                for feature in {condition.feature for condition in own}:
                    changes.setdefault(feature, []).append(_all(*own))
            for rival, own in zip(rivals, escapes, strict=True):
                rest = (
                    Logic("any", (c, *changes.get(c.feature, ()))) for c in rival if c not in own
                )
                when = _all(Route(position), *own, *rest)
                yield from ((when, condition) for condition in own)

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
                found.append(
                    conditions.compared_category(feature, _OPPOSITE[operator], order, named[0])
                )
            found.append(conditions.not_among(feature, members, len(known)))
        elif operator != IS_NOT_MISSING:
            for sign, at in condition.comparisons:
                found += [
                    conditions.compared(feature, s, at) for s in _OPPOSITE.get(sign, "< >").split()
                ]
        return found

    def contrasts(self, fact: Condition) -> list[tuple[tuple[int, ...], Condition]]:
        """For a fact about the points: weights of the totals whose sum is too high, and when."""
        card = self.rule_list.scorecard
        if fact.operator in (IS_MISSING, IS_NOT_MISSING) or card is None:
            return []
        if not card.is_by_class:
            best = {witness[fact.feature] for witness in self.witnesses.values()}
            is_high = fact.high == math.inf or (fact.low > -math.inf and max(best) <= fact.low)
            return [((1 if is_high else -1,), fact)]
        target, classes = (
            int(next(iter(self.witnesses.values()))[fact.feature]),
            range(len(card.start)),
        )
        return [
            (
                tuple((k == rival) - (k == target) for k in classes),
                conditions.among(fact.feature, [rival]),
            )
            for rival in classes
            if fact.holds(rival) and rival != target
        ]

    def points_lost(self, contrast: tuple[int, ...], when: Logic) -> Iterator[tuple[Any, Cause]]:
        """For each column, and each line of several, the points above the least it can give."""
        groups: dict[Any, list[Line]] = {}
        for line in self.rule_list.scorecard.lines if self.rule_list.scorecard else ():
            points = sum(weight * own for weight, own in zip(contrast, line.points, strict=True))
            key = line.features[0] if len(set(line.features)) == 1 else line.conditions
            groups.setdefault(key, []).extend([line._replace(points=(points,))] if points else [])
        sums: dict[Any, tuple[int, tuple[Line, ...]]] = {}
        found = []
        for key, lines in ((key, lines) for key, lines in groups.items() if lines):
            best_times = self._best_times(lines)
            least = sum(line.points[0] * n for line, n in zip(lines, best_times, strict=True))
            losing = sorted(
                zip(lines, best_times, strict=True), key=lambda pair: -abs(pair[0].points[0])
            )
            facts = [fact for line, n in losing for fact in self._losing_facts(line, n)]
            found += [(fact, *self.worded(fact, key)) for fact in facts]
            slot = self.worded(facts[0], key)[0] if facts else None
            base, earlier = sums.get(slot, (0, ()))  # columns that share a code add up
            sums[slot] = base - least, (*earlier, *lines)
        for fact, slot, text in found:
            yield slot, Cause(_all(when, *fact), text, *sums[slot])

    def _best_times(self, lines: list[Line]) -> list[int]:
        """How often each line of a group is given where their sum is least."""
        if len(set(lines[0].features)) > 1:
            return [int(sum(line.points[0] for line in lines) < 0)] * len(lines)
        times = [line._replace(points=tuple(int(line is o) for o in lines)) for line in lines]
        by_value = totals_by_value(times, self.schema)
        # Points lost are not measured from a blank, unless a line is about blanks.
        by_value = (
            by_value
            if any(c.operator == IS_MISSING for each in lines for c in each.conditions)
            else by_value[1:]
        )
        return list(
            by_value[(by_value * [line.points[0] for line in lines]).sum(axis=1).argmin()].tolist()
        )

    def _losing_facts(self, line: Line, best: int) -> list[Sequence[Condition]]:
        """What is true of a row that does worse on the line than by getting it `best` times."""
        is_adverse = line.points[0] > 0
        if best == (line.most_times if is_adverse else 0):
            return []
        if line.steps:
            at = line.steps.thresholds[best if is_adverse else best - 1]
            line = Line(line.points, (conditions.compared(line.steps.feature, ">=", at),))
        if is_adverse:
            return [line.conditions]
        return [[fact] for condition in line.conditions for fact in self.opposites(condition)]

    def worded(self, fact: Sequence[Condition], key: Any) -> tuple[Any, str]:
        """The slot and text of a fact about the column, or the line's conditions, `key`."""
        features = [c.feature for c in key] if isinstance(key, tuple) else [key]
        rule_list = self.rule_list
        inputs = sorted(needed_features(features, rule_list.definitions, rule_list.n_features))
        for name in (self.schema.names[feature] for feature in (*features, *inputs)):
            if name in self.codes:
                return self.codes[name], self.codes[name]
        return key, self.wording.conditions(fact)


def _all(*parts: Any) -> Logic:
    return Logic("all", parts)


def checked_codes(codes: Any, schema: Schema) -> Mapping[str, str]:
    if codes is None:
        return {}
    if not isinstance(codes, Mapping) or not all(isinstance(text, str) for text in codes.values()):
        raise TypeError(
            f"codes must map columns to text, as in {{'Income': 'Low income'}}, not {shown(codes)}"
        )
    if unknown := [name for name in codes if name not in schema.names]:
        raise ValueError(
            f"codes names {listed(unknown)}, but the columns are {listed(schema.names)}"
        )
    return codes
