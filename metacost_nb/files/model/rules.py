"""A list of rules, with the columns that it defines, in a model file."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from metacost_nb.common.arrays import replaced
from metacost_nb.common.checks import listed
from metacost_nb.costs.formulas import OPERATIONS, Column, Step
from metacost_nb.files.model.json_values import SAFE, JsonValue, Vocabulary
from metacost_nb.rules import conditions
from metacost_nb.rules.calibration import Calibration
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, NOT_IN, Condition, Rule
from metacost_nb.rules.definitions import (
    MAX_STEPS,
    MAX_TOTAL,
    Definition,
    Formula,
    Line,
    Scorecard,
    Steps,
    check_definition,
)
from metacost_nb.rules.rule_list import RuleList

_KEYS = {">": "above", "<=": "at_most", "<": "below", ">=": "at_least", "=": "equals"}
_OPERATORS = {key: operator for operator, key in _KEYS.items()}


def write_rule_list(rule_list: RuleList, vocabulary: Vocabulary) -> dict[str, Any]:
    head: dict[str, Any] = {"unseen_is_missing": True} if rule_list.unseen_is_missing else {}
    wording = rule_list.wording(vocabulary.schema, vocabulary.classes)
    for feature, definition in wording.definitions.items():
        name = definition.name and wording.schema.names[feature]
        head.setdefault("definitions", []).append(
            {"name": name or None, **_written_definition(definition, vocabulary)}
        )
        vocabulary.define(name, wording.schema.categories[feature])
    if rule_list.calibration and rule_list.scorecard:
        weights, costs = (None if own is None else own.tolist() for own in rule_list.calibration)
        head["calibration"] = {"weights": weights, "costs": costs}
    labels = [vocabulary.classes[label] for label in rule_list.labels]
    entries = zip(labels, rule_list.counts.tolist(), rule_list.estimates.tolist(), strict=True)
    outcomes = [{"class": c, "counts": n, "probabilities": p} for c, n, p in entries]
    rules = []
    for rule, outcome in zip(rule_list.rules, outcomes, strict=False):
        rate = {} if math.isnan(rule.error_rate) else {"error_rate": float(rule.error_rate)}
        tests = [_written(condition, vocabulary) for condition in rule.conditions]
        rules.append({"if": tests, "then": outcome, **rate})
    return {**head, "rules": rules, "otherwise": outcomes[-1]}


def _written_definition(definition: Definition, vocabulary: Vocabulary) -> dict[str, Any]:
    names = vocabulary.schema.names
    if isinstance(definition, Formula):
        terms = definition.steps
        return {"postfix": [{"feature": names[t.key]} if type(t) is Column else t for t in terms]}
    lines = []
    for points, tests, steps in definition.lines:
        asked: dict[str, Any] = {"if": [_written(condition, vocabulary) for condition in tests]}
        if steps:
            feature, low, step, n_steps = steps
            asked = {"feature": names[feature], "from": low, "each": step, "steps": int(n_steps)}
        lines.append({"points": list(map(int, points)), **asked})
    return {"start": list(map(int, definition.start)), "lines": lines}


def _written(condition: Condition, vocabulary: Vocabulary) -> dict[str, Any]:
    feature, _, _, members, operator, named = condition
    entry: dict[str, Any] = {"feature": vocabulary.schema.names[feature]}
    if operator in (IS_MISSING, IS_NOT_MISSING):
        return entry | {"missing": operator == IS_MISSING}
    if not members:
        return entry | {_KEYS[sign]: at for sign, at in condition.comparisons}
    values = vocabulary.values(feature, named or members)
    if operator in ("", NOT_IN):
        return entry | {"not_in" if operator else "in": values}
    return entry | {_KEYS[operator]: values[0]}


def read_rule_list(source: JsonValue, vocabulary: Vocabulary) -> RuleList:
    source.only("kind unseen_is_missing definitions calibration rules otherwise")
    definitions: list[Definition] = []
    for entry in source.get("definitions", []).items():
        definition = (_formula if "postfix" in entry else _scorecard)(entry, vocabulary)
        try:
            check_definition(definition, definitions)
        except ValueError as error:
            raise ValueError(f"in {entry.path}, {error}") from None
        is_winner = isinstance(definition, Scorecard) and definition.is_by_class
        vocabulary.define(definition.name, tuple(vocabulary.classes) if is_winner else None)
        definitions.append(definition)
    rules, outcomes = [], []
    for entry in source["rules"].items():
        outcomes.append(entry.only("if then error_rate")["then"])
        tests = tuple(_condition(test, vocabulary) for test in entry["if"].items())
        rate = entry["error_rate"].number(0) if "error_rate" in entry else math.nan
        rules.append(Rule(tests, vocabulary.label(entry["then"]["class"]), rate))
    outcomes = [o.only("class counts probabilities") for o in (*outcomes, source["otherwise"])]
    counts = np.array([vocabulary.counts(outcome["counts"]) for outcome in outcomes])
    estimates = np.array([outcome["probabilities"].shares(counts.shape[1]) for outcome in outcomes])
    default = vocabulary.label(outcomes[-1]["class"])
    rule_list = RuleList(rules, default, counts, estimates, definitions, vocabulary.n_features)
    calibration = (
        _calibration(source["calibration"], rule_list) if "calibration" in source else None
    )
    unseen_is_missing = source.get("unseen_is_missing", False).flag()
    return replaced(rule_list, unseen_is_missing=unseen_is_missing, calibration=calibration)


def _formula(source: JsonValue, vocabulary: Vocabulary) -> Formula:
    name, depth = source.only("name postfix")["name"], 0
    steps: list[Step] = []
    for item in source["postfix"].items():
        if isinstance(item.value, dict):
            steps.append(Column(_numeric_feature(item.only("feature")["feature"], vocabulary)))
        else:
            steps.append(item.choice(OPERATIONS) if isinstance(item.value, str) else item.number())
        if (depth := depth + (-1 if isinstance(item.value, str) else 1)) < 1:
            break
    if depth != 1:
        raise source["postfix"].fault(
            "one whole expression, with each operation after its two values"
        )
    return Formula("" if name.value is None else name.text(), tuple(steps))


def _scorecard(source: JsonValue, vocabulary: Vocabulary) -> Scorecard:
    if not (name := source.only("name start lines")["name"].text()):
        raise source["name"].fault("a name")
    width = 1 if len(source["start"].items()) == 1 else len(vocabulary.classes)

    def points(entry: JsonValue) -> tuple[int, ...]:
        return tuple(item.whole(-MAX_TOTAL, MAX_TOTAL) for item in entry.items(width, width))

    def line(entry: JsonValue) -> Line:
        if "if" in entry:
            tests = entry.only("points if")["if"].items()
            return Line(points(entry["points"]), tuple(_condition(t, vocabulary) for t in tests))
        entry.only("points feature from each steps")
        feature = _numeric_feature(entry["feature"], vocabulary)
        steps = entry["from"].number(), entry["each"].number(), entry["steps"].whole(1, MAX_STEPS)
        return Line(points(entry["points"]), steps=Steps(feature, *steps))

    return Scorecard(points(source["start"]), tuple(map(line, source["lines"].items())), name)


def _numeric_feature(source: JsonValue, vocabulary: Vocabulary) -> int:
    if not vocabulary.is_numeric(feature := vocabulary.feature(source)):
        raise source.fault("a numeric feature")
    return feature


def _calibration(source: JsonValue, rule_list: RuleList) -> Calibration:
    if rule_list.scorecard is None:
        raise source.fault("left out, since there is no scorecard")
    k, costs = rule_list.counts.shape[1], source.only("weights costs")["costs"]
    weights = source["weights"].matrix(k, 1 + len(rule_list.scorecard.start), SAFE)
    return Calibration(weights, None if costs.value is None else costs.matrix(k, k))


def _condition(source: JsonValue, vocabulary: Vocabulary) -> Condition:
    feature = vocabulary.feature(source["feature"])
    known, order = vocabulary.schema.categories[feature], vocabulary.schema.orders[feature]
    if known is not None and feature >= vocabulary.n_features:  # the class with most points
        [winner] = source.only("feature in")["in"].items(1, 1)
        return conditions.among(feature, [vocabulary.label(winner)])
    keys = ["missing", *(["equals"] if known is None else ["in", "not_in"])]
    if known is None or order is not None:
        keys += ["above", "at_most", "below", "at_least"]
    given = [key for key in source.only(" ".join(["feature", *keys])).value if key != "feature"]
    if known is None and set(given) == {"above", "at_most"}:
        return Condition(feature, source["above"].number(), source["at_most"].number())
    if len(given) != 1:
        raise source.fault(f"a condition with one of {listed(keys)}")
    key, entry = given[0], source[given[0]]
    if key == "missing":
        return (conditions.is_missing if entry.flag() else conditions.is_not_missing)(feature)
    if key == "in":
        return conditions.among(feature, vocabulary.categories(feature, entry))
    if known is None:
        make = partial(conditions.compared, feature, _OPERATORS[key], entry.number())
    elif key == "not_in":
        codes = vocabulary.categories(feature, entry)
        make = partial(conditions.not_among, feature, codes, len(known))
    else:
        code = vocabulary.category(feature, entry)
        make = partial(conditions.compared_category, feature, _OPERATORS[key], order or (), code)
    try:
        return make()
    except ValueError as error:
        raise ValueError(f"in {entry.path}, {error}") from None
