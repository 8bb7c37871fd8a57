"""Costs in every accepted form, brought to one: a predicted x true matrix over sorted classes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from metacost_nb.core.arrays import Array, Floats, Frozen, read_only
from metacost_nb.core.checks import listed, number_array, one_of, real_number, shown, warn
from metacost_nb.core.labels import named_labels, positions_in, sorted_labels
from metacost_nb.core.spelling import misspelt, respelt
from metacost_nb.core.tables import is_default_axis, is_frame, is_vector, library_of
from metacost_nb.core.wording import cost_lines


class Costs(Frozen):
    """What each answer costs. Make one with `cost_matrix`.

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
    if is_frame(values):
        values = _with_further_answers(values, rows) or values
    if isinstance(values, Mapping):
        names, matrix = _from_nested_dict(values, names)
    elif is_frame(values):
        names, matrix = named_square(values, names, lambda cells: _square(cells, "values"))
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
    rowless = C.classes[positions_in(labels, C.classes) < 0].tolist()
    if not allow_absent and (slip := misspelt(rowless, labels.tolist())):
        warn(
            f"C names {shown(slip[0])}, which no row has, so it is taken as a further answer; "
            f"if it means {shown(slip[1])}, spell it so, or that class lacks those costs"
        )
    return sorted_labels([*labels.tolist(), *C.classes.tolist()], "C"), matrix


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
    """Warn, and say so, if some answer is never worse than any other."""
    is_best = matrix == matrix.min(axis=-2, keepdims=True)
    always_best = is_best.all(axis=-1).reshape(-1, len(classes)).all(axis=0)
    if always_best.any():
        warn(
            f"the costs leave only one answer: predicting {shown(classes[always_best.argmax()])} "
            "is never dearer than any other, whatever the truth; C[i, j] is the cost of "
            "predicting i when the truth is j"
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
    position = {name: at for at, name in enumerate(names)}
    if unknown := {name for name in found if name not in position}:
        raise ValueError(f"values has costs for {listed(unknown)}, but classes is {listed(names)}")
    matrix = 1 - np.eye(len(names))
    for outer, inner in values.items():
        for key, cost in inner.items():
            where = f"values[{shown(outer)}][{shown(key)}]"
            matrix[position[outer], position[key]] = real_number(cost, where)
    return names, matrix


def named_square(
    frame: Any, names: list[Any] | None, read: Callable[[Array], Floats]
) -> tuple[list[Any] | None, Floats]:
    """A frame's rows are named by its index or a leading column, or else follow its columns."""
    index, columns, cells = _axes(frame)
    matrix = read(cells)
    if is_default_axis(index) and is_default_axis(columns):
        return names, matrix
    if is_default_axis(index) and set(index) != set(columns):
        index = columns
    elif is_default_axis(columns) and set(index) != set(columns):
        columns = index
    index = named_labels(index, "the frame's index")
    # A header read from a file is text even where the labels are numbers.
    column_at = {str(name): at for at, name in enumerate(named_labels(columns, "the frame"))}
    if set(map(str, index)) != set(column_at):
        raise ValueError(
            f"the frame's rows ({listed(index)}) and columns ({listed(columns)}) "
            "must name the same classes"
        )
    if names is not None and set(names) != set(index):
        raise ValueError(f"classes is {listed(names)}, but the frame names {listed(index)}")
    return index, matrix[:, [column_at[str(name)] for name in index]]


def _with_further_answers(frame: Any, rows: str) -> dict[Any, dict[Any, Any]] | None:
    """The frame as a nested dict, if it has answers, such as "refer", that are never the truth."""
    index, columns, cells = _axes(frame)
    truths, answers = map(set, (index, columns) if rows == "true" else (columns, index))
    if not truths < answers or len(truths) + len(answers) < sum(cells.shape):
        return None
    nested = [dict(zip(columns, row, strict=True)) for row in cells.tolist()]
    return None if is_default_axis(index) else dict(zip(index, nested, strict=True))


def _axes(frame: Any) -> tuple[list[Any], list[Any], Array]:
    """The names of the rows and of the columns, and the cells."""
    columns, cells = list(frame.columns), frame.to_numpy()
    index = list(frame.index) if library_of(frame) == "pandas" else list(range(len(cells)))
    if is_default_axis(index) and len(columns) > len(cells) > 0:
        first = list(cells[:, 0])
        if len(columns) == len(cells) + 1 or all(isinstance(name, str) for name in first):
            return first, columns[1:], cells[:, 1:]
    return index, columns, cells
