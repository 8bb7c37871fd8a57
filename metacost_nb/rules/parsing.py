"""Rules that a person wrote or edited, read against a training table."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import replaced
from metacost_nb.common.checks import listed, shown, warn
from metacost_nb.common.tokens import UNSIGNED_NUMBER, Token
from metacost_nb.common.wording import misspelt
from metacost_nb.costs.forms import with_costs
from metacost_nb.costs.formulas import BARE_NAME, Column, Step, parse_formula
from metacost_nb.model.building import fitted_model
from metacost_nb.model.model import Model, as_model
from metacost_nb.model.record import fit_record
from metacost_nb.rules import conditions
from metacost_nb.rules.calibration import Calibration, fit_calibration
from metacost_nb.rules.checking import check_constraints, unreachable_rules
from metacost_nb.rules.conditions import (
    IS_MISSING,
    IS_NOT_MISSING,
    MOST_POINTS,
    NOT_IN,
    Condition,
    Rule,
)
from metacost_nb.rules.definitions import (
    MAX_STEPS,
    Definition,
    Formula,
    Line,
    Scorecard,
    Steps,
    check_definition,
    check_steps,
    winner_rules,
    without_unused,
)
from metacost_nb.rules.printing import StatedRule, Wording
from metacost_nb.rules.rule_list import RuleList, count_rules
from metacost_nb.rules.syntax import (
    Entry,
    WrittenCondition,
    WrittenFormula,
    WrittenLine,
    WrittenScorecard,
    says_unseen_is_missing,
    written_conditions,
    written_entries,
)
from metacost_nb.table.cells import Cells, Value, canonical, category_key
from metacost_nb.table.class_shares import class_factors, shares_note, shifted
from metacost_nb.table.labels import positions_in
from metacost_nb.table.schema import Schema
from metacost_nb.table.tables import as_table
from metacost_nb.table.training import TrainingSet, training_set

_SET_OPERATORS = ("=", "in", "!=", NOT_IN)
_REVERSED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def parse_rules(
    text: str | Sequence[Any],
    X: Any,
    y: Any,
    C: Any = None,
    *,
    like: Model | None = None,
    class_shares: Mapping[Any, float] | None = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    categorical_features: Any = None,
) -> Model:
    """A model from what `print(model)` writes for a list of rules, or from plain lines:

        ltv = Amount / Price
        if ltv <= 0.8 and Job not in {'none'} then good
        otherwise bad

    A list of lines may hold items of `model.rules`. The predictions are those of the text. Each
    rule's support and probabilities are counted afresh on `X` and `y`. The costs `C` are kept for
    `evaluate` and `explain`. `class_shares`, such as `{"bad": 0.02}`, are the real base rates of a
    table sampled by class: the probabilities are then the population's, and the support stays as
    sampled.

    `like` is the model that the text came from. Its costs, classes, class shares, column types and
    constraints carry over, and rules that break one of those constraints are refused.
    """
    if like is not None and categorical_features is None:
        categorical_features = _categorical_like(as_model(like), X)
    typing = feature_names, categorical_features
    training, costs = training_set(X, y, sample_weight, *typing, keeps_row_ids=True), None
    if like is not None:
        training, C = _typed_like(as_model(like), training), like.costs if C is None else C
        class_shares = _class_shares_of(like) if class_shares is None else class_shares
    if C is not None:
        training, costs = with_costs(training, C)
    text = _as_text(text, "the rules")
    training, rules, default, defined = read_rules(text, training, "the rules")
    if default is None:
        raise ValueError("the rules need a last line 'otherwise CLASS', for rows that match none")
    rules, definitions = without_unused(rules, defined, len(training.schema.names))
    if unused := {each.name for each in defined} - {each.name for each in definitions} - {""}:
        warn(f"no rule uses {listed(sorted(unused))}, so the model leaves it out")
    factors = class_factors(class_shares, training)
    counted = count_rules(rules, default, training.matrix, training.sample, definitions)
    counted = replaced(
        counted,
        estimates=shifted(counted.estimates, factors),
        calibration=_calibration(counted, training.with_class_factors(factors)),
        unseen_is_missing=says_unseen_is_missing(text),
    )
    model = fitted_model(
        "Rules read from text",
        counted,
        training,
        costs,
        notes=[] if factors is None else [shares_note(training, factors)],
        class_factors=factors,
        constraints=None if like is None else like.constraints,
        record=fit_record(training, None, {"class_shares": class_shares}),
    )
    checks = check_constraints(model)
    if broken := [f"{check.text} ({check.evidence})" for check in checks if not check.holds]:
        raise ValueError(
            f"the rules break a constraint of the model that they came from: {'; '.join(broken)}. "
            "To drop its constraints, give its costs in place of the model"
        )
    return replaced(model, _notes=(*(f"{check.text}." for check in checks), *model._notes))


def _calibration(rule_list: RuleList, training: TrainingSet) -> Calibration | None:
    """Of a scorecard, on the rows that reach it."""
    if rule_list.scorecard is None:
        return None
    sample, matrix = training.sample, training.matrix
    rows = sample.rows[rule_list.first_matches(matrix, sample.rows) >= rule_list.n_unscored]
    truths = (sample.labels[rows] == np.arange(sample.n_classes)[:, None]) * sample.weights[rows]
    return fit_calibration(rule_list.totals(matrix, rows), truths) if len(rows) else None


def _categorical_like(model: Model, X: Any) -> list[Any] | None:
    schema, names = model.schema, as_table(X).names
    features = [feature for feature in model.used_features if schema.categories[feature]]
    if names is None or not schema.is_named:
        return features or None
    return [schema.names[feature] for feature in features if schema.names[feature] in names] or None


def _typed_like(model: Model, training: TrainingSet) -> TrainingSet:
    """Over the model's classes, and with the levels of its ordered columns."""
    if len(unknown := training.classes[positions_in(model.classes, training.classes) < 0]):
        raise ValueError(
            f"y has {listed(unknown)}, but the classes of like are {listed(model.classes)}"
        )
    old, new, constraints = model.schema, training.schema, model.constraints
    constrained = set(constraints.exclude or ()).union(*(constraints.monotone or {}).values())
    if absent := sorted(constrained.difference(new.names)):
        raise ValueError(f"X lacks {listed(absent)}, which the constraints of like name")
    categories, orders = list(new.categories), list(new.orders)
    levels = {name: (old.categories[f], old.orders[f]) for f, name in enumerate(old.names)}
    for at, name in enumerate(new.names):
        known, order = levels.get(name, (None, None))
        if order and (own := categories[at]) and set(own).issubset(known or ()):
            categories[at], orders[at] = known, order
    schema = new._replace(categories=tuple(categories), orders=tuple(orders))
    return _with_schema(training, schema).over(model.classes)


