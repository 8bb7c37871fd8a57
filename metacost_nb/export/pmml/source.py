"""A PMML document being written: its fields, predicates and expressions."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from typing import Any
from xml.sax.saxutils import quoteattr

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import plain, shown
from metacost_nb.common.wording import literal
from metacost_nb.export.parts import inequalities
from metacost_nb.model.model import Model
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, NOT_IN, Condition
from metacost_nb.table.cells import is_whole

OPERATORS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class PmmlSource:
    """Each method gives XML. It is also an `Arithmetic`, whose names are derived fields."""

    def __init__(self, model: Model) -> None:
        self.model, self.schema, self.classes = model, model.schema, model.classes.tolist()
        self.fields = dict(enumerate(self.schema.names))  # by feature, with those defined so far
        self._taken = set(self.schema.names)
        self._target = self.new_name("class")
        self.scores: list[str] = []  # the outputs of earlier models in a chain
        self._derived: list[str] = []

    def new_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def data_dictionary(self) -> str:
        columns = [(self.fields[j], self.schema.categories[j]) for j in self.model.used_features]
        fields = []
        for name, known in [*columns, (self._target, self.classes)]:
            # Where no values are listed, a new category is valid too.
            is_closed = self.model.predictor.unseen_is_missing or name == self._target
            values = [tag("Value", value=value) for value in known or () if is_closed]
            optype, data_type = "categorical", _data_type(name, [0.5] if known is None else known)
            # PMML4S misreads tests of a categorical field of numbers. Equality needs no such field.
            if data_type in ("integer", "double") and name != self._target:
                optype, data_type = "continuous", "double"
            if data_type == "string" and not is_closed and "NaN" not in (known or ()):
                values.append(tag("Value", value="NaN", property="missing"))  # as pandas has it
            fields.append(tag("DataField", *values, name=name, optype=optype, dataType=data_type))
        return tag("DataDictionary", *fields, numberOfFields=len(fields))

    def element(self, kind: str, function: str, *body: str, **attributes: Any) -> str:
        """A model of the used columns. One that is not a MiningModel reads the `scores` too."""
        names = [self.fields[j] for j in self.model.used_features]
        fields = [tag("MiningField", name=n, invalidValueTreatment="asMissing") for n in names]
        fields += [tag("MiningField", name=name) for name in self.scores if kind != "MiningModel"]
        if function == "classification":
            fields.append(tag("MiningField", name=self._target, usageType="target"))
        return tag(kind, tag("MiningSchema", *fields), *body, functionName=function, **attributes)

    def head(self, outputs: Sequence[str]) -> str:
        """What follows a model's MiningSchema: its outputs, and the fields derived so far."""
        derived = tag("LocalTransformations", *self._derived) if self._derived else ""
        return tag("Output", *outputs) + derived

    def classifier(self, nodes: Sequence[str], shares: Sequence[str], *others: str) -> str:
        """The first of `nodes` that holds decides. Any `shares` replace its probabilities."""
        kind = _data_type(self._target, self.classes)
        outputs = [output(self.new_name("prediction"), kind, feature="predictedValue"), *others]
        for label, value in enumerate(self.classes):
            name = self.new_name(f"probability({as_text(value)})")
            source = {} if shares else {"feature": "probability", "value": value}
            outputs.append(output(name, "double", *shares[label : label + 1], **source))
        root = tag("Node", tag("True"), *nodes)
        return self.element("TreeModel", "classification", self.head(outputs), root)

    def leaf(self, test: str, label: int, counts: Floats, shares: Floats, **attributes: Any) -> str:
        distribution = (
            tag("ScoreDistribution", value=value, recordCount=count, probability=share)
            for value, count, share in zip(self.classes, counts, shares, strict=True)
        )
        return tag("Node", test, *distribution, score=self.classes[label], **attributes)

    def meets(self, conditions: Sequence[Condition]) -> str:
        """A predicate that is true if they all hold, and else false or unknown."""
        return joined("and", [self._test(condition) for condition in conditions])

    def _test(self, condition: Condition) -> str:
        feature, name = condition.feature, self.fields[condition.feature]
        known = self.schema.categories[feature] if feature < len(self.schema.names) else None
        if condition.operator in (IS_MISSING, IS_NOT_MISSING):
            if known == () and self.model.predictor.unseen_is_missing:  # no value is valid
                return tag(str(condition.operator == IS_MISSING))
            return compare(
                name, "isMissing" if condition.operator == IS_MISSING else "isNotMissing"
            )
        if condition.operator == NOT_IN and known:
            return joined("and", [compare(name, "notEqual", known[c]) for c in condition.named])
        if condition.members:
            values = [known[code] if known else code for code in condition.members]
            return joined("or", [compare(name, "equal", value) for value in values])
        tests = [compare(name, OPERATORS[sign], at) for sign, at in inequalities(condition)]
        return joined("and", tests)

    def derive(self, name: str, value: str) -> str:
        """Define a numeric field, and give its name."""
        name = self.new_name(name)
        kind = {"optype": "continuous", "dataType": "double"}
        self._derived.append(tag("DerivedField", value, name=name, **kind))
        return name

    def column(self, feature: int) -> str:
        return field(self.fields[feature])

    def number(self, value: float) -> str:
        return tag("Constant", as_text(float(value)), dataType="double")

    def apply(self, sign: str, left: str, right: str) -> str:
        return call(sign, left, right)

    def exp(self, value: str) -> str:
        return call("exp", value)

    def pick(self, position: str, values: Floats) -> str:
        cases = ((call("equal", position, self.number(at)), v) for at, v in enumerate(values))
        return call("sum", *(call("if", test, self.number(v), self.number(0)) for test, v in cases))

    def named(self, values: Sequence[str]) -> list[str]:
        return [
            v if v.startswith("<FieldRef") else field(self.derive(f"step {len(self._taken)}", v))
            for v in values
        ]

    def argmax(self, values: Sequence[str], tolerance: float = 0.0) -> str:
        """The position of the first value that is within `tolerance` of the greatest."""
        [least] = self.named([call("-", call("max", *values), self.number(tolerance))])
        beyond = self.number(len(values))
        tests = (call("greaterOrEqual", value, least) for value in values)
        return call("min", *(call("if", t, self.number(at), beyond) for at, t in enumerate(tests)))

    def finite(self, sign: str, left: str, right: str) -> str:
        """One step of a formula: missing if either value is, or if the result is not finite."""
        left, right = self.named([left, right])
        if sign in ("min", "max"):  # which skip a missing value
            return call(
                "if",
                call("and", *(call("isNotMissing", v) for v in (left, right))),
                call(sign, left, right),
            )
        [result] = self.named([call(sign, left, right, invalidValueTreatment="asMissing")])
        is_finite = call("lessOrEqual", call("abs", result), self.number(sys.float_info.max))
        return call("if", is_finite, result)


