"""Whether new rows still look like a model's training rows. It needs no labels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import muted
from metacost_nb.common.layout import Block, Report, TextTable, percent
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted, literal, name_text
from metacost_nb.model.model import Model, as_model
from metacost_nb.model.profile import ColumnProfile, NewMissingWarning, Profile, given_values
from metacost_nb.report.by_rule import training_counts
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.copies import copy_groups
from metacost_nb.table.schema import Encoded
from metacost_nb.table.training import Sample, TrainingSet

# The chance of any false alarm in one report, shared equally among its checks (Bonferroni).
_FALSE_ALARM_RATE = 0.01
# A share has moved enough to matter if by 5 points, or by 1 point and a factor of 2, so that a
# rare rule counts too. The values of a column may wander further, since rules are checked as well.
_LARGE_CHANGE, _SMALL_CHANGE, _FACTOR, _LARGE_CHANGE_IN_VALUES = 0.05, 0.01, 2, 0.1


@pickled
class DriftCheck(NamedTuple):
    """One share of the rows, in training and now.

    `kind` is "decision", "rule", "missing", "unseen", "category", "range" or "values". `subject` is
    the class, the rule's printed number (0 for the default) or the column's name. `p_value` is an
    upper bound, for this check alone.
    """

    kind: str
    subject: Any
    description: str
    training: float
    now: float
    p_value: float
    shifted: bool


class _Counts(NamedTuple):
    """So many of `n_before` training rows, and so many of `n_now` new ones."""

    kind: str
    subject: Any
    description: str
    before: float
    n_before: float
    now: float
    n_now: float
    allowance: float = 0  # a change by so many of the training rows is to be expected


class Drift(Report):
    """What has moved since training. Print it to read it.

    `checks` has every share that was compared, and `unchecked` says what could not be.
    """

    rows: int
    checks: tuple[DriftCheck, ...]
    unchecked: tuple[str, ...]

    @property
    def shifted(self) -> bool:
        """Whether some change is both beyond chance and large enough to matter."""
        return any(check.shifted for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "shifted": self.shifted}

    def _blocks(self) -> list[Block]:
        moved = sorted((check for check in self.checks if check.shifted), key=lambda c: c.p_value)
        rows, shares = counted(self.rows, "row"), counted(len(self.checks), "share")
        if not self.checks:
            return [f"Nothing could be checked in these {rows}.", *self.unchecked]
        if not moved:
            verdict = "none has moved both beyond chance and far enough to matter"
            return [f"No drift found in {rows}: of {shares} checked, {verdict}.", *self.unchecked]
        table = [[c.description, percent(c.training), percent(c.now)] for c in moved]
        return [
            f"Drift found in {rows}: {len(moved)} of {shares} checked moved.",
            TextTable(["share of rows", "in training", "now"], table),
            *self.unchecked,
        ]


def drift(model: Model, X: Any) -> Drift:
    """Compare new rows with the model's training rows.

    It checks the share of the rows that each decision and each rule gets. In each column that the
    model uses or defines, it checks the shares of missing values, of each category, of unseen ones,
    of numbers outside the training range, and of those up to some training percentiles.
    """
    profile = as_model(model).profile
    with muted(NewMissingWarning):  # the report says more
        data, rows = model.encode(X)
    if len(rows) == 0:
        raise ValueError("X has no rows to check")
    predictor = model.predictor
    deciders = predictor.deciders(data, rows) if predictor.kind is not None else rows[:0]
    decided = training_counts(model).sum(axis=1) if isinstance(predictor, RuleList) else None
    references = [_counts(model, profile, decided, data, deciders)]
    if profile is not None and profile.unweighted is not None:
        references.append(_counts(model, profile.unweighted, None, data, deciders))
    checks = _checks(references, 1.0)
    if any(check.shifted for check in checks):  # or the search for repeats could change nothing
        checks = _checks(references, _rows_per_observation(model, data))
    return Drift(rows=len(rows), checks=checks, unchecked=tuple(_unchecked(model)))


def _counts(
    model: Model, profile: Profile | None, decided: Floats | None, data: Encoded, deciders: Ints
) -> list[_Counts]:
    """`decided` counts the training rows of each rule, if the model knows them all."""
    if decided is not None:
        n_before = decided.sum() if profile is None else profile.n_rows
    elif profile is not None:
        decided, n_before = np.array(profile.decided), sum(profile.decided)
    found = [] if decided is None else [*_decision_counts(model, decided, n_before, deciders)]
    defined = model.predictor.defined_numbers(data.matrix)
    n_rows, columns = profile[:2] if profile else (0.0, ())
    for column in columns:
        feature = column.feature
        if feature in defined:
            assert isinstance(model.predictor, RuleList)
            name = model.predictor.wording(model.schema, model.classes.tolist()).feature(feature)
            found += _number_counts(name, name, column, n_rows, defined[feature])
        elif feature not in model.used_features:  # as after a rule is deleted from the file
            continue
        elif model.schema.categories[feature] is None:
            name = model.feature_names[feature]
            found += _number_counts(name, name_text(name), column, n_rows, data.matrix[:, feature])
        else:
            found += _category_counts(model, column, n_rows, data)
    return [counts for counts in found if counts.n_before > 0 and counts.n_now > 0]


def _checks(references: list[list[_Counts]], repeats: float) -> tuple[DriftCheck, ...]:
    """Against whichever description of the training rows the new ones fit best."""
    judged = (
        tuple(_judged(counts, _FALSE_ALARM_RATE / len(found), repeats) for counts in found)
        for found in references
    )
    return min(judged, key=lambda checks: sum(check.shifted for check in checks))


def _rows_per_observation(model: Model, data: Encoded) -> float:
    """Kish's design effect: ten rows for each customer are no more evidence than one.

    It is measured on the new rows, and taken to hold for the training rows too.
    """
    columns = []
    for feature, position in enumerate(data.positions):
        if position >= 0 and model.schema.categories[feature] != ():
            with suppress(TypeError, ValueError):  # a column that is not used may hold anything
                columns.append(given_values(data, feature, model.schema).codes)
    n_rows, matrix = len(data.matrix), np.column_stack(columns or [np.arange(len(data.matrix))])
    sample = Sample(np.zeros(n_rows, np.intp), np.ones(n_rows), 1)
    groups = copy_groups(TrainingSet(table=data.table, matrix=matrix * 1.0, sample=sample))
    return float(np.bincount(groups)[groups].mean())


def _unchecked(model: Model) -> Iterator[str]:
    profile = model.profile
    if model.predictor.kind is None:
        yield "Not checked: each decision's share, since the model is a black box."
    if profile is None:
        yield (
            "Not checked: missing values, categories and the values in each column, since an "
            "earlier release saved the model without their counts. Fit it again to check them."
        )
    elif not profile.decided and model.predictor.kind is not None:
        yield (
            "Not checked: known categories' shares and the range of numbers, since an earlier "
            "release saved the model without them. Fit it again to check them."
        )
    if abridged := ", ".join(name_text(model.feature_names[f]) for f in model.abridged):
        yield f"Not checked: unseen categories in {abridged}, with too many to keep."


def _decision_counts(
    model: Model, decided: Floats, n_before: float, deciders: Ints
) -> Iterator[_Counts]:
    predictor, classes, n_now = model.predictor, model.classes.tolist(), len(deciders)
    labels = predictor.labels if isinstance(predictor, RuleList) else np.arange(len(classes))
    if not decided.any() or len(decided) > len(labels):
        return
    before = np.pad(decided, (0, len(labels) - len(decided))) / decided.sum() * n_before
    now = np.bincount(deciders, minlength=len(labels))
    # Each rule is drawn round its own training rows, which gains it up to half a row.
    optimism = predictor.size / 2 if isinstance(predictor, RuleList) else 0
    for label in np.unique(labels).tolist():
        is_own, name = labels == label, classes[label]
        counts = before[is_own].sum(), n_before, now[is_own].sum(), n_now, optimism
        yield _Counts("decision", name, f"predicted {name_text(name)}", *counts)
    if isinstance(predictor, RuleList):
        for at, number in enumerate(predictor.numbers):
            rule = f"rule {number}" if number else "the default"
            text = f"decided by {rule} ({name_text(classes[labels[at]])})"
            allowance = 0 if number else optimism
            yield _Counts("rule", number, text, before[at], n_before, now[at], n_now, allowance)


def _category_counts(
    model: Model, column: ColumnProfile, n_before: float, data: Encoded
) -> Iterator[_Counts]:
    feature, n_rows = column.feature, len(data.matrix)
    name, categories = model.feature_names[feature], model.schema.categories[feature] or ()
    codes = data.matrix[given_values(data, feature, model.schema).codes >= 0, feature]
    now = np.bincount(codes[codes < len(categories)].astype(np.intp), minlength=len(categories))
    text, counts = name_text(name), (column.n_missing, n_before, n_rows - len(codes), n_rows)
    yield _Counts("missing", name, f"{text} is missing", *counts)
    if feature not in model.abridged:
        counts = column.n_single, n_before, len(codes) - now.sum(), n_rows
        yield _Counts("unseen", name, f"{text} has an unseen category", *counts)
    for category, before, n in zip(categories, column.category_counts, now, strict=False):
        description = f"{text} = {literal(category)}, where it is known"
        yield _Counts("category", name, description, before, column.n_sampled, n, len(codes))


def _number_counts(
    name: str, text: str, column: ColumnProfile, n_before: float, values: Floats
) -> Iterator[_Counts]:
    is_missing = np.isnan(values)
    counts = column.n_missing, n_before, is_missing.sum(), len(values)
    yield _Counts("missing", name, f"{text} is missing", *counts)
    values, n_before, among = values[~is_missing], n_before - column.n_missing, "where it is known"
    if column.bounds:
        low, high = column.bounds
        below, above = f"< {literal(low)}, its least", f"> {literal(high)}, its greatest"
        for side, is_out in (below, values < low), (above, values > high):
            description = f"{text} {side} in training"
            yield _Counts("range", name, description, 0, n_before, is_out.sum(), len(values))
    if column.point_mass:
        value, share = column.point_mass
        others = values[values != value]
        n_sampled = min(n_before, column.n_sampled / (1 - share)) if share < 1 else n_before
        counts = share * n_sampled, n_sampled, len(values) - len(others), len(values)
        yield _Counts("values", name, f"{text} = {literal(value)}, {among}", *counts)
        values, among = others, f"{among} and not {literal(value)}"
    for cut, before in zip(column.cuts, column.counts, strict=True):
        counts = before, column.n_sampled, (values <= cut).sum(), len(values)
        yield _Counts("values", name, f"{text} <= {literal(cut)}, {among}", *counts)


def _judged(counts: _Counts, level: float, repeats: float) -> DriftCheck:
    before = float(min(counts.before / counts.n_before, 1.0))
    now = float(counts.now / counts.n_now)
    change = abs(now - before)
    sides = ((before, now), (1 - before, 1 - now))
    has_doubled = any(max(side) >= _FACTOR * min(side) for side in sides)
    large = _LARGE_CHANGE_IN_VALUES if counts.kind == "values" else _LARGE_CHANGE
    matters = change >= (_SMALL_CHANGE if has_doubled else large)
    matters = matters and (counts.kind != "unseen" or now > before)
    slack = counts.allowance / counts.n_before
    expected = min(max(now, before - slack), before + slack)
    p_value = _p_value((expected, counts.n_before / repeats), (now, counts.n_now / repeats))
    return DriftCheck(*counts[:3], before, now, p_value, matters and p_value <= level)


def _p_value(*samples: tuple[float, float]) -> float:
    """Chernoff's bound, 2 exp(-G / 2), on the G-test that samples of (share, size) have one share.

    Unlike the chi-squared approximation, it is safe for rare events and for a handful of rows.
    """
    total, half_g = sum(size for _, size in samples), 0.0
    for side in (samples, [(1 - share, size) for share, size in samples]):
        pooled = sum(share * size for share, size in side) / total
        half_g += sum(n * p * math.log(p / pooled) for p, n in side if p > 0 and pooled > 0)
    return min(1.0, 2 * math.exp(-max(half_g, 0.0)))