def _class_shares_of(model: Model) -> dict[Any, float] | None:
    if model.class_factors is None or (weights := model.predictor.class_weights()) is None:
        return None
    real = weights * model.class_factors
    shares = zip(model.classes.tolist(), (real / real.sum()).tolist(), strict=True)
    return {label: share for label, share in shares if share}


class ReadRules(NamedTuple):
    training: TrainingSet  # with every category that the text names
    rules: list[Rule]
    default: int | None
    definitions: tuple[Definition, ...]


def read_rules(
    text: Any, training: TrainingSet, name: str = "first", derived: Any = None
) -> ReadRules:
    """`derived` maps names to formulas, which are defined ahead of the text."""
    entries = written_entries(_as_text(text, name), name)
    training = _with_named_categories(training, entries, name)
    reader = _Reader(training.schema, [canonical(label) for label in training.classes.tolist()])
    derived = {} if derived is None else derived
    if not isinstance(derived, Mapping) or not _are(str, [*derived, *derived.values()]):
        raise TypeError(f"derived must be like {{'ltv': 'Amount / Price'}}, not {shown(derived)}")
    for column, formula in derived.items():
        try:
            reader.define_named(Formula(str(column), reader.formula_steps(formula)))
        except ValueError as error:
            raise ValueError(f"in derived[{shown(column)}], {error}") from None
    try:
        for entry in entries:
            reader.read(entry)
    except ValueError as error:
        raise ValueError(f"line {reader.line} of {name}: {error}") from None
    for at, is_contradictory in unreachable_rules(reader.rules, reader.wording.schema):
        cause = "earlier rules take every row that it matches"
        cause = "its conditions contradict each other" if is_contradictory else cause
        warn(f"rule {at + 1}, on line {reader.rule_lines[at]} of {name}, can never fire: {cause}")
    definitions = tuple(reader.wording.definitions.values())
    return ReadRules(training, reader.rules, reader.default, definitions)


