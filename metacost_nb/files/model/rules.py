"""A list of rules in a model file."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from metacost_nb.common.arrays import replaced
from metacost_nb.common.checks import listed
from metacost_nb.files.model.json_values import JsonValue, Vocabulary
from metacost_nb.rules import conditions
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, NOT_IN, Condition, Rule
from metacost_nb.rules.rule_list import RuleList

_KEYS = {">": "above", "<=": "at_most", "<": "below", ">=": "at_least", "=": "equals"}
_OPERATORS = {key: operator for operator, key in _KEYS.items()}


def write_rule_list(rule_list: RuleList, vocabulary: Vocabulary) -> dict[str, Any]:
    outcomes = [
        {
            "class": vocabulary.classes[label],
            "counts": counts.tolist(),
            "probabilities": estimates.tolist(),
        }
        for label, counts, estimates in zip(
            rule_list.labels, rule_list.counts, rule_list.estimates, strict=True
        )
    ]
    rules = []
    for rule, outcome in zip(rule_list.rules, outcomes, strict=False):
        rate = {} if math.isnan(rule.error_rate) else {"error_rate": float(rule.error_rate)}
        tests = [_written(condition, vocabulary) for condition in rule.conditions]
        rules.append({"if": tests, "then": outcome, **rate})
    unseen = {"unseen_is_missing": True} if rule_list.unseen_is_missing else {}
    return {**unseen, "rules": rules, "otherwise": outcomes[-1]}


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
    source.only("kind unseen_is_missing rules otherwise")
    rules, outcomes = [], []
    for entry in source["rules"].items():
        outcomes.append(entry.only("if then error_rate")["then"])
        tests = tuple(_condition(test, vocabulary) for test in entry["if"].items())
        rate = entry["error_rate"].number(0) if "error_rate" in entry else math.nan
        rules.append(Rule(tests, vocabulary.label(entry["then"]["class"]), rate))
    outcomes = [o.only("class counts probabilities") for o in (*outcomes, source["otherwise"])]
    counts = np.array([vocabulary.counts(outcome["counts"]) for outcome in outcomes])
    estimates = np.array(
        [outcome["probabilities"].shares(len(vocabulary.classes)) for outcome in outcomes]
    )
    rule_list = RuleList(rules, vocabulary.label(outcomes[-1]["class"]), counts, estimates)
    return replaced(rule_list, unseen_is_missing=source.get("unseen_is_missing", False).flag())


def _condition(source: JsonValue, vocabulary: Vocabulary) -> Condition:
    feature = vocabulary.feature(source["feature"])
    known, order = vocabulary.schema.categories[feature], vocabulary.schema.orders[feature]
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
