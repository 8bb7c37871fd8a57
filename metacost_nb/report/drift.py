"""Whether new rows still look like a model's training rows. It needs no labels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.layout import Block, TextTable
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted, literal, name_text
from metacost_nb.model.model import Model, as_model
from metacost_nb.model.profile import ColumnProfile, Profile, given_values
from metacost_nb.report.layout import Report, jsonable, percent
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.schema import Encoded

# The chance of any false alarm in one report, shared equally among its checks (Bonferroni).
_FALSE_ALARM_RATE = 0.01
# A share has moved enough to matter if by 5 points, or by 1 point and a factor of 2, so that a
# rare rule counts too. The values of a column may wander further, since rules are checked as well.
_LARGE_CHANGE, _SMALL_CHANGE, _FACTOR, _LARGE_CHANGE_IN_VALUES = 0.05, 0.01, 2, 0.1


@pickled
class DriftCheck(NamedTuple):
    """One share of the rows, in training and now.

    `kind` is "rule", "missing", "unseen" or "values". `subject` is a rule's printed number (0 for
    the default) or a column's name. `p_value` is an upper bound, for this check alone.
    """

    kind: str
    subject: int | str
    description: str
    training: float
    now: float
    p_value: float
    shifted: bool


class _Counts(NamedTuple):
    """So many of `n_before` training rows, and so many of `n_now` new ones."""

    kind: str
    subject: int | str
    description: str
    before: float
    n_before: float
    now: float
    n_now: float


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
        names = ("rows", "shifted", "checks", "unchecked")
        return {name: jsonable(getattr(self, name)) for name in names}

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

    It checks each rule's share of the rows, and in each column that the model uses, the shares of
    missing values, of unseen categories, and of numbers up to some training percentiles.
    """
    profile = as_model(model)._profile
    data = model._schema.encode(X, model._used_features)
    if len(data.matrix) == 0:
        raise ValueError("X has no rows to check")
    found = list(_rule_counts(model, data.matrix))
    unchecked = [] if found else ["Not checked: each rule's share, since it has no list of rules."]
    if profile is None:
        unchecked.append(
            "Not checked: missing values, unseen categories and the values in each column, since "
            "the model was saved without their counts. Fit it again, and save it with version=2."
        )
    else:
        for column in profile.columns:
            found += _column_counts(model, profile, column, data)
    if abridged := ", ".join(name_text(model.feature_names[f]) for f in model._abridged):
        unchecked.append(f"Not checked: unseen categories in {abridged}, with too many to keep.")
    found = [counts for counts in found if counts.n_before > 0 and counts.n_now > 0]
    checks = tuple(_judged(counts, _FALSE_ALARM_RATE / len(found)) for counts in found)
    return Drift(rows=len(data.matrix), checks=checks, unchecked=tuple(unchecked))


def _rule_counts(model: Model, matrix: Floats) -> Iterator[_Counts]:
    rule_list, profile = model._predictor, model._profile
    if not isinstance(rule_list, RuleList):
        return
    before = rule_list.counts.sum(axis=1)
    if profile is not None and profile.class_factors is not None:
        with np.errstate(under="ignore"):
            before = rule_list.counts @ np.array(profile.class_factors)
            before = before / (before.sum() or 1.0) * profile.n_rows
    matches = rule_list.first_matches(matrix, np.arange(len(matrix), dtype=np.int64))
    now, total = np.bincount(matches, minlength=len(before)).tolist(), float(before.sum())
    for at, label in enumerate(model.classes[rule_list.labels].tolist()):
        number = (at + 1) % len(before)
        text = f"decided by {f'rule {number}' if number else 'the default'} ({name_text(label)})"
        yield _Counts("rule", number, text, float(before[at]), total, now[at], len(matrix))


def _column_counts(
    model: Model, profile: Profile, column: ColumnProfile, data: Encoded
) -> Iterator[_Counts]:
    feature, schema = column.feature, model._schema
    if feature not in model._used_features:  # as after a rule is deleted from the file
        return
    name, values, n_rows = schema.names[feature], data.matrix[:, feature], len(data.matrix)
    is_numeric, n_nan = schema.categories[feature] is None, int(np.isnan(values).sum())
    n_missing = n_nan if is_numeric else int((given_values(data, feature, schema).codes < 0).sum())
    text = f"{name_text(name)} is missing"
    yield _Counts("missing", name, text, column.n_missing, profile.n_rows, n_missing, n_rows)
    if not is_numeric and feature not in model._abridged:
        text, n_unseen = f"{name_text(name)} has an unseen category", n_nan - n_missing
        yield _Counts("unseen", name, text, column.n_single, profile.n_rows, n_unseen, n_rows)
    for cut, before in zip(column.cuts, column.counts, strict=True):
        text = f"{name_text(name)} <= {literal(cut)}, where it is known"
        now = int((values <= cut).sum())
        yield _Counts("values", name, text, before, column.n_sampled, now, n_rows - n_nan)


def _judged(counts: _Counts, level: float) -> DriftCheck:
    before, now = min(counts.before / counts.n_before, 1.0), counts.now / counts.n_now
    change = abs(now - before)
    sides = ((before, now), (1 - before, 1 - now))
    has_doubled = any(max(side) >= _FACTOR * min(side) for side in sides)
    large = _LARGE_CHANGE_IN_VALUES if counts.kind == "values" else _LARGE_CHANGE
    matters = change >= (_SMALL_CHANGE if has_doubled else large)
    matters = matters and (counts.kind != "unseen" or now > before)
    p_value = _p_value((before, counts.n_before), (now, counts.n_now))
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