def _as_text(text: Any, name: str) -> str:
    lines = [text] if isinstance(text, str) else text
    if not isinstance(lines, (list, tuple)) or not _are((str, StatedRule), lines):
        hint = "; pass str(model)" if isinstance(text, Model) else ""
        raise TypeError(f"{name} must be text, or a list of lines, not {shown(text)}{hint}")
    return "\n".join(map(str, lines))


def _are(kinds: Any, values: Sequence[Any]) -> bool:
    return all(isinstance(value, kinds) for value in values)


class _Reader:
    """Gives each entry its meaning, in the light of the definitions before it."""

    def __init__(self, schema: Schema, classes: list[Any]) -> None:
        self.wording, self.classes = Wording(schema, (), classes), classes
        self.names = {name: feature for feature, name in enumerate(schema.names)}
        self.rules: list[Rule] = []
        self.rule_lines: list[int] = []
        self.default: int | None = None
        self.line = 0  # that an error is about

    def read(self, entry: Entry) -> None:
        if isinstance(entry, WrittenFormula):
            self.line = entry.name.line
            self.define_named(Formula(entry.name.text, self.formula_steps(self._text(entry.side))))
        elif isinstance(entry, WrittenScorecard):
            self._scorecard(entry)
        elif entry.label is None:
            self.line = entry.line
            rules, self.default = winner_rules(self._winner(), len(self.classes))
            self.rules += rules
            self.rule_lines += [entry.line] * len(rules)
        elif entry.conditions is None:
            self.default = self._label(entry.label)
        else:
            tests = tuple(map(self._condition, entry.conditions))
            self.rules.append(Rule(tests, self._label(entry.label)))
            self.rule_lines.append(entry.line)

    def define_named(self, definition: Definition) -> None:
        if not definition.name or definition.name in self.names:
            raise ValueError(f"the name {shown(definition.name)} is empty, or is taken by a column")
        self.names[definition.name] = self._define(definition)

    def formula_steps(self, text: str) -> tuple[Step, ...]:
        steps = parse_formula(text).steps
        return tuple(Column(self._numeric(s.key)) if isinstance(s, Column) else s for s in steps)

    def _define(self, definition: Definition) -> int:
        """A formula that is tested twice is one column."""
        defined = self.wording.definitions
        check_definition(definition, defined.values())
        same = (feature for feature, other in defined.items() if other == definition)
        return next(same, None) or self.wording.add(definition)

    def _numeric(self, name: str) -> int:
        if name not in self.names:
            raise _unknown(name, list(self.names), "column", "X has")
        if self.wording.schema.categories[self.names[name]] is not None:
            raise ValueError(f"{shown(name)} does not hold numbers, so it takes no arithmetic")
        return self.names[name]

    def _label(self, token: Token) -> int:
        self.line = token.line
        return _positions([token], self.classes, "class", "the classes are")[0]

    def _winner(self) -> int:
        for feature, definition in self.wording.definitions.items():
            if isinstance(definition, Scorecard) and definition.is_by_class:
                return feature
        raise ValueError("no scorecard above it has points by class")

    def _text(self, side: Sequence[Token]) -> str:
        """As a formula, in which a name such as capital-gain needs quotes."""
        text = ""
        for token in side:
            is_name = token.source in self.names and _number(token.source) is None
            is_odd = token.kind == "word" and is_name and not re.fullmatch(BARE_NAME, token.source)
            text += " " * token.is_spaced + (repr(token.source) if is_odd else token.source)
        return text.strip()

    def _steps(self, side: Sequence[Token]) -> tuple[Step, ...]:
        """One column, one number, or a formula. A lone word is a column if it can be."""
        if len(side) == 1 and side[0].text in self.names:
            return (Column(self.names[side[0].text]),)
        return self.formula_steps(self._text(side))

    def _feature(self, steps: tuple[Step, ...]) -> int:
        if len(steps) == 1 and isinstance(steps[0], Column):
            return int(steps[0].key)
        return self._define(Formula("", steps))

    def _condition(self, written: WrittenCondition) -> Condition:
        (column, *more), operator, right = written
        self.line = column.line
        if operator == MOST_POINTS and not more:
            return conditions.among(self._winner(), [self._label(column)])
        left, schema = self._steps(written.left), self.wording.schema
        if operator in (IS_MISSING, IS_NOT_MISSING):
            make = conditions.is_missing if operator == IS_MISSING else conditions.is_not_missing
            return make(self._feature(left))
        name = shown(column.text if not more else self._text(written.left))
        feature = left[0].key if len(left) == 1 and isinstance(left[0], Column) else None
        if feature is not None and schema.categories[feature] is not None:
            if feature >= self.wording.n_features:
                raise ValueError(f"{name} are by class; write 'CLASS {MOST_POINTS}'")
            return _category_condition(feature, operator, right, schema)
        if operator not in (*_REVERSED, "="):
            raise ValueError(
                f"{name} holds numbers, so it takes <, <=, >, >= or =, not {shown(operator)}; "
                "write several rules, or list it in categorical_features"
            )
        return self._comparison(left, operator, self._right_side(right, name))

    def _right_side(self, side: Sequence[Token], left_name: str) -> tuple[Step, ...]:
        """A lone word is a number if it can be."""
        word, number = side[0].text, _number(side[0].text)
        is_name, is_quoted = word in self.names, side[0].kind == "quoted"
        if len(side) == 1 and number is not None and not (is_name and is_quoted):
            return (float(number),)
        if len(side) == 1 and not is_name and (is_quoted or word.isalnum()):
            raise ValueError(f"{left_name} holds numbers, but {shown(word)} is not one")
        return self.formula_steps(self._text(side))

    def _comparison(self, left: tuple[Step, ...], sign: str, right: tuple[Step, ...]) -> Condition:
        """Two sides with columns are compared by their difference, whose sign is exact."""
        if not Formula("", left).features:
            left, sign, right = right, _REVERSED.get(sign, sign), left
        if Formula("", right).features:
            left, right = (*left, *right, "-"), (0.0,)
        if math.isnan(threshold := Formula("", right).value({})):
            raise ValueError("its number divides by zero or overflows")
        return conditions.compared(self._feature(left), sign, threshold)

    def _scorecard(self, written: WrittenScorecard) -> None:
        labels = [self._label(token) for token in written.classes]
        if labels and labels != list(range(len(self.classes))):
            raise ValueError(f"list every class, in the order {listed(self.classes)}")
        start, lines = self._points(written.start), tuple(map(self._line, written.lines))
        self.line = written.name.line
        self.define_named(Scorecard(start, lines, written.name.text))

    def _points(self, tokens: Sequence[Token]) -> tuple[int, ...]:
        self.line = tokens[0].line
        if odd := [token.text for token in tokens if not isinstance(_number(token.text), int)]:
            raise ValueError(f"points are whole numbers, not {shown(odd[0])}")
        return tuple(int(_number(token.text) or 0) for token in tokens)

    def _line(self, written: WrittenLine) -> Line:
        points = self._points(written.points)
        if written.conditions:
            return Line(points, tuple(map(self._condition, written.conditions)))
        feature = self._feature(self._steps(written.side))
        if self.wording.schema.categories[feature] is not None:
            raise ValueError(f"{self.wording.feature(feature)} is not numeric, so it has no steps")
        if odd := [token.text for token in written.steps if _number(token.text) is None]:
            raise ValueError(f"{shown(odd[0])} is not a number")
        step, low, high = (float(token.text) for token in written.steps)
        n_steps = round(min(max((high - low) / step, 0), MAX_STEPS + 1)) if step > 0 else 0
        check_steps(steps := Steps(feature, low, step, n_steps))
        # The range may end part of the way through a step, which then does not count.
        check_steps(steps := steps._replace(n_steps=n_steps - (steps.thresholds[-1] > high)))
        return Line(points, steps=steps)


