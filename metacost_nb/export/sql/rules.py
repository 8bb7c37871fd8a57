"""A rule list's formulas and scorecard as SQL expressions, its rules, and its reasons."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from metacost_nb.costs.formulas import fold
from metacost_nb.export.parts import calibrated, cases_of
from metacost_nb.export.sql.source import SqlSource, check_terms, indexed, whens
from metacost_nb.rules.conditions import Condition
from metacost_nb.rules.definitions import Formula, Line, Scorecard
from metacost_nb.rules.reasons import Cause, Logic, ReasonPlan, Route
from metacost_nb.rules.rule_list import RuleList


class RulesSql:
    """It gives `out` the definitions. `totals` are the scorecard's: one, or each class's."""

    def __init__(self, model: RuleList, out: SqlSource) -> None:
        self._model, self._out = model, out
        self.totals: list[str] = []
        out.defined = {}
        for feature, definition in model.defined.items():
            if isinstance(definition, Formula):
                out.defined[feature] = self._formula(definition)
                continue
            check_terms(len(definition.lines), "lines")
            starts = enumerate(definition.start)
            self.totals = [self.sum_of(definition.lines, at, start) for at, start in starts]
            out.defined[feature] = self.totals[0]
            if definition.is_by_class:
                out.defined[feature] = self._most_points(definition)

    def first_match(self, results: Sequence[str]) -> str:
        """`results` has one for each rule, and then the default's."""
        cases = [(rule.conditions, results[at]) for at, rule in enumerate(self._model.rules)]
        if (n := self._model.n_before_winner) is None:
            return self.case(cases, results[-1])
        winner = self._out.defined[self._model.scorecard_feature or 0]  # which is then found once
        return self.case(cases[:n], indexed(winner, results[n:]))

    def rule_number(self) -> str:
        return self.first_match(list(map(str, self._model.numbers)))

    def probability(self, label: int) -> str:
        model, out = self._model, self._out
        if model.calibration is None:
            return self.first_match(list(map(out.number, model.estimates[:, label])))
        shares = calibrated(model, model.calibration, out, self.rule_number(), self.totals)
        return out.selected(shares[label])

    def reason(self, plan: ReasonPlan, rank: int) -> str:
        """Each row's reason of this rank, from 1, as `ReasonPlan` defines it; or NULL."""
        out, causes = self._out, [cause for slot in plan.slots for cause in slot]
        if not causes:
            return "NULL"
        is_refused = self.first_match([str(int(c != plan.wanted)) for c in self._model.labels])
        # Whatever the logic reads many times is named, or Spark runs out of memory on a long list.
        tests = dict.fromkeys(chain(*plan.routes, *(_conditions_in(c.when) for c in causes)))
        sums = dict.fromkeys(cause.lines for cause in causes)
        check_terms(len(tests) + len(sums), "conditions and sums in its reasons")
        name: dict[Any, str] = {}

        def name_all(values: dict[Any, str]) -> None:
            name.update(zip(values, out.named(list(values.values())), strict=True))

        def holds(test: Any) -> str:
            if isinstance(test, Route):
                return f"{name['route']} = {test.position}"
            if isinstance(test, Condition):
                return f"{name[test]} = 1"
            if test.needs == "all" and test.parts in plan.routes:
                return f"{name['failed', plan.routes.index(test.parts)]} = 0"
            word, empty = (" AND ", "1 = 1") if test.needs == "all" else (" OR ", "1 = 0")
            parts = word.join(map(holds, test.parts)) or empty
            return f"NOT ({parts})" if test.needs == "none" else f"({parts})"

        def first_cause(slot: list[Cause]) -> str:
            tests = (f"{holds(c.when)} AND {name[c.lines]} > {-c.base}" for c in slot)
            return out.counted(
                f"CASE WHEN {name['refused']} = 0 THEN -1 {whens(tests)} ELSE -1 END"
            )

        values: dict[Any, str] = {test: self.case([([test], "1")], "0") for test in tests}
        name_all(values | {own: self.sum_of(own, 0, 0) for own in sums} | {"refused": is_refused})
        failed = [" - ".join([str(len(own)), *(name[c] for c in own)]) for own in plan.routes]
        name_all(name | {("failed", at): own for at, own in enumerate(failed)})
        failed = [name["failed", at] for at in range(len(failed))]
        is_first = (
            " AND ".join(f"{own} <= {later}" for later in failed[at:])
            for at, own in enumerate(failed)
        )
        name_all(name | {"route": f"CASE {whens(is_first)} END"})
        name_all({own: name[own] for own in sums} | dict(enumerate(map(first_cause, plan.slots))))

        texts, n = list(dict.fromkeys(cause.text for cause in causes)), len(plan.slots)
        weights, found = [], []
        for at, slot in enumerate(plan.slots):
            weights.append(indexed(name[at], [f"{c.base} + {name[c.lines]}" for c in slot]))
            found.append(indexed(name[at], [str(texts.index(cause.text)) for cause in slot]))
        names = out.named([*(f"COALESCE({weight}, 0)" for weight in weights), *found])
        has_rank = []
        for at, own in enumerate(names[:n]):
            is_ahead = (f"{w} {'>=' if j < at else '>'} {own}" for j, w in enumerate(names[:n]))
            count = " + ".join(f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in is_ahead)
            has_rank.append(f"{own} > 0 AND {count} = {rank - 1}")
        # Spark copies what a CASE switches on into each branch, so that must be only a name.
        (position,) = out.named([f"CASE {whens(has_rank, names[n:])} END"])
        return out.selected(indexed(position, list(map(out.literal, texts))), "STRING")

    def case(self, cases: Sequence[tuple[Sequence[Condition], str]], otherwise: str) -> str:
        lines = []
        for conditions, result in cases:
            n_tests = sum(1 if c.members else c.size for c in conditions)
            check_terms(n_tests, "conditions in one rule")
            tests = " AND ".join(map(self._out.meets, conditions)) or "1 = 1"
            lines.append(f"  WHEN {tests} THEN {result}")
        return "\n".join(["CASE", *lines, f"  ELSE {otherwise}", "END"]) if lines else otherwise

    def sum_of(self, lines: Sequence[Line], position: int, start: int) -> str:
        terms = [self._worth(own, own.points[position]) for own in lines if own.points[position]]
        return "(" + " + ".join([str(start), *terms]) + ")"

    def _worth(self, line: Line, points: int) -> str:
        return self.case([(tests, str(points * times)) for tests, times in cases_of(line)], "0")

    def _most_points(self, card: Scorecard) -> str:
        def total(times: Sequence[str], own: Sequence[str]) -> str:
            return " + ".join([own[0], *map("{} * {}".format, own[1:], times)])

        by_class = zip(card.start, *(line.points for line in card.lines), strict=True)
        times = [self._worth(line, 1) for line in card.lines]
        return self._out.argmax(times, [list(map(str, own)) for own in by_class], total)

    def _formula(self, formula: Formula) -> str:
        """An overflow would be lost in a divisor, a min or a max, so it is made NULL there too."""
        out, results = self._out, set()

        def finite(value: str) -> str:
            return f"CASE WHEN 0 * {value} = 0 THEN {value} END" if value in results else value

        def apply(sign: str, left: str, right: str) -> str:
            left = finite(left) if sign in ("min", "max") else left
            right = finite(right) if sign in ("min", "max", "/") else right
            results.add(result := out.apply(sign, left, right))
            return result

        return finite(fold(formula.steps, lambda n: out.as_double(out.number(n)), out.value, apply))


def _conditions_in(logic: Logic) -> Iterator[Condition]:
    for part in logic.parts:
        if isinstance(part, Logic):
            yield from _conditions_in(part)
        elif isinstance(part, Condition):
            yield part