def tag(kind: str, /, *children: str, **attributes: Any) -> str:
    pairs = "".join(f" {name}={quoteattr(as_text(value))}" for name, value in attributes.items())
    return f"<{kind}{pairs}>{''.join(children)}</{kind}>"


def output(name: str, data_type: str, *value: str, **attributes: Any) -> str:
    optype = "continuous" if data_type == "double" else "categorical"
    attributes = {"name": name, "feature": "transformedValue"} | attributes
    return tag("OutputField", *value, **attributes, optype=optype, dataType=data_type)


def call(function: str, *arguments: str, **attributes: Any) -> str:
    return tag("Apply", *arguments, function=function, **attributes)


def field(name: str) -> str:
    return tag("FieldRef", field=name)


def compare(name: str, operator: str, value: Any = None) -> str:
    operand = {} if value is None else {"value": value}
    return tag("SimplePredicate", field=name, operator=operator, **operand)


def joined(operator: str, tests: Sequence[str]) -> str:
    if len(tests) > 1:
        return tag("CompoundPredicate", *tests, booleanOperator=operator)
    return tests[0] if tests else tag("True")


def refusal(reason: str) -> ValueError:
    return ValueError(f"PMML cannot state this model exactly: {reason}")


def as_text(value: Any) -> str:
    if not isinstance(value, str):
        return literal(plain(value)).lower()
    if _NOT_IN_XML.search(value):
        raise refusal(f"XML cannot hold the control character or surrogate in {shown(value)}")
    return value


def _data_type(name: str, values: Sequence[Any]) -> str:
    kinds = {type(value) for value in values}
    if kinds <= {str} or kinds == {bool}:
        return "boolean" if bool in kinds else "string"
    if not kinds <= {int, float}:
        raise refusal(f"{shown(name)} mixes text, numbers or booleans, and a field has one type")
    if not all(is_whole(value) for value in values if isinstance(value, int)):
        raise refusal(f"{shown(name)} has a whole number beyond 2**53, which would be rounded")
    return "integer" if kinds == {int} else "double"
