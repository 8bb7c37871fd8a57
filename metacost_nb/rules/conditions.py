"""A condition on one column: what a branch asks of a row, and how that reads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import literal, name_text
from metacost_nb.table.schema import Schema

# The form that kernels read. Members are listed only where the interval alone would not do.
CONDITION = np.dtype(
    [
        ("low", np.float64),
        ("high", np.float64),
        ("feature", np.int64),
        ("first_member", np.int32),
        ("n_members", np.int32),
    ]
)


@pickled
class Condition(NamedTuple):
    """low < x <= high, and for a categorical column, x among the sorted `members` too.

    A missing value fails every condition.
    """

    feature: int
    low: float
    high: float
    members: tuple[int, ...] = ()


@pickled
class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    label: int
    error_rate: float = math.nan  # C4.5's pessimistic estimate, which is only printed


def among(feature: int, members: Sequence[int]) -> Condition:
    return Condition(feature, members[0] - 1.0, float(members[-1]), tuple(members))


def packed(conditions: Sequence[Condition]) -> tuple[Array, Array]:
    """The conditions as CONDITION records, and the members that those point to."""
    records, members = [], []  # type: ignore[var-annotated]
    for feature, low, high, categories in conditions:
        listed = categories if len(categories) < high - low else ()
        records.append((low, high, feature, len(members), len(listed)))
        members += listed
    return np.array(records, CONDITION), np.array(members, np.int64)


def condition_text(condition: Condition, schema: Schema) -> str:
    name, categories = (
        name_text(schema.names[condition.feature]),
        schema.categories[condition.feature],
    )
    if categories is None:
        if condition.low == -math.inf:
            return f"{name} <= {literal(condition.high)}"
        if condition.high == math.inf:
            return f"{name} > {literal(condition.low)}"
        return f"{name} > {literal(condition.low)} and {name} <= {literal(condition.high)}"
    values = [literal(categories[member]) for member in condition.members]
    return f"{name} = {values[0]}" if len(values) == 1 else f"{name} in {{{', '.join(values)}}}"
