"""Reads rules from text, over the columns and classes of a training table.

    list       = {formula | scorecard | [number "."] "if" conditions "then" class}
                 ["otherwise" (class | "the class with most points")]
    formula    = name "=" side
    scorecard  = name (":" | "by class:" {class}) points "to start" {points line}
    line       = "if" conditions | "for each" number "of" side "," "from" number "to" number
    conditions = "true" | condition {"and" condition}
    condition  = side ("is" ["not"] "missing" | ["not"] "in" "{" value {"," value} "}"
                 | ("<" | "<=" | ">" | ">=" | "=" | "!=") side | "between" side "and" side)
                 | class "has most points"

A side is a column, a value, or arithmetic in the language of costs/formulas.py. A line break ends
a side and a scorecard's classes, and otherwise means nothing. A comment after "#", and the
[support] that ends a printed line, are skipped.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from metacost_nb.common.checks import listed, shown, warn
from metacost_nb.common.tokens import UNSIGNED_NUMBER, Token, Tokens
from metacost_nb.common.wording import misspelt
from metacost_nb.costs.formulas import BARE_NAME, Column, Step, parse_formula
from metacost_nb.rules import conditions, definitions
from metacost_nb.rules.conditions import (
    IS_MISSING,
    IS_NOT_MISSING,
    MOST_POINTS,
    NOT_IN,
    Condition,
    Rule,
)
from metacost_nb.rules.definitions import MAX_STEPS, Definition, Formula, Line, Scorecard, Steps
from metacost_nb.rules.printing import BY_CLASS, KEYWORDS, WINNER, Wording
from metacost_nb.rules.rule_list import SUMMARY
from metacost_nb.table.cells import Cells, Value, canonical, category_key
from metacost_nb.table.training import TrainingSet

_WORD = r"[\w.+-]+"
_SKIPPED = r"\s|\ufeff|#.*|\[[0-9][0-9.e+-]* rows?\b.*\](?=\s*(?:#|$))"
_RULE_LINE = re.compile(r"\s*(?:[0-9]+\.\s*)?(?:if|otherwise|else)\b", re.I)
_COMPARISONS = ("<", "<=", ">", ">=", "=", "==", "!=")
_SET_OPERATORS = ("=", "in", "!=", NOT_IN)
_REVERSED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Reader:
    """Reads each entry in the light of the definitions before it.

    `categories` gains those that the text names. If it does, the codes of others move, and the
    text must be read again over a table that has them all.
    """

    def __init__(self, training: TrainingSet, text: str, name: str) -> None:
        self._training, self._name = training, name
        self._tokens = Tokens(_without_heading(text), _WORD, _SKIPPED)
        self._classes = [canonical(label) for label in training.classes.tolist()]
        self._features = {name: feature for feature, name in enumerate(training.schema.names)}
        self._line = 0  # that an error is about
        self.wording = Wording(training.schema, (), self._classes)
        self.categories = list(training.schema.categories)
        self.rules: list[Rule] = []
        self.rule_lines: list[int] = []
        self.default: int | None = None

    def read(self) -> None:
        try:
            while self._tokens.peek().kind != "end":
                self._entry()
        except ValueError as error:
            raise ValueError(f"line {self._line} of {self._name}: {error}") from None

    def define_formula(self, name: str, text: str) -> None:
        self._define_named(Formula(name, self._formula(text)))

    def _entry(self) -> None:
        tokens = self._tokens
        line = self._line = tokens.peek().line
        if self.default is not None:
            raise tokens.unexpected("nothing after the 'otherwise' line")
        if tokens.has_next("=", ahead=1):
            name, _ = self._value("a name"), tokens.take()
            self.define_formula(name.text, self._text(self._side("a formula")))
        elif tokens.has_next(":", ahead=1) or tokens.has_next(f"{BY_CLASS} :", ahead=1):
            self._scorecard()
        elif not tokens.accept("otherwise", "else"):
            self._rule()
        elif tokens.accept(WINNER):
            rules, self.default = definitions.winner_rules(self._winner(), len(self._classes))
            self.rules += rules
        else:
            self.default = self._label(self._value("a class"))
        self.rule_lines += [line] * (len(self.rules) - len(self.rule_lines))

    def _rule(self) -> None:
        tokens = self._tokens
        if re.fullmatch(r"[0-9]+\.", tokens.peek().source):
            tokens.take()
        tokens.expect("if", "a rule, such as 'if Income > 100 then good' or 'otherwise bad'")
        tests = () if tokens.has_next("true then") and tokens.take() else self._conditions()
        hint = " (for 'or', write two rules)" if tokens.has_next("or") else ""
        tokens.expect("then", f"'and' or 'then'{hint}")
        self.rules.append(Rule(tests, self._label(self._value("a class"))))

    def _scorecard(self) -> None:
        tokens = self._tokens
        name, is_by_class = self._value("a name"), tokens.accept(BY_CLASS)
        tokens.expect(":")
        labels, line = [], tokens.peek().line
        while is_by_class and tokens.peek().line == line:
            labels.append(self._label(self._value("the classes, on a line of their own")))
        if labels and labels != list(range(len(self._classes))):
            raise ValueError(f"list every class, in the order {listed(self._classes)}")
        start, lines = self._points(len(labels) or 1), []
        tokens.expect("to start")
        while re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", tokens.peek().source):
            points = self._points(len(start))
            if tokens.accept("if"):
                lines.append(Line(points, self._conditions()))
            else:
                lines.append(Line(points, steps=self._steps()))
        self._line = name.line
        self._define_named(Scorecard(start, tuple(lines), name.text))

    def _points(self, count: int) -> tuple[int, ...]:
        words = [self._value("points").text for _ in range(count)]
        if odd := [word for word in words if not isinstance(_number(word), int)]:
            raise ValueError(f"points are whole numbers, not {shown(odd[0])}")
        return tuple(int(_number(word) or 0) for word in words)

    def _steps(self) -> Steps:
        def number_after(words: str, wanted: str) -> float:
            self._tokens.expect(words, wanted)
            if (number := _number(word := self._value("a number").text)) is None:
                raise ValueError(f"{shown(word)} is not a number")
            return float(number)

        step = number_after("for each", "'if' or 'for each'")
        self._tokens.expect("of")
        feature = self._feature(self._left(self._side("a column")))
        if self.wording.schema.categories[feature] is not None:
            raise ValueError(f"{self.wording.feature(feature)} is not numeric, so it has no steps")
        wanted = "a range, as in 'for each 40 of Income, from 50 to 290'"
        low, high = number_after(", from", wanted), number_after("to", wanted)
        n_steps = round(min(max((high - low) / step, 0), MAX_STEPS + 1)) if step > 0 else 0
        definitions.check_steps(steps := Steps(feature, low, step, n_steps))
        # The range may end part of the way through a step, which then does not count.
        steps = steps._replace(n_steps=n_steps - (steps.thresholds[-1] > high))
        definitions.check_steps(steps)
        return steps

    def _conditions(self) -> tuple[Condition, ...]:
        tokens = self._tokens
        found: list[Condition] = []
        while not found or tokens.accept("and"):
            left = self._side("a column")
            if operator := tokens.accept(IS_MISSING, IS_NOT_MISSING, MOST_POINTS):
                found.append(self._condition(left, operator, []))
            elif sign := tokens.accept(*_COMPARISONS):
                found.append(self._condition(left, sign.replace("==", "="), self._side("a value")))
            elif operator := tokens.accept("in", NOT_IN):
                found.append(self._condition(left, operator, self._set()))
            else:
                wanted = "<, <=, >, >=, =, !=, 'between', 'in' or 'is'"
                tokens.expect("between", f"{wanted} (put a name with spaces in quotes)")
                found.append(self._condition(left, ">=", self._side("a value")))
                tokens.expect("and")
                found.append(self._condition(left, "<=", self._side("a value")))
        return tuple(found)

    def _set(self) -> list[Token]:
        self._tokens.expect("{")
        values = [self._value("a value")]
        while self._tokens.accept(","):
            values.append(self._value("a value"))
        self._tokens.expect("}", "',' or '}'")
        return values

    def _side(self, wanted: str) -> list[Token]:
        """Up to a keyword, a comparison, or a comma or line break outside brackets."""
        tokens = self._tokens
        self._line = tokens.peek().line
        side = [tokens.take() if tokens.has_next("(") else self._value(wanted)]
        depth = int(side[0].source == "(")
        while (token := tokens.peek()).kind != "end":
            is_break = token.source == "," or token.line > side[-1].line
            if token.source.lower() in (*KEYWORDS, *_COMPARISONS) or (is_break and depth <= 0):
                break
            depth += (token.source == "(") - (token.source == ")")
            side.append(tokens.take())
        return side

    def _value(self, wanted: str) -> Token:
        self._line = self._tokens.peek().line
        if self._tokens.peek().kind not in ("word", "quoted"):
            raise self._tokens.unexpected(wanted)
        return self._tokens.take()

    def _condition(self, side: list[Token], operator: str, right: list[Token]) -> Condition:
        if operator == MOST_POINTS and len(side) == 1:
            return conditions.among(self._winner(), [self._label(side[0])])
        left, name = self._left(side), shown(side[0].text if len(side) == 1 else self._text(side))
        column = left[0].key if len(left) == 1 and isinstance(left[0], Column) else None
        is_category = column is not None and self.wording.schema.categories[column] is not None
        if is_category and self._feature(left) < self.wording.n_features:
            self._add_categories(self._feature(left), operator, right)
        if operator in (IS_MISSING, IS_NOT_MISSING):
            make = conditions.is_missing if operator == IS_MISSING else conditions.is_not_missing
            return make(self._feature(left))
        if is_category:
            return self._category_condition(self._feature(left), name, operator, right)
        if operator not in (*_REVERSED, "="):
            raise ValueError(
                f"{name} holds numbers, so it takes <, <=, >, >= or =, not {shown(operator)}; "
                "write several rules, or list it in categorical_features"
            )
        return self._comparison(left, operator, self._right(right, name))

    def _comparison(self, left: tuple[Step, ...], sign: str, right: tuple[Step, ...]) -> Condition:
        """Two sides with columns are compared by their difference, whose sign is exact."""
        if not Formula("", left).features:
            left, sign, right = right, _REVERSED.get(sign, sign), left
        if Formula("", right).features:
            left, right = (*left, *right, "-"), (0.0,)
        if math.isnan(threshold := Formula("", right).value({})):
            raise ValueError("its number divides by zero or overflows")
        return conditions.compared(self._feature(left), sign, threshold)

    def _category_condition(
        self, feature: int, name: str, operator: str, values: list[Token]
    ) -> Condition:
        if feature >= self.wording.n_features:
            raise ValueError(f"{name} are by class; write 'CLASS {MOST_POINTS}'")
        known, order = self.categories[feature] or (), self.wording.schema.orders[feature]
        if operator not in _SET_OPERATORS and order is None:
            raise ValueError(
                f"{name} holds categories without an order, so it takes =, !=, in or not in; "
                f"for {operator}, make it numeric or an ordered categorical"
            )
        if len(values) > 1 and operator not in ("in", NOT_IN):
            raise ValueError(
                f"expected 'and' or 'then', but found {shown(values[1].source)} "
                "(put a category with spaces in quotes)"
            )
        codes = sorted(set(_positions(values, known, "category", f"{name} has")))
        if operator in ("=", "in"):
            return conditions.among(feature, codes)
        if operator in ("!=", NOT_IN):
            return conditions.not_among(feature, codes, len(known))
        return conditions.compared_category(feature, operator, order or (), codes[0])

    def _add_categories(self, feature: int, operator: str, values: list[Token]) -> None:
        """A policy may name a category that no row has. Left unseen, it would fail its own rule.

        An ID column has no categories. It gets those named, or all if a rule must know every value.
        """
        schema, known = self._training.schema, self.categories[feature] or ()
        if schema.orders[feature] is not None:
            return
        seen, name = set(known), schema.names[feature]
        if not schema.categories[feature]:
            seen |= set(Cells(self._training.table.column(feature), name).levels().values)
        are_texts = {isinstance(value, str) for value in seen} or {True, False}
        named = []
        for meanings in map(_meanings, values if operator in _SET_OPERATORS else ()):
            fitting = [value for value in meanings if isinstance(value, str) in are_texts]
            named += ([value for value in meanings if value in seen] or fitting)[:1]
        if new := [value for value in named if value not in seen]:
            warn(
                f"line {self._line} of {self._name} names {listed(new)}, but no training row has "
                f"that category in {shown(name)}{_hint(new[0], known)}"
            )
        kept = set(known if operator in ("=", "in") else seen).union(named)
        self.categories[feature] = tuple(sorted(kept, key=category_key))

    def _left(self, side: Sequence[Token]) -> tuple[Step, ...]:
        """One column, one number, or a formula. A lone word is a column if it can be."""
        if len(side) == 1 and side[0].text in self._features:
            return (Column(self._features[side[0].text]),)
        return self._formula(self._text(side))

    def _right(self, side: Sequence[Token], left_name: str) -> tuple[Step, ...]:
        """A lone word is a number if it can be."""
        word, number = side[0].text, _number(side[0].text)
        is_name, is_quoted = word in self._features, side[0].kind == "quoted"
        if len(side) == 1 and number is not None and not (is_name and is_quoted):
            return (float(number),)
        if len(side) == 1 and not is_name and (is_quoted or word.isalnum()):
            raise ValueError(f"{left_name} holds numbers, but {shown(word)} is not one")
        return self._formula(self._text(side))

    def _text(self, side: Sequence[Token]) -> str:
        """As a formula, in which a name such as capital-gain needs quotes."""
        text = ""
        for token in side:
            is_name = token.source in self._features and _number(token.source) is None
            is_odd = token.kind == "word" and is_name and not re.fullmatch(BARE_NAME, token.source)
            text += " " * token.is_spaced + (repr(token.source) if is_odd else token.source)
        return text.strip()

    def _formula(self, text: str) -> tuple[Step, ...]:
        def numeric(name: str) -> Column:
            if name not in self._features:
                raise _unknown(name, list(self._features), "column", "X has")
            if self.wording.schema.categories[self._features[name]] is not None:
                raise ValueError(f"{shown(name)} does not hold numbers, so it takes no arithmetic")
            return Column(self._features[name])

        return tuple(
            numeric(s.key) if isinstance(s, Column) else s for s in parse_formula(text).steps
        )

    def _feature(self, steps: tuple[Step, ...]) -> int:
        if len(steps) == 1 and isinstance(steps[0], Column):
            return int(steps[0].key)
        return self._define(Formula("", steps))

    def _define_named(self, definition: Definition) -> None:
        if not definition.name or definition.name in self._features:
            raise ValueError(f"the name {shown(definition.name)} is empty, or is taken by a column")
        self._features[definition.name] = self._define(definition)

    def _define(self, definition: Definition) -> int:
        """A formula that is tested twice is one column."""
        defined = self.wording.definitions
        definitions.check_definition(definition, defined.values())
        same = (feature for feature, other in defined.items() if other == definition)
        return next(same, None) or self.wording.add(definition)

    def _winner(self) -> int:
        for feature, definition in self.wording.definitions.items():
            if isinstance(definition, Scorecard) and definition.is_by_class:
                return feature
        raise ValueError("no scorecard above it has points by class")

    def _label(self, token: Token) -> int:
        return _positions([token], self._classes, "class", "the classes are")[0]


def _without_heading(text: str) -> str:
    """With blank lines for what a printed model says above its rules: method, costs and notes."""
    lines = re.split(r"\r\n?|\n", text)
    for at, line in enumerate(lines):
        if _RULE_LINE.match(line):
            break
        if SUMMARY.match(line):
            lines[: at + 1] = [""] * (at + 1)
            break
    return "\n".join(lines)


def _positions(tokens: Sequence[Token], known: Sequence[Any], noun: str, verb: str) -> list[int]:
    position, found = {value: at for at, value in enumerate(known)}, []
    for token in tokens:
        if not (fitting := [meaning for meaning in _meanings(token) if meaning in position]):
            raise _unknown(token.text, known, noun, verb)
        found.append(position[fitting[0]])
    return found


def _unknown(text: str, known: Sequence[Any], noun: str, verb: str) -> ValueError:
    hint = _hint(text, known)
    return ValueError(f"there is no {noun} {shown(text)}{hint}; {verb} {listed(known)}")


def _hint(text: Value, known: Sequence[Any]) -> str:
    slip = misspelt([text], known)
    return f" (is it {shown(slip[1])}?)" if slip else ""


def _meanings(token: Token) -> list[Value]:
    """The likelier first: quotes mean text, and a bare word may be a number or a boolean."""
    other = {"true": True, "false": False}.get(token.text.lower(), _number(token.text))
    if other is None:
        return [token.text]
    return [token.text, other] if token.kind == "quoted" else [other, token.text]


def _number(text: str) -> int | float | None:
    if not re.fullmatch(rf"[-+]?{UNSIGNED_NUMBER}", text) or math.isinf(number := float(text)):
        return None
    return int(text) if text.lstrip("+-").isdigit() else int(number) if number % 1 == 0 else number
