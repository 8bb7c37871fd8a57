"""A model as a Python module that imports nothing."""

from __future__ import annotations

from collections.abc import Sequence
from string import Template
from typing import Any

from metacost_nb.c45.tree import BLEND_TOLERANCE, Tree
from metacost_nb.costs.formulas import fold
from metacost_nb.ensemble.committee import Committee
from metacost_nb.export.parts import as_binary, as_decimal, ballots_of, inequalities
from metacost_nb.lvq.prototypes import FARTHEST, Prototypes
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, Condition
from metacost_nb.rules.definitions import Formula, Line
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.cells import is_whole

_HEAD = '''\
"""A classifier exported by metacost_nb. It imports nothing, and runs on MicroPython too.

Fractions are written with whole numbers, which every interpreter reads exactly.
"""
'''

_PREDICT = '''\
def _spelling(value):
    """The same for 1, "1", "1.0" and "True"."""
    text = {"true": "1", "false": "0"}.get(str(value).lower(), str(value))
    whole, _, rest = text.replace(",", ".").partition(".")
    is_whole = not rest.strip("0") and ("." in text or len(rest) < 3)
    return whole.lstrip("+") if is_whole else text


def _encoded(name, codes, value):
    """A float, or a category's code; NaN if the value is missing."""
    kind = type(value).__name__
    if value is None or kind in ("NAType", "NaTType") or value != value:
        return float("nan")
    if isinstance(value, bytes):
        value = value.decode("utf-8")
    if kind in ("float16", "float32", "Decimal", "Interval"):  # each stands for what it prints as
        value = str(value) if kind == "Interval" else float(str(value))
    is_text = isinstance(value, str)
    if not is_text and value in (float("inf"), float("-inf")):
        raise ValueError("%r is infinite; write None if it is missing" % name)
    if codes is None:
        if is_text and value.lower() not in ("true", "false"):
            raise TypeError("%r must be a number, not %r" % (name, value))
        return float(_spelling(value) if is_text else value)
    if value in codes:
        return codes[value]
    others = [known for known in codes if isinstance(known, str) != is_text]
    alike = [known for known in others if _spelling(known) == _spelling(value)]
    if len(alike) == 1:
        return codes[alike[0]]
    if codes and len(others) == len(codes):
        raise TypeError("%r takes %s, not %r" % (name, "no text" if is_text else "text", value))
    return float("nan") if _UNSEEN_IS_MISSING else len(codes)


def _read(row):
    if _NAMED and not isinstance(row, dict) and hasattr(row, "keys"):  # such as a pandas Series
        names = list(row.keys())
        if any(isinstance(name, str) for name in names):
            row = dict((str(name), row[name]) for name in names)
    if isinstance(row, dict):
        absent = [FEATURES[at] for at in _CODES if FEATURES[at] not in row]
        if absent:
            raise ValueError("row lacks %r; write None for a missing value" % absent)
        row = [row.get(name) for name in FEATURES]
    if isinstance(row, str) or len(row) != len(FEATURES):
        raise ValueError("row must have %d values: %r" % (len(FEATURES), FEATURES))
    row = list(row)
    return dict((at, _encoded(FEATURES[at], codes, row[at])) for at, codes in _CODES.items())


def predict(row):
    """The class of one row: a sequence of raw values in the order of FEATURES, or a dict.

    A dict needs only the features that the model uses.
    """
    x = _read(row)
    return CLASSES[$prediction]
'''

_APPLY = '''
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

_POINTS = '''
def points(row):
    """The scorecard's total for a row, as `predict` takes it; or a list of each class's."""
    x = _read(row)
    {first_rule}
    return x["totals"] if len(x["totals"]) > 1 else x["totals"][0]
