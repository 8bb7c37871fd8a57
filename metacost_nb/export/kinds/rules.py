"""A list of rules in each language."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from metacost_nb.common.wording import name_text, support
from metacost_nb.export.c_source import CSource
from metacost_nb.export.c_steps import Program, Result, Target
from metacost_nb.export.dot import Graph
from metacost_nb.export.numbers import inequalities
from metacost_nb.export.python import PythonSource
from metacost_nb.export.sql import SqlSource, check_terms
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, Rule, condition_text
from metacost_nb.rules.rule_list import RuleList

_PYTHON = '''
def _first_rule(rules, x):
    """The last rule has no tests. A missing value fails every test but "is missing"."""
    for label, tests in rules:
        for feature, sign, argument in tests:
            value = x[feature]
            if sign == "is missing":
                holds = (value is None) == argument
            elif value is None:
                break
            elif sign == "in":
                holds = value in argument
            else:
                holds = ("<" if value < argument else ">" if value > argument else "=") in sign
            if not holds:
                break
        else:
            return label
'''


def _tests(rule: Rule) -> Iterator[tuple[int, str, Any]]:
    for condition in rule.conditions:
        feature = int(condition.feature)
        if condition.operator in (IS_MISSING, IS_NOT_MISSING):
            yield feature, "is missing", condition.operator == IS_MISSING
        elif condition.members:
            yield feature, "in", [int(member) for member in condition.members]
        else:
            yield from ((feature, sign, at) for sign, at in inequalities(condition))


def _program(model: RuleList, out: CSource, results: Sequence[int]) -> tuple[Program, Target]:
    """`results` has one for each rule, and then the default's."""
    program = Program(out)
    start: Target = Result(results[-1])
    for rule, result in reversed(list(zip(model.rules, results, strict=False))):
        next_rule, start = start, Result(result)
        for condition in reversed(rule.conditions):
            start = program.by_condition(condition, start, next_rule)
    return program, start


def c(model: RuleList, out: CSource, results: Sequence[int]) -> str:
    program, start = _program(model, out, [results[label] for label in model.labels])
    out.inputs.check_thresholds(program.thresholds)
    return program.call(start)


def c_rule(model: RuleList, out: CSource) -> str:
    return Program.call(*_program(model, out, model.numbers))


def c_probability(model: RuleList, out: CSource) -> str:
    return out.probability(model.estimates[[-1, *range(model.size)]], c_rule(model, out))


def python(model: RuleList, out: PythonSource) -> str:
    out.define(_PYTHON)
    tests = [*(list(_tests(rule)) for rule in model.rules), []]
    rules = out.constant("RULES", zip(model.labels.tolist(), tests, strict=True))
    return f"_first_rule({rules}, x)"


def _case(model: RuleList, out: SqlSource, results: Sequence[str]) -> str:
    if not model.rules:
        return results[-1]
    lines = ["CASE"]
    for rule, result in zip(model.rules, results, strict=False):
        check_terms(len(list(_tests(rule))), "conditions in one rule")
        tests = " AND ".join(map(out.meets, rule.conditions)) or "1 = 1"
        lines.append(f"  WHEN {tests} THEN {result}")
    return "\n".join([*lines, f"  ELSE {results[-1]}", "END"])


def sql(model: RuleList, out: SqlSource, results: Sequence[str]) -> str:
    return _case(model, out, [results[label] for label in model.labels])


def sql_rule(model: RuleList, out: SqlSource) -> str:
    return _case(model, out, list(map(str, model.numbers)))


def sql_probability(model: RuleList, out: SqlSource, label: int) -> str:
    return _case(model, out, list(map(out.number, model.estimates[:, label])))


def dot(model: RuleList, out: Graph) -> None:
    out.note("The first rule that matches decides. A missing or unseen value fails its condition.")
    for at, label in enumerate(model.labels):
        lines = [name_text(out.classes[label]), support(model.counts[at], out.classes)]
        out.prediction_box(f"prediction{at}", lines, label)
    for at, rule in enumerate(model.rules):
        tests = [condition_text(condition, out.schema) for condition in rule.conditions] or ["true"]
        box, prediction = f"rule{at}", f"prediction{at}"
        out.condition_box(box, [f"{at + 1}. if {tests[0]}", *(f"and {t}" for t in tests[1:])])
        out.edge(box, f"rule{at + 1}" if at + 1 < model.size else f"prediction{at + 1}", "no")
        out.edge(box, prediction, "yes")
        out.side_by_side(box, prediction)
