"""How conditions, definitions and rules read. reader.py reads all of it back."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import literal, name_text
from metacost_nb.costs.formulas import BARE_NAME, Step, fold
from metacost_nb.rules.conditions import MOST_POINTS, Condition, StatedCondition, Verbatim, stated
from metacost_nb.rules.definitions import Definition, Formula, Line, Scorecard, with_column
from metacost_nb.table.schema import Schema

# These end a formula in a rule, so a column of such a name is quoted there.
KEYWORDS = ("and", "between", "has", "in", "is", "not", "or", "then")
BY_CLASS, WINNER = "by class", "the class with most points"
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2}  # anything else binds at 3


@pickled
class StatedRule(NamedTuple):
    """A rule as data, whose `str` is its line of rule text. The default has `number` 0.

    `support` counts the training rows that it decides, by their real class.
    """

    number: int
    conditions: tuple[StatedCondition, ...]
    label: Any
    support: dict[Any, float]

    def __str__(self) -> str:
        if self.number == 0 and not self.conditions:
            return f"otherwise {name_text(self.label)}"
        return f"if {_joined(self.conditions)} then {name_text(self.label)}"


class _Term(NamedTuple):
    text: str
    binding: int = 3  # how tightly its last operation binds
    has_columns: bool = False
    sides: tuple[str, ...] = ()  # of a difference between columns


class Wording:
    """Text for one model. `schema` has its defined columns after the real ones."""

    def __init__(
        self, schema: Schema, definitions: Iterable[Definition], classes: Sequence[Any]
    ) -> None:
        self.schema, self.classes, self.n_features = schema, classes, len(schema.names)
        self.definitions: dict[int, Definition] = {}
        self._unnamed: dict[int, _Term] = {}
        for definition in definitions:
            self.add(definition)

    def add(self, definition: Definition) -> int:
        """Define one more column, and give its feature number."""
        schema, name = self.schema, definition.name
        feature = len(schema.names)
        while name and name in schema.names:  # a table may have its own column of points
            name = f"total_{name}"
        if isinstance(definition, Formula) and not name:
            self._unnamed[feature] = self._term(definition.steps)
            name = Verbatim(self._unnamed[feature].text)
        is_winner = isinstance(definition, Scorecard) and definition.is_by_class
        self.schema = with_column(schema, name, tuple(self.classes) if is_winner else None)
        self.definitions[feature] = definition
        return feature

    def feature(self, feature: int) -> str:
        name = self.schema.names[feature]
        return str(name) if feature in self._unnamed else name_text(name)

    def formula(self, formula: Formula) -> str:
        return self._term(formula.steps).text

    def stated(self, conditions: Iterable[Condition]) -> tuple[StatedCondition, ...]:
        """With "a - b > 0" as "a > b", and "x >= a and x <= b" as "x between a and b"."""
        found: list[StatedCondition] = []
        for condition in conditions:
            feature = condition.feature
            for test in stated(condition, self.schema):
                if feature >= self.n_features and condition.members:
                    test = test._replace(operator=MOST_POINTS)
                elif test.value == 0 and (sides := self._unnamed.get(feature, _Term("")).sides):
                    test = StatedCondition(Verbatim(sides[0]), test.operator, Verbatim(sides[1]))
                elif found and not condition.members and _is_range(found[-1], test):
                    test = test._replace(operator="between", value=(found.pop().value, test.value))
                found.append(test)
        return tuple(found)

    def conditions(self, conditions: Iterable[Condition]) -> str:
        return _joined(self.stated(conditions))

    def condition(self, condition: Condition) -> str:
        return self.conditions([condition])

    def line(self, line: Line) -> str:
        """When its points are given: "if Job = 'none'", or "for each 10 of Age, from 20 to 60"."""
        if not (steps := line.steps):
            return f"if {self.conditions(line.conditions)}"
        step, low, high = (literal(float(x)) for x in (steps.step, steps.low, steps.thresholds[-1]))
        return f"for each {step} of {self.feature(steps.feature)}, from {low} to {high}"

    def scorecard_table(self, scorecard: Scorecard) -> list[list[str]]:
        """The start and each line, grouped by column: what it asks, and then its points."""
        columns = list(dict.fromkeys(line.features[0] for line in scorecard.lines))
        lines = sorted(scorecard.lines, key=lambda line: columns.index(line.features[0]))
        rows = (
            [self.line(each), *(f"{p:+d}" if p else "0" for p in each.points)] for each in lines
        )
        return [["to start", *map(str, scorecard.start)], *rows]

    def definition_lines(self, features: Iterable[int] | None = None) -> list[str]:
        """The text that defines these columns, or all. An unnamed formula needs none."""
        lines = []
        for feature in self.definitions if features is None else features:
            definition, name = self.definitions[feature], self.feature(feature)
            if isinstance(definition, Scorecard):
                lines += self._scorecard_lines(name, definition)
            elif definition.name:
                lines.append(f"{name} = {self.formula(definition)}")
        return lines

    def _scorecard_lines(self, name: str, scorecard: Scorecard) -> list[str]:
        table = self.scorecard_table(scorecard)
        if scorecard.is_by_class:
            head, table = f"{name} {BY_CLASS}:", [["", *map(name_text, self.classes)], *table]
        else:
            head = f"{name}: {table.pop(0)[1]} to start"
        widths = [max(map(len, column)) for column in zip(*table, strict=True)][1:]
        rows = ([*map(str.rjust, points, widths), asked] for asked, *points in table)
        gap = "  " if scorecard.is_by_class else " "
        return [head, *(f"  {gap.join(row)}".rstrip() for row in rows)]

    def _term(self, steps: Sequence[Step]) -> _Term:
        def column(feature: int) -> _Term:
            name = self.schema.names[feature]
            is_bare = re.fullmatch(BARE_NAME, name) and name.lower() not in KEYWORDS
            return self._unnamed.get(feature) or _Term(name if is_bare else repr(name), 3, True)

        return fold(steps, lambda number: _Term(literal(float(number))), column, _operation)


def _operation(sign: str, left: _Term, right: _Term) -> _Term:
    """With just the brackets that give the same tree when it is read back."""
    has_columns = left.has_columns or right.has_columns
    if (binding := _BINDING.get(sign)) is None:
        return _Term(f"{sign}({left.text}, {right.text})", 3, has_columns)
    first = f"({left.text})" if left.binding < binding else left.text
    second = f"({right.text})" if right.binding <= binding else right.text
    is_difference = sign == "-" and left.has_columns and right.has_columns
    sides = (left.text, right.text) if is_difference else ()
    return _Term(f"{first} {sign} {second}", binding, has_columns, sides)


def _is_range(low: StatedCondition, high: StatedCondition) -> bool:
    is_same = low.column == high.column and type(low.column) is type(high.column)
    return is_same and (low.operator, high.operator) == (">=", "<=") and type(low.value) is float


def _joined(conditions: Iterable[StatedCondition]) -> str:
    return " and ".join(map(str, conditions)) or "true"