def _category_condition(
    feature: int, operator: str, values: Sequence[Token], schema: Schema
) -> Condition:
    known, order = schema.categories[feature] or (), schema.orders[feature]
    name = shown(schema.names[feature])
    if operator not in _SET_OPERATORS and order is None:
        raise ValueError(
            f"{name} holds categories without an order, so it takes =, !=, in or not in; "
            f"for {operator}, make it numeric or an ordered categorical"
        )
    if len(values) > 1 and operator not in ("in", NOT_IN):
        raise ValueError(
            f"expected 'and' or 'then', but found {shown(values[1].source)} "
            "(put a category with spaces in quotes)"
        )
    codes = sorted(set(_positions(values, known, "category", f"{name} has")))
    if operator in ("=", "in"):
        return conditions.among(feature, codes)
    if operator in ("!=", NOT_IN):
        return conditions.not_among(feature, codes, len(known))
    return conditions.compared_category(feature, operator, order or (), codes[0])


def _positions(tokens: Sequence[Token], known: Sequence[Any], noun: str, verb: str) -> list[int]:
    position, found = {value: at for at, value in enumerate(known)}, []
    for token in tokens:
        if not (fitting := [meaning for meaning in _meanings(token) if meaning in position]):
            raise _unknown(token.text, known, noun, verb)
        found.append(position[fitting[0]])
    return found