'''

_TREE = f'''
def _tree(nodes, x, n_classes):
    """A node is (share of its parent, children, first child, feature, test); a leaf is
    (share of its parent, 0, class, shares of the classes). A missing value takes every branch."""
    reached, taken, shares = [0], {{}}, {{}}
    for at in reached:
        if nodes[at][1]:
            _, n, first, feature, test = nodes[at]
            value, taken[at] = x[feature], range(first, first + n)
            if value == value:
                branch = test.get(value, n - 1) if isinstance(test, dict) else int(value > test)
                taken[at] = [first + branch]
            reached.extend(taken[at])
    if len(reached) == len(taken) + 1:  # one leaf
        return nodes[reached[-1]][2]
    for at in reversed(reached):
        shares[at] = dict.fromkeys(range(n_classes), 0.0) if at in taken else nodes[at][3]
        for child in taken.get(at, ()):
            for label, share in shares[child].items():
                shares[at][label] += share * (nodes[child][0] if len(taken[at]) > 1 else 1)
    least = max(shares[0].values()) - 1 / {round(1 / BLEND_TOLERANCE)}
    return min(label for label, share in shares[0].items() if share >= least)
'''

_NEAREST = f'''
def _nearest(axes, points, x):
    """An axis is a scaled number, or is 1 for one category and else 0."""
    coordinates = []
    for feature, category, offset, span, fill in axes:
        value = x[feature]
        if value != value:
            coordinates.append(float(fill))
        elif category >= 0:
            coordinates.append(1.0 if value == category else 0.0)
        else:
            scaled = (value - offset) / span
            coordinates.append(float(min(max(scaled, -{FARTHEST:.0f}), {FARTHEST:.0f})))
    best, least = 0, float("inf")
    for at, point in enumerate(points):
        distance = 0.0
        for scaled, own in zip(coordinates, point):
            distance += (scaled - own) * (scaled - own)
        if distance < least:
            best, least = at, distance
    return best
'''

_VOTE = '''
def _vote(ballots, outcomes, preference):
    """The class with the largest total; of several, the first in order of preference."""
    totals = [0.0] * len(preference)
    for own, outcome in zip(ballots, outcomes):
        for label, vote in own[outcome].items():
            totals[label] += vote
    most = max(totals)
    return [label for label in preference if totals[label] == most][0]
