"""Rules that a person wrote or edited, read against a training table."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from metacost_nb.common.arrays import replaced
from metacost_nb.common.checks import listed, shown, warn
from metacost_nb.common.tokens import UNSIGNED_NUMBER, Token
from metacost_nb.common.wording import misspelt
from metacost_nb.costs.forms import with_costs
from metacost_nb.model.building import fitted_model
from metacost_nb.model.model import Model
from metacost_nb.rules import conditions
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, NOT_IN, Condition, Rule
from metacost_nb.rules.reachability import unreachable_rules
from metacost_nb.rules.rule_list import count_rules
from metacost_nb.rules.syntax import (
    WrittenCondition,
    WrittenRule,
    says_unseen_is_missing,
    written_rules,
)
from metacost_nb.table.cells import Cells, Value, canonical, category_key
from metacost_nb.table.class_shares import class_factors, shares_note, shifted
from metacost_nb.table.schema import Schema
from metacost_nb.table.training import TrainingSet, training_set

_SET_OPERATORS = ("=", "in", "!=", NOT_IN)


def parse_rules(
    text: str | Sequence[str],
    X: Any,
    y: Any,
    C: Any = None,
    *,
    class_shares: Mapping[Any, float] | None = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
) -> Model:
    """A model from what `print(model)` writes for a list of rules, or from plain lines:

        if Income > 100 and Job not in {'none'} then good
        otherwise bad

    The predictions are those of the text. Each rule's support and probabilities are counted afresh
    on `X` and `y`. The costs `C` are kept for `evaluate` and `explain`. `class_shares`, such as
    `{"bad": 0.02}`, are the real base rates of a table sampled by class: the probabilities are
    then the population's, and the support stays as sampled.
    """
    training, costs = training_set(X, y, sample_weight, feature_names, categorical_features), None
    if C is not None:
        training, costs = with_costs(training, C)
    training, rules, default = read_rules(text, training, "the rules")
    if default is None:
        raise ValueError("the rules need a last line 'otherwise CLASS', for rows that match none")
    counted = count_rules(rules, default, training.matrix, training.sample)
    if says_unseen_is_missing(text if isinstance(text, str) else "\n".join(text)):
        counted = replaced(counted, unseen_is_missing=True)
    factors = class_factors(class_shares, training)
    return fitted_model(
        "Rules read from text",
        replaced(counted, estimates=shifted(counted.estimates, factors)),
        training,
        costs,
        notes=[] if factors is None else [shares_note(training, factors)],
        class_factors=factors,
    )


def read_rules(
    text: str | Sequence[str], training: TrainingSet, name: str = "first"
) -> tuple[TrainingSet, list[Rule], int | None]:
    """The training set with every category that the text names, the rules, and the default."""
    lines = [text] if isinstance(text, str) else text
    if not isinstance(lines, (list, tuple)) or not all(isinstance(line, str) for line in lines):
        hint = "; pass str(model)" if isinstance(text, Model) else ""
        raise TypeError(f"{name} must be text, or a list of lines, not {shown(text)}{hint}")
    written = written_rules("\n".join(lines), name)
    training = _with_named_categories(training, written, name)
    schema, classes = training.schema, [canonical(label) for label in training.classes.tolist()]
    rules, default = [], None
    for entry in written:
        tests = []
        try:
            for condition in entry.conditions or ():
                line = condition.column.line
                tests.append(_condition(condition, schema))
            line = entry.label.line
            [label] = _positions([entry.label], classes, "class", "the classes are")
        except ValueError as error:
            raise ValueError(f"line {line} of {name}: {error}") from None
        if entry.conditions is None:
            default = label
        else:
            rules.append(Rule(tuple(tests), label))
    for at, is_contradictory in unreachable_rules(rules, schema):
        cause = "earlier rules take every row that it matches"
        cause = "its conditions contradict each other" if is_contradictory else cause
        warn(f"rule {at + 1}, on line {written[at].line} of {name}, can never fire: {cause}")
    return training, rules, default


def _condition(written: WrittenCondition, schema: Schema) -> Condition:
    column, operator, values = written
    [feature] = _positions([column], schema.names, "column", "X has")
    known, order, name = schema.categories[feature], schema.orders[feature], shown(column.text)
    if operator == IS_MISSING:
        return conditions.is_missing(feature)
    if operator == IS_NOT_MISSING:
        return conditions.is_not_missing(feature)
    if known is None:
        if operator in ("in", "!=", NOT_IN):
            raise ValueError(
                f"{name} holds numbers, so it takes <, <=, >, >= or =, not {shown(operator)}; "
                "write several rules, or list it in categorical_features"
            )
        if (number := _number(values[0].text)) is None:
            raise ValueError(f"{name} holds numbers, but {shown(values[0].text)} is not one")
        return conditions.compared(feature, operator, float(number))
    if operator not in _SET_OPERATORS and order is None:
        raise ValueError(
            f"{name} holds categories without an order, so it takes =, !=, in or not in; "
            f"for {operator}, make it numeric or an ordered categorical"
        )
    codes = sorted(set(_positions(values, known, "category", f"{name} has")))
    if operator in ("=", "in"):
        return conditions.among(feature, codes)
    if operator in ("!=", NOT_IN):
        return conditions.not_among(feature, codes, len(known))
    return conditions.compared_category(feature, operator, order or (), codes[0])


def _positions(tokens: Sequence[Token], known: Sequence[Any], noun: str, verb: str) -> list[int]:
    position, found = {value: at for at, value in enumerate(known)}, []
    for token in tokens:
        if not (fitting := [meaning for meaning in _meanings(token) if meaning in position]):
            hint = _hint(token.text, known)
            raise ValueError(
                f"there is no {noun} {shown(token.text)}{hint}; {verb} {listed(known)}"
            )
        found.append(position[fitting[0]])
    return found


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


def _with_named_categories(
    training: TrainingSet, written: Sequence[WrittenRule], name: str
) -> TrainingSet:
    """A policy may name a category that no row has. Left unseen, it would fail its own rule.

    An ID column has no categories. It gets those named, or all if a rule must know every value.
    """
    schema = training.schema
    categories = list(schema.categories)
    for column, operator, values in (c for rule in written for c in rule.conditions or ()):
        if column.text not in schema.names:
            continue
        feature = schema.names.index(column.text)
        if (known := categories[feature]) is None or schema.orders[feature] is not None:
            continue
        seen = set(known)
        if not schema.categories[feature]:
            seen |= set(Cells(training.table.column(feature), column.text).levels().values)
        are_texts = {isinstance(value, str) for value in seen} or {True, False}
        named = []
        for meanings in map(_meanings, values if operator in _SET_OPERATORS else ()):
            fitting = [value for value in meanings if isinstance(value, str) in are_texts]
            named += ([value for value in meanings if value in seen] or fitting)[:1]
        if new := [value for value in named if value not in seen]:
            warn(
                f"line {column.line} of {name} names {listed(new)}, but no training row has that "
                f"category in {shown(column.text)}{_hint(new[0], known)}"
            )
        kept = set(known if operator in ("=", "in") else seen).union(named)
        categories[feature] = tuple(sorted(kept, key=category_key))
    if categories == list(schema.categories):
        return training
    schema = schema._replace(categories=tuple(categories))
    table, classes, sample = training.table, training.classes, training.sample
    return TrainingSet(table=table, schema=schema, classes=classes, sample=sample)
