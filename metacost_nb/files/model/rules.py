"""A list of rules in a model file."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from metacost_nb.files.model.fields import Field, Terms
from metacost_nb.rules.conditions import Condition, Rule, among
from metacost_nb.rules.rule_list import RuleList


def write(rule_list: RuleList, terms: Terms) -> dict[str, Any]:
    outcomes = [
        {"class": terms.classes[label], "counts": counts.tolist(), "probabilities": odds.tolist()}
        for label, counts, odds in zip(
            rule_list.labels, rule_list.counts, rule_list.estimates, strict=True
        )
    ]
    rules = []
    for rule, outcome in zip(rule_list.rules, outcomes, strict=False):
        rate = {} if math.isnan(rule.error_rate) else {"error_rate": float(rule.error_rate)}
        tests = [_written(condition, terms) for condition in rule.conditions]
        rules.append({"if": tests, "then": outcome, **rate})
    return {"rules": rules, "otherwise": outcomes[-1]}


def _written(condition: Condition, terms: Terms) -> dict[str, Any]:
    feature, low, high, members = condition
    name = terms.schema.names[feature]
    if not terms.is_numeric(feature):
        return {"feature": name, "in": terms.values(feature, members)}
    bounds = {"above": float(low), "at_most": float(high)}
    return {"feature": name, **{key: at for key, at in bounds.items() if math.isfinite(at)}}


def read(field: Field, terms: Terms) -> RuleList:
    field.only("kind rules otherwise")
    rules, outcomes = [], []
    for entry in field["rules"].items():
        outcomes.append(entry.only("if then error_rate")["then"])
        conditions = tuple(_condition(test, terms) for test in entry["if"].items())
        rate = entry["error_rate"].number(0) if "error_rate" in entry else math.nan
        rules.append(Rule(conditions, terms.label(entry["then"]["class"]), rate))
    outcomes = [o.only("class counts probabilities") for o in (*outcomes, field["otherwise"])]
    counts = np.array([terms.counts(outcome["counts"]) for outcome in outcomes])
    odds = np.array([outcome["probabilities"].shares(len(terms.classes)) for outcome in outcomes])
    return RuleList(rules, terms.label(outcomes[-1]["class"]), counts, odds)


def _condition(field: Field, terms: Terms) -> Condition:
    feature = terms.feature(field["feature"])
    if not terms.is_numeric(feature):
        return among(feature, terms.categories(feature, field.only("feature in")["in"]))
    if len(field.only("feature above at_most").value) == 1:
        raise field.fault('a condition with "above" or "at_most"')
    low = field["above"].number() if "above" in field else -math.inf
    high = field["at_most"].number() if "at_most" in field else math.inf
    return Condition(feature, low, high)
