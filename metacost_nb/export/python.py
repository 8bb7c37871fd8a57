"""A model as a Python module that imports nothing."""

from __future__ import annotations

from collections.abc import Sequence
from string import Template
from typing import Any

from metacost_nb.export.kinds import export_predictor
from metacost_nb.export.numbers import as_binary, as_decimal, inequalities
from metacost_nb.model.model import Model, require_exportable
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, Condition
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


def to_python(model: Model) -> str:
    """A module that imports nothing, with `predict(row)` on a sequence of raw values."""
    predictor, k = require_exportable(model, "exported").predictor, len(model.classes)
    out = PythonSource(k)
    prediction = export_predictor(predictor, "python", out)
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
    blocks = [
        "\n".join([_HEAD, *constants]),
        *out.functions,
        Template(_PREDICT).substitute(prediction=prediction),
    ]
    return "\n\n\n".join(blocks)


class PythonSource:
    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.constants: dict[str, str] = {}  # the name of each text
        self.functions: dict[str, None] = {}

    def constant(self, hint: str, rows: Any) -> str:
        """Add a tuple, unless it is already there, and give its name."""
        return self.constants.setdefault(tuple_literal(rows), f"_{hint}_{len(self.constants)}")

    def define(self, source: str) -> None:
        self.functions[source.strip()] = None

    def function(self, hint: str, lines: Sequence[str]) -> str:
        """Add a function of `x`, and give a call of it."""
        call = f"_{hint}_{len(self.functions)}(x)"
        self.define("\n    ".join([f"def {call}:", *lines]))
        return call

    def meets(self, conditions: Sequence[Condition]) -> str:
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
