"""The grammar of rules as text. It knows nothing of any table; parsing.py gives it meaning.

    list      = {[number "."] "if" ("true" | condition {"and" condition}) "then" class}
                ["otherwise" class]
    condition = column ("is" ["not"] "missing" | ["not"] "in" "{" value {"," value} "}"
                | ("<" | "<=" | ">" | ">=" | "=" | "!=") value)

Line breaks mean nothing. A comment after "#", and the [support] that ends a printed line, are
skipped.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from metacost_nb.common.tokens import Token, Tokens
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, NOT_IN
from metacost_nb.rules.rule_list import HEADING, UNSEEN_IS_MISSING

_WORD = r"[\w.+-]+"
_SKIPPED = r"\s|\ufeff|#.*|\[[0-9][0-9.e+-]* rows?\b.*\](?=\s*(?:#|$))"
_HEADING_LINE = re.compile(rf"\s*[0-9]+ rules?\. {HEADING}")
_RULE_LINE = re.compile(r"\s*(?:[0-9]+\.\s*)?(?:if|otherwise|else)\b", re.I)


class WrittenCondition(NamedTuple):
    column: Token
    operator: str
    values: list[Token]


class WrittenRule(NamedTuple):
    """`conditions` is None for the default."""

    line: int
    conditions: list[WrittenCondition] | None
    label: Token


def written_rules(text: str, name: str) -> list[WrittenRule]:
    tokens = Tokens(_without_heading(text), _WORD, _SKIPPED)
    rules: list[WrittenRule] = []
    while tokens.peek().kind != "end":
        try:
            if rules and rules[-1].conditions is None:
                raise tokens.unexpected("nothing after the 'otherwise' line")
            rules.append(_rule(tokens))
        except ValueError as error:
            raise ValueError(f"line {tokens.peek().line} of {name}: {error}") from None
    return rules


def says_unseen_is_missing(text: str) -> bool:
    return any(_HEADING_LINE.match(line) and UNSEEN_IS_MISSING in line for line in text.split("\n"))


def _without_heading(text: str) -> str:
    """With blank lines for what a printed model says above its rules: method, costs and notes."""
    lines = re.split(r"\r\n?|\n", text)
    for at, line in enumerate(lines):
        if _RULE_LINE.match(line):
            break
        if _HEADING_LINE.match(line):
            lines[: at + 1] = [""] * (at + 1)
            break
    return "\n".join(lines)


def _rule(tokens: Tokens) -> WrittenRule:
    line = tokens.peek().line
    if tokens.accept("otherwise", "else"):
        return WrittenRule(line, None, _value(tokens, "a class"))
    if re.fullmatch(r"[0-9]+\.", tokens.peek().source):
        tokens.take()
    tokens.expect("if", "a rule, such as 'if Income > 100 then good' or 'otherwise bad'")
    conditions = []
    if not (tokens.peek(1).source.lower() == "then" and tokens.accept("true")):
        conditions.append(_condition(tokens))
        while tokens.accept("and"):
            conditions.append(_condition(tokens))
    is_or = tokens.peek().source.lower() == "or"
    tokens.expect("then", "'and' or 'then'" + " (for 'or', write two rules)" * is_or)
    return WrittenRule(line, conditions, _value(tokens, "a class"))


def _condition(tokens: Tokens) -> WrittenCondition:
    column = _value(tokens, "a column")
    if tokens.accept("is"):
        operator = IS_NOT_MISSING if tokens.accept("not") else IS_MISSING
        tokens.expect("missing")
        return WrittenCondition(column, operator, [])
    if sign := tokens.accept("<", "<=", ">", ">=", "=", "==", "!="):
        return WrittenCondition(column, sign.replace("==", "="), [_value(tokens, "a value")])
    operator = NOT_IN if tokens.accept("not") else "in"
    tokens.expect("in", "<, <=, >, >=, =, !=, 'in' or 'is' (put a name with spaces in quotes)")
    tokens.expect("{")
    values = [_value(tokens, "a value")]
    while tokens.accept(","):
        values.append(_value(tokens, "a value"))
    tokens.expect("}", "',' or '}'")
    return WrittenCondition(column, operator, values)


def _value(tokens: Tokens, wanted: str) -> Token:
    if tokens.peek().kind not in ("word", "quoted"):
        raise tokens.unexpected(wanted)
    return tokens.take()
