"""A rule list's formulas and scorecard as C functions of the row, and the rules that test them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from metacost_nb.costs.formulas import fold
from metacost_nb.export.c.binary64 import MISSING_RANK, Binary64, as_probability, function
from metacost_nb.export.c.source import CSource
from metacost_nb.export.c.steps import MASK_BITS, Defined, Program, Result, Target
from metacost_nb.export.parts import Cases, calibrated, cases_of
from metacost_nb.rules.definitions import MAX_TOTAL, Formula, Line, Scorecard
from metacost_nb.rules.rule_list import RuleList

_LINES = """
/* A line counts once for a value from `low` to `other`; or if it has steps, for each that the
 * value reaches: the first at `low`, and the rest `other` apart. With -1 steps, `other` has a bit
 * for each category that counts. */
static int32_t $self(const $input *x, int position)
{
    int32_t total = 0;
    int at = 0, field = 0;
    for (; at < 2 * $n_lines; at += 2, field += $width) {
        const $wide value = x[$fields(field)], other = $bounds(at + 1);
        $wide low = $bounds(at);
        int n_steps = $fields(field + 1);
        if (!n_steps && value > other) continue;
        if ($has_masks && n_steps < 0 && ((uint32_t)value > 14 || !(other >> value & 1))) continue;
        for (; value >= low; low += other) {
            total += $fields(field + 2 + position);
            if (--n_steps <= 0) break;
        }
    }
    return total;
}
"""

_WINNER = """
static inline int $self(const $input *x)
{
    int32_t most = $total(x, 0), own;
    int at, best = 0;
    for (at = 1; at < $K; at++)
        if ((own = $total(x, at)) > most) most = own, best = at;
    return best;
}
"""


class RulesC:
    """`total` names a function of `x` and a position: a class's points, or at 0 the only total."""

    def __init__(self, model: RuleList, out: CSource) -> None:
        self._model, self._out, self.total = model, out, ""
        self._defined: dict[int, Defined] = {}
        self._binary64s: dict[int, str] = {}
        for feature, definition in model.defined.items():
            if isinstance(definition, Formula):
                self._binary64s[feature] = value = self._formula(definition)
                rank = f"{function(out, 'rank')}({value})"
                self._defined[feature] = Defined("int64_t", rank, _rank, MISSING_RANK)
                continue
            self.total = self._scorecard(definition)
            value = f"{self.total}(x, 0)"
            if definition.is_by_class:
                value = out.define("winner", _WINNER, total=self.total) + "(x)"
            self._defined[feature] = Defined("int32_t", value, _whole, "")

    def first_match(self, results: Sequence[int]) -> str:
        """`results` has one for each rule, and then the default's."""
        tests = [rule.conditions for rule in self._model.rules]
        return self._first_case(list(zip(tests, results, strict=False)), results[-1])

    def rule_number(self) -> str:
        return self.first_match(self._model.numbers)

    def probability(self) -> str:
        model, out, rule = self._model, self._out, self.rule_number()
        if (calibration := model.calibration) is None:
            return out.probability(np.roll(model.estimates, 1, axis=0), rule)
        floats, n_totals = Binary64(out), calibration.weights.shape[1] - 1
        totals = [floats.whole(f"{self.total}(x, {at})") for at in range(n_totals)]
        shares = calibrated(model, calibration, floats, f"(uint64_t){rule}", totals)
        last = ["const uint64_t shares[] = {", *(f"    {share}," for share in shares), "};"]
        body = [*floats.lines, *last, "return shares[position];"]
        name = out.function("calibrated", "uint64_t", body, ", int position")
        return as_probability(out, f"{name}(x, position)")

    def _first_case(self, cases: Cases, otherwise: int = 0) -> str:
        program = Program(self._out, self._defined)
        start: Target = Result(otherwise)
        for conditions, result in reversed(cases):
            start = program.by_conditions(conditions, Result(result), start)
        self._out.thresholds |= program.thresholds
        return program.call(start)

    def _formula(self, formula: Formula) -> str:
        floats = Binary64(self._out)

        def column(feature: int) -> str:
            if feature not in self._defined:
                self._out.operands.add(feature)
                return floats.input(feature)
            return self._binary64s.get(feature) or floats.whole(self._defined[feature].value)

        value = fold(formula.steps, floats.number, column, floats.apply)
        return self._out.function("formula", "uint64_t", [f"return {value};"]) + "(x)"

    def _scorecard(self, card: Scorecard) -> str:
        """Lines that compare one integer input share a table and a loop; others have their code."""
        out, fields, bounds = self._out, [], []
        terms = [f"(int32_t){out.integers('start', card.start)}(position)"]
        for line in card.lines:
            if entries := self._entries(line):
                fields += [(line.features[0], n_steps, *line.points) for *_, n_steps in entries]
                bounds += [(low, other) for low, other, _ in entries]
            else:
                each = out.integers("line_points", line.points)
                terms.append(f"(int32_t){each}(position) * {self._first_case(cases_of(line))}")
        if fields:
            name = out.define(
                "lines",
                _LINES,
                wide="int_fast16_t" if out.inputs.dtype == "int16" else "int32_t",
                n_lines=len(fields),
                width=len(fields[0]),
                has_masks=int(any(own[1] < 0 for own in fields)),
                fields=out.integers("line_fields", fields),
                bounds=out.values("line_bounds", bounds),
            )
            terms.append(f"{name}(x, position)")
        body = ["return " + "\n        + ".join(terms) + ";"]
        return out.function("total", "int32_t", body, ", int position")

    def _entries(self, line: Line) -> list[tuple[float, float, int]]:
        """The line as (low, other, n_steps) for _LINES; none if it has no such form."""
        out, inputs = self._out, self._out.inputs
        feature, *others = set(line.features)
        if others or feature in self._defined or not inputs.is_integer:
            return []
        tests = [test for conditions, _ in reversed(cases_of(line)) for test in conditions]
        if any(test.holds(math.nan) for test in tests):
            return []
        if out.schema.categories[feature] is not None:
            is_met = list(map(all, zip(*map(inputs.passing, tests), strict=False)))
            runs = groupby(range(len(is_met)), is_met.__getitem__)
            ranges = [list(run) for holds, run in runs if holds]
            if len(ranges) > 1 and ranges[-1][-1] < MASK_BITS:
                return [(0, sum(1 << code for run in ranges for code in run), -1)]
            return [(run[0], run[-1], 0) for run in ranges]
        bounds = {at for test in tests for at in (test.low, test.high)}
        out.thresholds |= {(feature, at) for at in bounds if math.isfinite(at)}
        lows = [max(inputs.threshold(feature, test.low) + 1, inputs.numbers[0]) for test in tests]
        if line.most_times == 1:
            high = inputs.threshold(feature, min(test.high for test in tests))
            return [(max(lows), high, 0)]
        strides = {above - below for below, above in pairwise(lows)}
        is_even = len(strides) == 1 and max(strides) <= inputs.numbers[-1]
        return [(lows[0], max(strides), len(lows))] if is_even else []


def _rank(threshold: float) -> int:
    magnitude = int(np.float64(abs(threshold)).view(np.int64))
    return -magnitude if threshold < 0 else magnitude


def _whole(threshold: float) -> int:
    return min(max(math.floor(threshold), -MAX_TOTAL - 1), MAX_TOTAL)
