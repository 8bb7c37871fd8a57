"""A tree or a rule list as a branching program in C: plain comparisons, or a table and a loop.

Each step tests one feature, and goes on to one of three targets: if the test holds, if it does
not, or if the value is missing. A target is another step or a result. A program is built from
its end, so a step's targets always exist already, and a test that changes nothing is left out.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.checks import shown
from metacost_nb.export.c.source import CSource, c_literal
from metacost_nb.rules.conditions import Condition

# A set of so few categories is a bit mask that int16_t can hold.
MASK_BITS = 15
# For a step with n categories: when each test applies, and the test.
_TESTS = (
    ("n == 0", "value <= operand"),
    (f"n <= {MASK_BITS}", "(int)operand >> (int)value & 1"),
    ("", "value == operand"),
)

_LOOP = """
/* Follow the steps from `at` to a result. `next` has $width targets for each step. */
static int $self(const $input *x, int at)
{
    while (at < $n_steps) {
        const $input value = x[$feature(at)], operand = $operand(at);
        const int n = $n_categories(at);
        at = $next(at * $width + ($branch));
        (void)n;
    }
    return at - $first_result;
}
"""


class Result(NamedTuple):
    value: int  # -1 or more


Target = int | Result


class Step(NamedTuple):
    """`operand` is a threshold, a bit mask of categories, or one category: see _TESTS."""

    feature: int
    n_categories: int
    operand: float
    if_false: Target
    if_true: Target
    if_missing: Target

    @property
    def targets(self) -> tuple[Target, ...]:
        return self[3:]


class Defined(NamedTuple):
    """A feature that is worked out from the row, as an integer in the same order as its values."""

    c_type: str
    value: str  # an expression in `x`
    operand: Callable[[float], int]  # the greatest integer that stands for at most a threshold
    missing: str  # the integer that marks a missing value, which is the least; or ""


class Program:
    def __init__(self, out: CSource, defined: Mapping[int, Defined] | None = None) -> None:
        self._out, self._inputs, self._defined = out, out.inputs, defined or {}
        self._steps: list[Step] = []
        self.thresholds: set[tuple[int, float]] = set()  # those that choose between two targets

    def by_conditions(self, tests: Sequence[Condition], if_all: Target, if_not: Target) -> Target:
        for condition in reversed(tests):
            if_all = self._by_condition(condition, if_all, if_not)
        return if_all

    def _by_condition(self, condition: Condition, if_true: Target, if_false: Target) -> Target:
        feature, if_missing = condition.feature, if_true if condition.holds(math.nan) else if_false
        if feature not in self._defined and self._out.schema.categories[feature] is not None:
            targets = [if_true if holds else if_false for holds in self._inputs.passing(condition)]
            return self.by_category(feature, targets, if_missing)
        if condition.low >= condition.high:
            return self.by_threshold(feature, 0.0, if_false, if_false, if_missing)
        if condition.high < math.inf:
            if_true = self.by_threshold(feature, condition.high, if_true, if_false, if_missing)
            if condition.low == -math.inf:
                return if_true
        if condition.low == -math.inf:
            return self.by_threshold(feature, 0.0, if_true, if_true, if_missing)
        return self.by_threshold(feature, condition.low, if_false, if_true, if_missing)

    def by_threshold(
        self, feature: int, threshold: float, at_most: Target, above: Target, if_missing: Target
    ) -> Target:
        if defined := self._defined.get(feature):
            return self._add(feature, 0, defined.operand(threshold), above, at_most, if_missing)
        if at_most != above:
            self.thresholds.add((feature, threshold))
        operand = self._inputs.threshold(feature, threshold)
        if operand == -math.inf:
            at_most = above
        elif self._inputs.is_integer and operand == self._inputs.numbers[-1]:
            above = at_most
        return self._add(feature, 0, operand, above, at_most, if_missing)

    def by_category(self, feature: int, targets: Sequence[Target], if_missing: Target) -> Target:
        """`targets` has one for each category. Any other value is missing."""
        n = len(targets)
        if self._inputs.is_integer and n > self._inputs.numbers[-1]:
            name = shown(self._out.schema.names[feature])
            raise ValueError(f"column {name} has {n:,} categories; use dtype='int32'")
        if n == 0:
            return if_missing
        [(usual, _)] = Counter(targets).most_common(1)
        others = [code for code in range(n) if targets[code] != usual]
        starts = [code for code in range(n) if code == 0 or targets[code] != targets[code - 1]]
        if not others or (n > MASK_BITS and len(others) > min(len(starts), MASK_BITS)):
            known = self._bisected(feature, starts, targets)
            return self._add(feature, n, 0, known, known, if_missing)
        tests = [(code, targets[code]) for code in others]
        if n <= MASK_BITS:
            groups = dict.fromkeys(target for _, target in tests)
            tests = [(sum(1 << c for c, own in tests if own == group), group) for group in groups]
        for operand, target in reversed(tests):
            usual = self._add(feature, n, operand, usual, target, if_missing)
        return usual

    def call(self, start: Target) -> str:
        """An expression in `x` for the result, in the smaller form. It uses the program up."""
        if isinstance(start, Result):
            return str(start.value)
        self._drop_unreached(start)
        defined = sorted(self._defined.keys() & {step.feature for step in self._steps})
        if not defined and self._is_table_smaller():
            return f"{self.table()}(x, 0)"
        return f"{self._comparisons(defined)}(x)"

    def position(self, target: Target) -> int:
        """Where `table` starts from. The results come after the steps, which run last to first."""
        n_steps = len(self._steps)
        return n_steps + 1 + target.value if isinstance(target, Result) else n_steps - 1 - target

    def table(self, out: CSource | None = None) -> str:
        """The name of a function of `x` and a `position`."""
        out, steps = out or self._out, self._steps[::-1]
        counts = [step.n_categories for step in steps]
        *earlier, (_, last) = self._kinds_of_test()
        branch = "".join(f"{when} ? {test} : " for when, test in earlier) + last
        is_missing = out.is_missing("value")
        if any(counts):
            is_missing = f"(n ? {out.is_no_category('value', 'n')} : {is_missing})"
        width = 2 if is_missing == "0" else 3
        targets = [self.position(target) for step in steps for target in step.targets[:width]]
        return out.define(
            "follow",
            _LOOP,
            feature=out.integers("features", [step.feature for step in steps]),
            n_categories=out.integers("n_categories", counts),
            operand=out.values("operands", [step.operand for step in steps]),
            next=out.integers("next", targets),
            branch=branch if width == 2 else f"{is_missing} ? 2\n            : {branch}",
            width=width,
            n_steps=len(steps),
            first_result=len(steps) + 1,
        )

    def _add(self, feature: int, n_categories: int, operand: float, *targets: Target) -> Target:
        if_false, if_true, if_missing = targets
        can_be_missing = n_categories > 0 or self._is_missing(feature) != "0"
        if if_false == if_true:
            if if_missing == if_true or not can_be_missing:
                return if_true
            operand = 0
        if not can_be_missing:
            targets = if_false, if_true, if_false
        self._steps.append(Step(feature, n_categories, operand, *targets))
        return len(self._steps) - 1

    def _is_missing(self, feature: int) -> str:
        if defined := self._defined.get(feature):
            return f"x{feature} == {defined.missing}" if defined.missing else "0"
        return self._out.is_missing(f"x[{feature}]")

    def _drop_unreached(self, start: int) -> None:
        reached: set[Target] = {start}
        for at in range(start, -1, -1):
            reached.update(self._steps[at].targets if at in reached else ())
        kept = [at for at in range(start + 1) if at in reached]
        moved: dict[Target, Target] = {old: new for new, old in enumerate(kept)}
        self._steps = [
            Step(*step[:3], *(moved.get(target, target) for target in step.targets))
            for step in (self._steps[at] for at in kept)
        ]

    def _bisected(self, feature: int, starts: list[int], targets: Sequence[Target]) -> Target:
        """A binary search among the runs of categories that start at `starts`."""
        if len(starts) == 1:
            return targets[starts[0]]
        half = len(starts) // 2
        above = self._bisected(feature, starts[half:], targets)
        below = self._bisected(feature, starts[:half], targets)
        return self._add(feature, 0, starts[half] - 1, above, below, below)

    def _is_table_smaller(self) -> bool:
        """By an estimate of their bytes, fitted to what gcc -Os makes for a Cortex-M0."""
        trial = CSource(self._out.name, self._inputs)
        self.table(trial)
        n_bytes, n_kinds = sum(trial.table_bytes.values()), len(self._kinds_of_test())
        n_tests = sum(len(self._jumps(step, trial)) - 1 for step in self._steps)
        if self._inputs.is_integer:
            n_wide = sum(not 0 <= step.operand < 256 for step in self._steps)  # each needs a load
            loop = 31 + 31 * n_kinds + 12 * self._inputs.missing
            return n_bytes + loop < 8 + 8 * n_tests + 5 * n_wide
        # Only the loop would need the library's conversions, to tell a category from a fraction.
        converts = n_tests == len(self._steps) and any(step.n_categories for step in self._steps)
        return n_bytes + 30 + 60 * n_kinds + 330 * converts < 16 * n_tests

    def _kinds_of_test(self) -> list[tuple[str, str]]:
        """The entries of _TESTS that the steps use."""
        used = {(step.n_categories > 0) + (step.n_categories > MASK_BITS) for step in self._steps}
        return [_TESTS[at] for at in sorted(used) or [0]]

    def _comparisons(self, defined: Sequence[int]) -> str:
        lines = [
            f"const {self._defined[j].c_type} x{j} = {self._defined[j].value};" for j in defined
        ]
        start = len(self._steps) - 1
        jumped_to: set[int] = set()
        for at in range(start, -1, -1):
            lines += [f"step{start - at}:"] * (at in jumped_to)
            for test, target in self._jumps(self._steps[at], self._out, following=at - 1):
                if isinstance(target, Result):
                    lines.append(f"{test}return {target.value};")
                elif test or target != at - 1:
                    jumped_to.add(target)
                    lines.append(f"{test}goto step{start - target};")
        return self._out.function("decide", "int", lines)

    def _jumps(self, step: Step, out: CSource, following: int = -1) -> list[tuple[str, Target]]:
        """Each `if` of a step and its target, then "" and the target that is left."""
        value, n, is_integer = f"x[{step.feature}]", step.n_categories, self._inputs.is_integer
        if_true, if_false = step.if_true, step.if_false
        if step.feature in self._defined:
            value = f"x{step.feature}"
            test, opposite = f"{value} <= {step.operand}", f"{value} > {step.operand}"
            is_integer, unchecked = True, if_true
        elif n == 0:
            operand = c_literal(np.dtype(self._inputs.dtype).type(step.operand))
            # The cast drops any further digits that the target would keep in a constant.
            operand = operand if is_integer else f"($input){operand}"
            test, opposite = f"{value} <= {operand}", f"{value} > {operand}"
            if not is_integer and step.if_missing == if_true:
                test, opposite, if_true, if_false = opposite, test, if_false, if_true
            unchecked = if_true if is_integer else if_false  # where the test sends a missing value
        elif n > MASK_BITS or int(step.operand).bit_count() == 1:
            code = step.operand if n > MASK_BITS else int(step.operand).bit_length() - 1
            test, opposite, unchecked = f"{value} == {code}", f"{value} != {code}", if_false
        else:
            test = f"0x{int(step.operand):X} >> (int){value} & 1"
            opposite, unchecked = f"!({test})", Result(-2)
        jumps = []
        if step.if_missing != unchecked:
            is_missing = out.is_no_category(value, n) if n else self._is_missing(step.feature)
            jumps += [(f"if ({is_missing}) ", step.if_missing)] * (is_missing != "0")
        if if_true == if_false:
            return [*jumps, ("", if_true)]
        if if_true == following:
            opposite = opposite if is_integer or n else f"!({test})"
            return [*jumps, (f"if ({opposite}) ", if_false), ("", if_true)]
        return [*jumps, (f"if ({test}) ", if_true), ("", if_false)]
