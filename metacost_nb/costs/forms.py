"""Costs in every accepted form, brought to one: a predicted x true matrix over sorted classes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats, Frozen, read_only
from metacost_nb.common.checks import (
    ConstantModelWarning,
    TransposedCostsWarning,
    listed,
    number_array,
    one_of,
    real_number,
    shown,
    warn,
)
from metacost_nb.common.spelling import misspelt, respelt
from metacost_nb.common.wording import cost_lines
from metacost_nb.costs.class_frames import class_frame
from metacost_nb.table.labels import MAX_CLASSES, named_labels, positions_in, sorted_labels
from metacost_nb.table.tables import is_frame, is_vector


class Costs(Frozen):
    """What each prediction costs. Make one with `cost_matrix`.

    `matrix[i, j]` is the cost of predicting `classes[i]` when the truth is `classes[j]`; costs
    given row by row have a leading axis of rows. `classes` is sorted, or None if they were not
    named, and then the axes follow the sorted labels of the data.
    """

    classes: Array | None
    matrix: Floats

    def __init__(self, classes: Array | None, matrix: Floats) -> None:
        super().__init__(classes=classes, matrix=matrix)

    def _names(self) -> list[Any] | None:
        return None if self.classes is None else list(self.classes.tolist())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Costs):
            return NotImplemented
        return self._names() == other._names() and np.array_equal(self.matrix, other.matrix)

    def __hash__(self) -> int:
        return hash((self.matrix.shape, tuple(self._names() or ())))

    def __str__(self) -> str:
        if self.matrix.ndim == 3:
            return f"Costs: a matrix for each of {len(self.matrix):,} rows."
        names = self._names() or list(range(len(self.matrix)))
        return "\n".join(cost_lines(self.matrix, names))

    def __repr__(self) -> str:
        values = self.matrix.tolist() if self.matrix.size <= 100 else self.matrix
        return f"cost_matrix({values!r}, rows='predicted', classes={self._names()})"


class CostSource(Frozen, ABC):
    """A value from a higher layer that may be passed as `C`."""

    @abstractmethod
    def _as_costs(self) -> Costs: ...


def cost_matrix(values: Any, *, rows: str, classes: Any = None) -> Costs:
    """Costs from a matrix, a frame or a nested dict.

    `rows` says what the rows (or outer keys) are: "true" or "predicted". `classes` names the
    axes in the order given. Pairs left out of a dict cost 1, or 0 on the diagonal.
    """
    one_of(rows, "rows", ("true", "predicted"))
    names = None if classes is None else named_labels(classes, "classes")
    if isinstance(values, Mapping):
        names, matrix = _from_nested_dict(values, names)
    elif is_frame(values):
        names, matrix = _from_frame(values, names, rows == "true")
    else:
        matrix = _square(values, "values")
    if rows == "true":
        matrix = matrix.swapaxes(-1, -2)
    if names is None:
        return Costs(None, matrix.copy())
    if len(names) != matrix.shape[-1]:
        raise ValueError(
            f"classes has {len(names)} names, but the matrix is for {matrix.shape[-1]} classes"
        )
    ordered = sorted_labels(names, "classes")
    order = np.argsort(positions_in(ordered, names))
    return Costs(ordered, matrix[..., order, :][..., order])


def bind_costs(
    C: Any, labels: Array, n_rows: int, *, allow_absent: bool = False
) -> tuple[Array, Floats]:
    """The classes that `C` and the sorted `labels` name together, and the matrix over them.

    A plain dict may name a class outside `labels` only if `allow_absent`.
    """
    C = as_named_costs(C)
    if isinstance(C, Mapping):
        return _from_plain_dict(C, labels, allow_absent)
    matrix = C.matrix if isinstance(C, Costs) else _square(C, "C")
    if matrix.ndim == 3 and len(matrix) != n_rows:
        raise ValueError(f"C has a matrix for each of {len(matrix)} rows, but there are {n_rows}")
    if not isinstance(C, Costs) or C.classes is None:
        if matrix.shape[-1] != len(labels):
            raise ValueError(
                f"C is for {matrix.shape[-1]} classes, but there are {len(labels)} "
                f"({listed(labels)}); to have a class without rows, name the classes with "
                "cost_matrix(C, rows='predicted', classes=[...]), or pass model.costs"
            )
        return labels, read_only(matrix)
    if len(unknown := labels[positions_in(C.classes, labels) < 0]):
        raise ValueError(
            f"C has no costs for {listed(unknown)}; it knows the classes {listed(C.classes)}"
        )
    if len(labels) == len(C.classes):
        return labels, matrix
    if not allow_absent:
        _warn_of_slips(C.classes, matrix, has_rows=positions_in(labels, C.classes) >= 0)
    return sorted_labels([*labels.tolist(), *C.classes.tolist()], "C"), matrix


def _warn_of_slips(classes: Array, matrix: Floats, has_rows: Bools) -> None:
    """A class without rows is a reject option, unless it is misspelt or on the wrong axis."""
    if slip := misspelt(classes[~has_rows].tolist(), classes[has_rows].tolist()):
        warn(
            f"C names {shown(slip[0])}, which no row has, so it is taken as a reject option; "
            f"if it means {shown(slip[1])}, spell it so, or that class lacks those costs"
        )
    elif (at := _transposed_reject_option(matrix, has_rows)) is not None:
        warn(
            f"C may be transposed: it has costs for a true {shown(classes[at])}, which no row "
            "has, and none for predicting it; if it is a reject option, swap the axes, as "
            "rows='true' and rows='predicted' do in cost_matrix",
            TransposedCostsWarning,
        )


def _transposed_reject_option(matrix: Floats, has_rows: Bools) -> int | None:
    """A class without rows that has only the default costs as a prediction, but would be a
    useful one with the axes swapped. A rare class that is costly to miss would not."""
    if matrix.ndim == 3:
        return None
    swapped = matrix[has_rows].T
    real = swapped[has_rows]
    for at in np.flatnonzero(~has_rows).tolist():
        is_only_a_truth = (matrix[at, has_rows] == 1).all() and not np.isin(
            swapped[at], (0, 1)
        ).all()
        if is_only_a_truth and (swapped[at] < real).any(axis=1).all():
            return int(at)
    return None


def as_named_costs(C: Any) -> Any:
    """`C`, or the costs that it stands for, unless it hides which axis is the truth."""
    if isinstance(C, CostSource):
        return C._as_costs()
    is_nested = isinstance(C, Mapping) and any(
        isinstance(value, Mapping) or is_vector(value) for value in C.values()
    )
    if is_nested or is_frame(C):
        raise TypeError(
            "C does not say which axis is the true class; pass cost_matrix(C, rows='true') "
            "or cost_matrix(C, rows='predicted')"
        )
    return C


def regrets(matrix: Floats) -> Floats:
    """Each cost above the best for its true class, scaled to at most 1.

    This keeps every decision, and removes the units and offsets that rounding would depend on.
    """
    with np.errstate(under="ignore"):
        extra = matrix / 2 - matrix.min(axis=-2, keepdims=True) / 2  # halved against overflow
        largest = extra.max(axis=(-2, -1), keepdims=True)
        return read_only(np.asarray(extra / np.where(largest > 0, largest, 1.0)))


def warn_if_one_answer(classes: Array, matrix: Floats) -> bool:
    """Warn, and say so, if some prediction is never worse than any other."""
    is_best = matrix == matrix.min(axis=-2, keepdims=True)
    always_best = is_best.all(axis=-1).reshape(-1, len(classes)).all(axis=0)
    if always_best.any():
        warn(
            f"the costs leave only one answer: predicting {shown(classes[always_best.argmax()])} "
            "is never costlier than any other, whatever the truth; C[i, j] is the cost of "
            "predicting i when the truth is j",
            ConstantModelWarning,
        )
    return bool(always_best.any())


def _square(values: Any, name: str) -> Floats:
    if not is_vector(values):
        raise TypeError(
            f"{name} must be a cost matrix, or a dict of the cost of missing each class, "
            f"not {shown(values)}"
        )
    matrix = number_array(values, name)
    if matrix.ndim not in (2, 3) or not matrix.shape[-1] == matrix.shape[-2] > 0:
        raise ValueError(
            f"{name} must be K x K for K classes, or rows x K x K, not shape {matrix.shape}"
        )
    return matrix


def _from_plain_dict(
    costs: Mapping[Any, Any], labels: Array, allow_absent: bool
) -> tuple[Array, Floats]:
    named = named_labels(list(costs), "C")
    absent = [name for name, at in zip(named, positions_in(labels, named), strict=True) if at < 0]
    if absent and (not allow_absent or respelt(absent, labels.tolist())):
        raise ValueError(f"C has a cost for {listed(absent)}, but the labels are {listed(labels)}")
    classes = sorted_labels([*labels.tolist(), *absent], "C") if absent else labels
    missed = np.ones(len(classes))
    missed[positions_in(classes, named)] = [
        real_number(cost, f"C[{shown(name)}]") for name, cost in costs.items()
    ]
    return classes, miss_matrix(missed)


def miss_matrix(missed: Floats) -> Floats:
    """The matrix in which a mistake costs what its true class costs to miss."""
    return read_only(np.where(np.eye(len(missed), dtype=bool), 0.0, missed))


def _from_nested_dict(
    values: Mapping[Any, Any], names: list[Any] | None
) -> tuple[list[Any], Floats]:
    found = named_labels(list(values), "values")
    for outer, inner in values.items():
        if not isinstance(inner, Mapping):
            raise TypeError(
                f"values[{shown(outer)}] must be a dict of costs by class, not {shown(inner)}; "
                "a plain dict of the cost of missing each class can be passed as C directly"
            )
        found += named_labels(list(inner), f"values[{shown(outer)}]")
    names = list(dict.fromkeys(found)) if names is None else names
    if not names:
        raise ValueError("values names no classes")
    if len(names) > MAX_CLASSES:
        raise ValueError(f"values names {len(names):,} classes; the limit is {MAX_CLASSES:,}")
    position = {name: at for at, name in enumerate(names)}
    if unknown := {name for name in found if name not in position}:
        raise ValueError(f"values has costs for {listed(unknown)}, but classes is {listed(names)}")
    matrix = 1 - np.eye(len(names))
    for outer, inner in values.items():
        for key, cost in inner.items():
            where = f"values[{shown(outer)}][{shown(key)}]"
            matrix[position[outer], position[key]] = real_number(cost, where)
    return names, matrix


def _from_frame(
    values: Any, names: list[Any] | None, are_rows_true: bool
) -> tuple[list[Any] | None, Floats]:
    frame = class_frame(values)
    if frame.has_reject_option(are_rows_true):
        return _from_nested_dict(frame.as_nested_dict(), names)
    return frame.as_square(names, lambda entries: _square(entries, "values"))