def _unknown(text: str, known: Sequence[Any], noun: str, verb: str) -> ValueError:
    hint = _hint(text, known)
    return ValueError(f"there is no {noun} {shown(text)}{hint}; {verb} {listed(known)}")


def _hint(text: Value, known: Sequence[Any]) -> str:
    slip = misspelt([text], known)
    return f" (is it {shown(slip[1])}?)" if slip else ""


def _meanings(token: Token) -> list[Value]:
    """The likelier first: quotes mean text, and a bare word may be a number or a boolean."""
    other = {"true": True, "false": False}.get(token.text.lower(), _number(token.text))
    if other is None:
        return [token.text]
    return [token.text, other] if token.kind == "quoted" else [other, token.text]


def _number(text: str) -> int | float | None:
    if not re.fullmatch(rf"[-+]?{UNSIGNED_NUMBER}", text) or math.isinf(number := float(text)):
        return None
    return int(text) if text.lstrip("+-").isdigit() else int(number) if number % 1 == 0 else number


def _with_named_categories(
    training: TrainingSet, entries: Sequence[Entry], name: str
) -> TrainingSet:
    """A policy may name a category that no row has. Left unseen, it would fail its own rule.

    An ID column has no categories. It gets those named, or all if a rule must know every value.
    """
    schema = training.schema
    categories = list(schema.categories)
    for (column, *more), operator, values in written_conditions(entries):
        if more or column.text not in schema.names:
            continue
        feature = schema.names.index(column.text)
        if (known := categories[feature]) is None or schema.orders[feature] is not None:
            continue
        seen = set(known)
        if not schema.categories[feature]:
            seen |= set(Cells(training.table.column(feature), column.text).levels().values)
        are_texts = {isinstance(value, str) for value in seen} or {True, False}
        named = []
        for meanings in map(_meanings, values if operator in _SET_OPERATORS else ()):
            fitting = [value for value in meanings if isinstance(value, str) in are_texts]
            named += ([value for value in meanings if value in seen] or fitting)[:1]
        if new := [value for value in named if value not in seen]:
            warn(
                f"line {column.line} of {name} names {listed(new)}, but no training row has that "
                f"category in {shown(column.text)}{_hint(new[0], known)}"
            )
        kept = set(known if operator in ("=", "in") else seen).union(named)
        categories[feature] = tuple(sorted(kept, key=category_key))
    return _with_schema(training, schema._replace(categories=tuple(categories)))


def _with_schema(training: TrainingSet, schema: Schema) -> TrainingSet:
    if schema.categories == training.schema.categories:
        return training if schema == training.schema else replaced(training, schema=schema)
    kept = {name: getattr(training, name) for name in ("table", "classes", "sample", "groups")}
    return TrainingSet(schema=schema, **kept)  # whose matrix is encoded afresh
