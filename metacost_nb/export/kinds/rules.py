"""A list of rules in each language."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from metacost_nb.common.wording import name_text, support
from metacost_nb.export.c_source import CSource
from metacost_nb.export.graph import Graph
from metacost_nb.export.python_source import PythonSource
from metacost_nb.export.sql_source import SqlSource, check_terms
from metacost_nb.rules.conditions import Rule, condition_text
from metacost_nb.rules.rule_list import RuleList

_C = """
/* The first rule whose tests all hold decides. A missing value fails every test. */
static int $self(const $real *x)
{
    int32_t rule = 0, test = 0;
    while (rule < $n_rules && test < $end[rule]) {
        const $real value = x[$feature[test]];
        int32_t at = $argument[test], holds = 0;
        if ($sign[test] == 0) holds = value <= $threshold[at];
        else if ($sign[test] == 1) holds = value > $threshold[at];
        else {
            for (int32_t left = $member[at]; left > 0 && !holds; left--)
                holds = value == ($real)$member[++at];
        }
        test = holds ? test + 1 : $end[rule++];
    }
    return $label[rule];
}
"""
_SIGNS = ("<=", ">", "in")

_PYTHON = '''
def _first_rule(rules, x):
    """The last rule has no tests. A missing value fails every test."""
    for label, tests in rules:
        for feature, sign, argument in tests:
            value = x[feature]
            if value is None:
                break
            if not (value in argument if sign == "in" else (value <= argument) == (sign == "<=")):
                break
        else:
            return label
'''


def _tests(rule: Rule) -> Iterator[tuple[int, str, Any]]:
    for feature, low, high, members in (condition[:4] for condition in rule.conditions):
        if members:
            yield int(feature), "in", [int(member) for member in members]
            continue
        if low > -math.inf:
            yield int(feature), ">", float(low)
        if high < math.inf:
            yield int(feature), "<=", float(high)


def c(model: RuleList, out: CSource) -> str:
    if not model.rules:
        return str(model.labels[-1])
    by_rule = [list(_tests(rule)) for rule in model.rules]
    tests = [test for own in by_rule for test in own]
    thresholds: dict[float, int] = {}
    arguments, members = [], []  # type: ignore[var-annotated]
    for _, sign, argument in tests:
        if sign == "in":
            arguments.append(len(members))
            members += [len(argument), *argument]
        else:
            arguments.append(thresholds.setdefault(argument, len(thresholds)))
    tables = {
        "end": out.integers("end", accumulate(map(len, by_rule))),
        "label": out.integers("label", model.labels),
        "feature": out.integers("feature", [test[0] for test in tests]),
        "sign": out.integers("sign", [_SIGNS.index(test[1]) for test in tests]),
        "argument": out.integers("argument", arguments),
        "threshold": out.thresholds("threshold", np.array(list(thresholds))),
        "member": out.integers("member", members or [0, 0]),
    }
    return out.function("rules", _C, n_rules=model.size, **tables) + "(x)"


def python(model: RuleList, out: PythonSource) -> str:
    out.define(_PYTHON)
    tests = [*(list(_tests(rule)) for rule in model.rules), []]
    rules = out.constant("RULES", zip(model.labels.tolist(), tests, strict=True))
    return f"_first_rule({rules}, x)"


def sql(model: RuleList, out: SqlSource, results: Sequence[str]) -> str:
    if not model.rules:
        return results[int(model.labels[-1])]
    lines = ["CASE"]
    for rule in model.rules:
        check_terms(len(list(_tests(rule))), "conditions in one rule")
        tests = " AND ".join(map(out.meets, rule.conditions)) or "1 = 1"
        lines.append(f"  WHEN {tests} THEN {results[rule.label]}")
    return "\n".join([*lines, f"  ELSE {results[model.labels[-1]]}", "END"])


def dot(model: RuleList, out: Graph) -> None:
    out.note("The first rule that matches decides. A missing or unseen value fails its condition.")
    for at, label in enumerate(model.labels):
        lines = [name_text(out.classes[label]), support(model.counts[at], out.classes)]
        out.prediction_box(f"prediction{at}", lines, label)
    for at, rule in enumerate(model.rules):
        tests = [condition_text(condition, out.schema) for condition in rule.conditions] or ["true"]
        out.condition_box(
            f"rule{at}", [f"{at + 1}. if {tests[0]}", *(f"and {t}" for t in tests[1:])]
        )
        out.edge(
            f"rule{at}", f"rule{at + 1}" if at + 1 < model.size else f"prediction{at + 1}", "no"
        )
        out.edge(f"rule{at}", f"prediction{at}", "yes")
        out.side_by_side(f"rule{at}", f"prediction{at}")