'''


def to_python(model: Model) -> str:
    """A module that imports nothing, with `predict(row)` on a sequence of raw values."""
    predictor, k = require_exportable(model, "exported").predictor, len(model.classes)
    out = _Module(k)
    prediction = out.outcome(predictor)
    if (labels := predictor.outcome_labels(k)) != list(range(k)):
        prediction = f"{out.constant('ANSWERS', labels)}[{prediction}]"
    classes = tuple_literal(model.classes.tolist())
    if model.classes.dtype.kind == "f":
        classes = f"tuple(float(label) for label in {classes})"
    used = {at: model.schema.categories[at] for at in model.used_features}
    codes = [
        (at, None if known is None else {value: code for code, value in enumerate(known)})
        for at, known in used.items()
    ]
    constants = [
        f"CLASSES = {classes}",
        f"FEATURES = {tuple_literal(model.feature_names)}",
        f"_NAMED = {model.schema.is_named}",
        f"_UNSEEN_IS_MISSING = {predictor.unseen_is_missing}",
        f"_CODES = dict({tuple_literal(codes)})",
        *(f"{name} = {text}" for text, name in out.constants.items()),
    ]
    blocks = ["\n".join([_HEAD, *constants]), *dict.fromkeys(map(str.strip, out.functions))]
    return "\n\n\n".join([*blocks, Template(_PREDICT).substitute(prediction=prediction)])


class _Module:
    """Each kind's method adds what it needs, and gives an expression in `x` for the outcome."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.constants: dict[str, str] = {}  # the name of each text
        self.functions: list[str] = []

    def constant(self, hint: str, rows: Any) -> str:
        """Add a tuple, unless it is already there, and give its name."""
        return self.constants.setdefault(tuple_literal(rows), f"_{hint}_{len(self.constants)}")

    def outcome(self, model: Any) -> str:
        if isinstance(model, RuleList):
            return self._rules(model)
        if isinstance(model, Prototypes):
            self.functions.append(_NEAREST)
            axes = self.constant("AXES", model.axes.tolist())
            return f"_nearest({axes}, {self.constant('POINTS', model.points.tolist())}, x)"
        return self._tree(model) if isinstance(model, Tree) else self._ensemble(model)

    def _tree(self, tree: Tree) -> str:
        self.functions.append(_TREE)
        rows: list[tuple[object, ...]] = []
        for at, (node, ratio) in enumerate(zip(tree.nodes.tolist(), tree.ratios(), strict=True)):
            feature, first, n_children, label, _, _, threshold, _ = node
            if n_children:
                rows.append((ratio, n_children, first, feature, tree.routes_of(at) or threshold))
            else:
                rows.append((ratio, 0, label, _nonzero(tree.votes[at])))
        return f"_tree({self.constant('NODES', rows)}, x, {self.n_classes})"

    def _ensemble(self, model: Committee) -> str:
        outcomes = "".join(f"        {self.outcome(member)},\n" for member in model.members)
        ballots = [list(map(_nonzero, ballots_of(model, at))) for at in range(len(model.members))]
        self.functions.append(_VOTE)
        preference = self.constant("PREFERENCE", model.preference.tolist())
        return f"_vote({self.constant('BALLOTS', ballots)}, (\n{outcomes}    ), {preference})"

    def _rules(self, model: RuleList) -> str:
        lines = []
        for feature, definition in model.defined.items():
            if isinstance(definition, Formula):
                self.functions.append(_APPLY)
                apply = "_apply({!r}, {}, {})".format
                lines.append(
                    f"x[{feature}] = {fold(definition.steps, literal, 'x[{}]'.format, apply)}"
                )
                continue
            value = "totals.index(max(totals))" if definition.is_by_class else "totals[0]"
            lines += [
                "card = (  # each line's points, and how many times the row gets them",
                f"    ({definition.start}, 1),",
                *(
                    f"    ({tuple(map(int, own.points))}, {_times(own)}),"
                    for own in definition.lines
                ),
                ")",
                "totals = [sum(own[at] * n for own, n in card) for at in range(len(card[0][0]))]",
                f"x['totals'], x[{feature}] = totals, {value}",
            ]
        lines += [f"if {_meets(r.conditions)}:\n        return {r.label}" for r in model.rules]
        call = f"_first_rule_{len(set(self.functions))}(x)"
        self.functions.append("\n    ".join([f"def {call}:", *lines, f"return {model.labels[-1]}"]))
        if model.scorecard is not None:
            self.functions.append(_POINTS.format(first_rule=call))
        return call


def _nonzero(votes: Any) -> dict[int, float]:
    return {label: vote for label, vote in enumerate(votes.tolist()) if vote}


def _times(line: Line) -> str:
    if line.steps is None:
        return _meets(line.conditions)
    return f"sum(x[{line.steps.feature}] >= at for at in {literal(line.steps.thresholds)})"


def _meets(conditions: Sequence[Condition]) -> str:
    return " and ".join(map(_test, conditions)) or "True"


def _test(condition: Condition) -> str:
    value = f"x[{condition.feature}]"
    if condition.operator in (IS_MISSING, IS_NOT_MISSING):
        return f"{value} {'!=' if condition.operator == IS_MISSING else '=='} {value}"
    if condition.members:
        return f"{value} in {literal(list(map(int, condition.members)))}"
    return " and ".join(f"{value} {sign} {literal(at)}" for sign, at in inequalities(condition))


def tuple_literal(rows: Any) -> str:
    return "(\n" + "".join(f"    {literal(row)},\n" for row in rows) + ")"


def literal(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    return _number(float(value)) if isinstance(value, float) else ascii(value)


def _number(value: float) -> str:
    if is_whole(value):
        return str(int(value))
    if decimal := as_decimal(value):
        return "{} / {}".format(*decimal)
    return "{} * 2.0**{}".format(*as_binary(value))
