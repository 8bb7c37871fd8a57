"""The grammar of rules as text. It knows nothing of any table; parsing.py gives it meaning.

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

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from metacost_nb.common.tokens import Token, Tokens
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, MOST_POINTS, NOT_IN
from metacost_nb.rules.printing import BY_CLASS, KEYWORDS, WINNER
from metacost_nb.rules.rule_list import SUMMARY, UNSEEN_IS_MISSING

_WORD = r"[\w.+-]+"
_SKIPPED = r"\s|\ufeff|#.*|\[[0-9][0-9.e+-]* rows?\b.*\](?=\s*(?:#|$))"
_RULE_LINE = re.compile(r"\s*(?:[0-9]+\.\s*)?(?:if|otherwise|else)\b", re.I)
_COMPARISONS = ("<", "<=", ">", ">=", "=", "==", "!=")


class WrittenCondition(NamedTuple):
    left: list[Token]
    operator: str
    right: list[Token]  # a side, or the values of a set


class WrittenRule(NamedTuple):
    """`conditions` is None for the default, and its `label` None for the class with most points."""

    line: int
    conditions: list[WrittenCondition] | None
    label: Token | None


class WrittenFormula(NamedTuple):
    name: Token
    side: list[Token]


class WrittenLine(NamedTuple):
    """It has conditions, or else a side and its `steps`: the step, and the two ends."""

    points: list[Token]
    conditions: list[WrittenCondition]
    side: list[Token]
    steps: list[Token]


class WrittenScorecard(NamedTuple):
    name: Token
    classes: list[Token]  # none if a line has one number
    start: list[Token]
    lines: list[WrittenLine]


Entry = WrittenRule | WrittenFormula | WrittenScorecard


def written_entries(text: str, name: str) -> list[Entry]:
    tokens = Tokens(_without_heading(text), _WORD, _SKIPPED)
    entries: list[Entry] = []
    while tokens.peek().kind != "end":
        try:
            if entries and isinstance(entries[-1], WrittenRule) and entries[-1].conditions is None:
                raise tokens.unexpected("nothing after the 'otherwise' line")
            entries.append(_entry(tokens))
        except ValueError as error:
            raise ValueError(f"line {tokens.peek().line} of {name}: {error}") from None
    return entries


def written_conditions(entries: Iterable[Entry]) -> Iterator[WrittenCondition]:
    for entry in entries:
        if isinstance(entry, WrittenRule):
            yield from entry.conditions or ()
        elif isinstance(entry, WrittenScorecard):
            yield from (condition for line in entry.lines for condition in line.conditions)


def says_unseen_is_missing(text: str) -> bool:
    return any(SUMMARY.match(line) and UNSEEN_IS_MISSING in line for line in text.split("\n"))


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


def _entry(tokens: Tokens) -> Entry:
    line = tokens.peek().line
    if tokens.has_next("=", ahead=1):
        name, _ = _value(tokens, "a name"), tokens.take()
        return WrittenFormula(name, _side(tokens, "a formula"))
    if tokens.has_next(":", ahead=1) or tokens.has_next(f"{BY_CLASS} :", ahead=1):
        return _scorecard(tokens)
    if tokens.accept("otherwise", "else"):
        return WrittenRule(line, None, None if tokens.accept(WINNER) else _value(tokens, "a class"))
    if re.fullmatch(r"[0-9]+\.", tokens.peek().source):
        tokens.take()
    tokens.expect("if", "a rule, such as 'if Income > 100 then good' or 'otherwise bad'")
    conditions = [] if tokens.has_next("true then") and tokens.take() else _conditions(tokens)
    hint = " (for 'or', write two rules)" if tokens.has_next("or") else ""
    tokens.expect("then", f"'and' or 'then'{hint}")
    return WrittenRule(line, conditions, _value(tokens, "a class"))


def _scorecard(tokens: Tokens) -> WrittenScorecard:
    name, is_by_class = _value(tokens, "a name"), tokens.accept(BY_CLASS)
    tokens.expect(":")
    classes, line = [], tokens.peek().line
    while is_by_class and tokens.peek().line == line:
        classes.append(_value(tokens, "the classes, on a line of their own"))
    width = len(classes) or 1
    start, lines = [_value(tokens, "points") for _ in range(width)], []
    tokens.expect("to start")
    while re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", tokens.peek().source):
        points = [_value(tokens, "points") for _ in range(width)]
        if tokens.accept("if"):
            lines.append(WrittenLine(points, _conditions(tokens), [], []))
            continue
        tokens.expect("for each", "'if' or 'for each'")
        steps = [_value(tokens, "a number")]
        tokens.expect("of")
        side = _side(tokens, "a column")
        for words in (", from", "to"):
            tokens.expect(words, "a range, as in 'for each 40 of Income, from 50 to 290'")
            steps.append(_value(tokens, "a number"))
        lines.append(WrittenLine(points, [], side, steps))
    return WrittenScorecard(name, classes, start, lines)


def _conditions(tokens: Tokens) -> list[WrittenCondition]:
    conditions = _condition(tokens)
    while tokens.accept("and"):
        conditions += _condition(tokens)
    return conditions


def _condition(tokens: Tokens) -> list[WrittenCondition]:
    left = _side(tokens, "a column")
    if operator := tokens.accept(IS_MISSING, IS_NOT_MISSING, MOST_POINTS):
        return [WrittenCondition(left, operator, [])]
    if sign := tokens.accept(*_COMPARISONS):
        return [WrittenCondition(left, sign.replace("==", "="), _side(tokens, "a value"))]
    if tokens.accept("between"):
        low = WrittenCondition(left, ">=", _side(tokens, "a value"))
        tokens.expect("and")
        return [low, WrittenCondition(left, "<=", _side(tokens, "a value"))]
    if not (operator := tokens.accept("in", NOT_IN)):
        raise tokens.unexpected(
            "<, <=, >, >=, =, !=, 'between', 'in' or 'is' (put a name with spaces in quotes)"
        )
    tokens.expect("{")
    values = [_value(tokens, "a value")]
    while tokens.accept(","):
        values.append(_value(tokens, "a value"))
    tokens.expect("}", "',' or '}'")
    return [WrittenCondition(left, operator, values)]


def _side(tokens: Tokens, wanted: str) -> list[Token]:
    """Up to a keyword, a comparison, or a comma or line break outside brackets."""
    side = [tokens.take() if tokens.has_next("(") else _value(tokens, wanted)]
    depth = int(side[0].source == "(")
    while (token := tokens.peek()).kind != "end":
        is_break = token.source == "," or token.line > side[-1].line
        if token.source.lower() in (*KEYWORDS, *_COMPARISONS) or (is_break and depth <= 0):
            break
        depth += (token.source == "(") - (token.source == ")")
        side.append(tokens.take())
    return side


def _value(tokens: Tokens, wanted: str) -> Token:
    if tokens.peek().kind not in ("word", "quoted"):
        raise tokens.unexpected(wanted)
    return tokens.take()
