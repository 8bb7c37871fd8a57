"""A list of rules in each language."""

from __future__ import annotations

from collections.abc import Sequence

from metacost_nb.common.wording import name_text, support
from metacost_nb.export.c_source import CSource
from metacost_nb.export.c_steps import Program, Result, Target
from metacost_nb.export.dot import Graph
from metacost_nb.export.python import PythonSource
from metacost_nb.export.sql import SqlSource, check_terms
from metacost_nb.rules.conditions import condition_text
from metacost_nb.rules.rule_list import RuleList


def _first_match(model: RuleList, out: CSource, results: Sequence[int]) -> str:
    """`results` has one for each rule, and then the default's."""
    program = Program(out)
    start: Target = Result(results[-1])
    for rule, result in reversed(list(zip(model.rules, results, strict=False))):
        start = program.by_conditions(rule.conditions, Result(result), start)
    out.thresholds |= program.thresholds
    return program.call(start)


def c(model: RuleList, out: CSource, results: Sequence[int]) -> str:
    return _first_match(model, out, [results[label] for label in model.labels])


def c_rule(model: RuleList, out: CSource) -> str:
    return _first_match(model, out, model.numbers)


def c_probability(model: RuleList, out: CSource) -> str:
    return out.probability(model.estimates[[-1, *range(model.size)]], c_rule(model, out))


def python(model: RuleList, out: PythonSource) -> str:
    lines = [f"if {out.meets(r.conditions)}:\n        return {r.label}" for r in model.rules]
    return out.function("first_rule", [*lines, f"return {model.labels[-1]}"])


def _case(model: RuleList, out: SqlSource, results: Sequence[str]) -> str:
    if not model.rules:
        return results[-1]
    lines = ["CASE"]
    for rule, result in zip(model.rules, results, strict=False):
        check_terms(
            sum(1 if c.members else c.size for c in rule.conditions), "conditions in one rule"
        )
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
    out.note(model.describe(out.schema, out.classes)[0])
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
