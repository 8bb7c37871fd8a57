"""A list of rules in a model file."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.files.model.json_values import JsonValue, Vocabulary
from metacost_nb.rules.conditions import Condition, Rule, among
from metacost_nb.rules.rule_list import RuleList


def write(rule_list: RuleList, vocabulary: Vocabulary) -> dict[str, Any]:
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
    return {"rules": rules, "otherwise": outcomes[-1]}


def _written(condition: Condition, vocabulary: Vocabulary) -> dict[str, Any]:
    feature, low, high, members = condition
    name = vocabulary.schema.names[feature]
    if not vocabulary.is_numeric(feature):
        return {"feature": name, "in": vocabulary.values(feature, members)}
    bounds = {"above": float(low), "at_most": float(high)}
    return {"feature": name, **{key: at for key, at in bounds.items() if math.isfinite(at)}}


def read(source: JsonValue, vocabulary: Vocabulary) -> RuleList:
    source.only("kind rules otherwise")
    rules, outcomes = [], []
    for entry in source["rules"].items():
        outcomes.append(entry.only("if then error_rate")["then"])
        conditions = tuple(_condition(test, vocabulary) for test in entry["if"].items())
        rate = entry["error_rate"].number(0) if "error_rate" in entry else math.nan
        rules.append(Rule(conditions, vocabulary.label(entry["then"]["class"]), rate))
    outcomes = [o.only("class counts probabilities") for o in (*outcomes, source["otherwise"])]
    counts = np.array([vocabulary.counts(outcome["counts"]) for outcome in outcomes])
    estimates = np.array(
        [outcome["probabilities"].shares(len(vocabulary.classes)) for outcome in outcomes]
    )
    return RuleList(rules, vocabulary.label(outcomes[-1]["class"]), counts, estimates)


def _condition(source: JsonValue, vocabulary: Vocabulary) -> Condition:
    feature = vocabulary.feature(source["feature"])
    if not vocabulary.is_numeric(feature):
        return among(feature, vocabulary.categories(feature, source.only("feature in")["in"]))
    if len(source.only("feature above at_most").value) == 1:
        raise source.fault('a condition with "above" or "at_most"')
    low = source["above"].number() if "above" in source else -math.inf
    high = source["at_most"].number() if "at_most" in source else math.inf
    return Condition(feature, low, high)
