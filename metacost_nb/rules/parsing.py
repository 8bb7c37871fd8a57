"""Rules that a person wrote or edited, read against a training table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import replaced
from metacost_nb.common.checks import listed, shown, warn
from metacost_nb.costs.forms import with_costs
from metacost_nb.model.building import fitted_model
from metacost_nb.model.model import Model, as_model, class_shares_of
from metacost_nb.model.record import fit_record
from metacost_nb.rules.calibration import Calibration, fit_calibration
from metacost_nb.rules.checking import check_constraints, unreachable_rules
from metacost_nb.rules.conditions import Rule
from metacost_nb.rules.definitions import Definition, without_unused
from metacost_nb.rules.printing import StatedRule
from metacost_nb.rules.reader import Reader
from metacost_nb.rules.rule_list import SUMMARY, UNSEEN_IS_MISSING, RuleList, count_rules
from metacost_nb.table.class_shares import class_factors, shares_note, shifted
from metacost_nb.table.labels import positions_in
from metacost_nb.table.schema import Schema
from metacost_nb.table.tables import as_table
from metacost_nb.table.training import TrainingSet, training_set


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
    text = _as_text(text, "the rules")
    if like is not None:
        if C is None:
            _check_costs_unedited(text, as_model(like))
        training, C = _typed_like(as_model(like), training), like.costs if C is None else C
        class_shares = class_shares_of(like) if class_shares is None else class_shares
    if C is not None:
        training, costs = with_costs(training, C)
    training, rules, default, defined = read_rules(text, training, "the rules")
    if default is None:
        raise ValueError("the rules need a last line 'otherwise CLASS', for rows that match none")
    rules, definitions = without_unused(rules, defined, len(training.schema.names))
    if unused := {each.name for each in defined} - {each.name for each in definitions} - {""}:
        warn(f"no rule uses {listed(sorted(unused))}, so the model leaves it out")
    factors = class_factors(class_shares, training)
    counted = count_rules(rules, default, training.matrix, training.sample, definitions)
    summaries = filter(SUMMARY.match, text.split("\n"))
    counted = replaced(
        counted,
        estimates=shifted(counted.estimates, factors),
        calibration=_calibration(counted, training.with_class_factors(factors)),
        unseen_is_missing=any(UNSEEN_IS_MISSING in line for line in summaries),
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


def _check_costs_unedited(text: str, like: Model) -> None:
    printed = {line.strip() for line in str(like).split("\n")}
    for line in map(str.strip, text.split("\n")):
        if line.startswith("Predicting ") and line not in printed:
            raise ValueError(
                f"costs are not read from the text, and {shown(line)} is not among those of the "
                "model that it came from; give the new costs as well"
            )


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


class ReadRules(NamedTuple):
    training: TrainingSet  # with every category that the text names
    rules: list[Rule]
    default: int | None
    definitions: tuple[Definition, ...]


def read_rules(
    text: Any, training: TrainingSet, name: str = "first", derived: Any = None
) -> ReadRules:
    """`derived` maps names to formulas, which are defined ahead of the text."""
    reader = Reader(training, _as_text(text, name), name)
    derived = {} if derived is None else derived
    if not isinstance(derived, Mapping) or not _are(str, [*derived, *derived.values()]):
        raise TypeError(f"derived must be like {{'ltv': 'Amount / Price'}}, not {shown(derived)}")
    for column, formula in derived.items():
        try:
            reader.define_formula(str(column), formula)
        except ValueError as error:
            raise ValueError(f"in derived[{shown(column)}], {error}") from None
    reader.read()
    if (categories := tuple(reader.categories)) != training.schema.categories:
        schema = training.schema._replace(categories=categories)
        return read_rules(text, _with_schema(training, schema), name, derived)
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


def _with_schema(training: TrainingSet, schema: Schema) -> TrainingSet:
    if schema.categories == training.schema.categories:
        return training if schema == training.schema else replaced(training, schema=schema)
    kept = {name: getattr(training, name) for name in ("table", "classes", "sample", "groups")}
    return TrainingSet(schema=schema, **kept)  # whose matrix is encoded afresh
