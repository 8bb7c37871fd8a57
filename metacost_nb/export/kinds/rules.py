"""A list of rules, with the formulas and the scorecard that it defines, in each language."""

from __future__ import annotations

from collections.abc import Sequence

from metacost_nb.common.wording import name_text, support
from metacost_nb.costs.formulas import fold
from metacost_nb.export.c_definitions import RulesC
from metacost_nb.export.c_source import CSource
from metacost_nb.export.dot import Graph
from metacost_nb.export.pmml import PmmlSource
from metacost_nb.export.pmml_definitions import RulesPmml
from metacost_nb.export.python import PythonSource, literal
from metacost_nb.export.scorecards import calibrated
from metacost_nb.export.sql import SqlSource
from metacost_nb.export.sql_definitions import RulesSql
from metacost_nb.rules.definitions import Formula, Line
from metacost_nb.rules.reasons import ReasonPlan
from metacost_nb.rules.rule_list import RuleList

_PYTHON_APPLY = '''
def _apply(sign, a, b):
    """One step of a formula. A result that is not finite is missing."""
    if a != a or b != b or (sign == "/" and b == 0):
        return float("nan")
    if sign in ("min", "max"):
        return min(a, b) if sign == "min" else max(a, b)
    a, b = float(a), float(b)
    result = a + b if sign == "+" else a - b if sign == "-" else a * b if sign == "*" else a / b
    return result + 0 * result
'''

_PYTHON_POINTS = '''
def points(row):
    """The scorecard's total for a row, as `predict` takes it; or a list of each class's."""
    x = _read(row)
    {first_rule}
    return x["totals"] if len(x["totals"]) > 1 else x["totals"][0]
'''


def c(model: RuleList, out: CSource, results: Sequence[int]) -> str:
    return RulesC(model, out).first_match([results[label] for label in model.labels])


def c_rule(model: RuleList, out: CSource) -> str:
    return RulesC(model, out).first_match(model.numbers)


def c_total(model: RuleList, out: CSource) -> str:
    return RulesC(model, out).total


def c_probability(model: RuleList, out: CSource) -> str:
    if model.calibration is not None:
        return RulesC(model, out).probability(model.calibration)
    return out.probability(model.estimates[[-1, *range(model.size)]], c_rule(model, out))


def python(model: RuleList, out: PythonSource) -> str:
    def times(line: Line) -> str:
        if line.steps is None:
            return out.meets(line.conditions)
        return f"sum(x[{line.steps.feature}] >= at for at in {literal(line.steps.thresholds)})"

    def apply(sign: str, left: str, right: str) -> str:
        out.define(_PYTHON_APPLY)
        return f"_apply({sign!r}, {left}, {right})"

    lines = []
    for feature, definition in enumerate(model.definitions, model.n_features):
        if isinstance(definition, Formula):
            lines.append(f"x[{feature}] = {fold(definition.steps, literal, 'x[{}]'.format, apply)}")
            continue
        lines += [
            "card = (  # each line's points, and how many times the row gets them",
            f"    ({definition.start}, 1),",
            *(
                f"    ({literal(list(map(int, own.points)))}, {times(own)}),"
                for own in definition.lines
            ),
            ")",
            "totals = [sum(own[at] * n for own, n in card) for at in range(len(card[0][0]))]",
            f"x['totals'], x[{feature}] = totals, "
            + ("totals.index(max(totals))" if definition.is_by_class else "totals[0]"),
        ]
    lines += [f"if {out.meets(r.conditions)}:\n        return {r.label}" for r in model.rules]
    first_rule = out.function("first_rule", [*lines, f"return {model.labels[-1]}"])
    if model.scorecard is not None:
        out.define(_PYTHON_POINTS.format(first_rule=first_rule))
    return first_rule


def sql(model: RuleList, out: SqlSource, results: Sequence[str]) -> str:
    return RulesSql(model, out).first_match([results[label] for label in model.labels])


def sql_rule(model: RuleList, out: SqlSource) -> str:
    return RulesSql(model, out).first_match(list(map(str, model.numbers)))


def sql_reason(model: RuleList, out: SqlSource, plan: ReasonPlan, rank: int) -> str:
    return RulesSql(model, out).reason(plan, rank)


def sql_total(model: RuleList, out: SqlSource, position: int) -> str:
    return RulesSql(model, out).totals[position]


def sql_probability(model: RuleList, out: SqlSource, label: int) -> str:
    rules = RulesSql(model, out)
    if model.calibration is None:
        return rules.first_match(list(map(out.number, model.estimates[:, label])))
    rule = rules.first_match(list(map(str, model.numbers)))
    return out.selected(calibrated(model, model.calibration, out, rule, rules.totals)[label])


def pmml(model: RuleList, out: PmmlSource) -> str:
    return RulesPmml(model, out).model_element()


def dot(model: RuleList, out: Graph) -> None:
    wording = model.wording(out.schema, out.classes)
    out.note(model.summary(out.schema))
    if definitions := wording.definition_lines():
        out.definition_box("definitions", definitions)
        out.edge("definitions", "rule0" if model.rules else "prediction0", "then")
    for at, label in enumerate(model.labels):
        lines = [name_text(out.classes[label]), support(model.counts[at], out.classes)]
        out.prediction_box(f"prediction{at}", lines, label)
    for at, rule in enumerate(model.rules):
        tests = [wording.condition(condition) for condition in rule.conditions] or ["true"]
        box, prediction = f"rule{at}", f"prediction{at}"
        out.condition_box(box, [f"{at + 1}. if {tests[0]}", *(f"and {t}" for t in tests[1:])])
        out.edge(box, f"rule{at + 1}" if at + 1 < model.size else f"prediction{at + 1}", "no")
        out.edge(box, prediction, "yes")
        out.side_by_side(box, prediction)
