"""Costs in every accepted form, brought to one: a predicted x true matrix over sorted classes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Frozen, read_only, replaced
from metacost_nb.common.checks import (
    ConstantModelWarning,
    listed,
    number_array,
    one_of,
    plain,
    shown,
    warn,
)
from metacost_nb.common.wording import respelt
from metacost_nb.costs.class_frames import frame_axes, in_sorted_order, named_square
from metacost_nb.costs.formulas import check_not_inverted, cost_entry, parse_formula, read_amounts
from metacost_nb.costs.wording import cost_lines, warn_of_slips
from metacost_nb.table.labels import (
    MAX_CLASSES,
    named_labels,
    positions_in,
    sorted_labels,
    spelt_as,
)
from metacost_nb.table.schema import Schema
from metacost_nb.table.tables import (
    Table,
    as_table,
    is_default_axis,
    is_frame,
    is_vector,
    library_of,
)

if TYPE_CHECKING:
    from metacost_nb.table.training import TrainingSet

# Below this, sums and squares of costs cannot overflow.
MAX_COST = 1e100


class Costs(Frozen):
    """What each prediction costs. Make one with `cost_matrix`.

    `matrix[i, j]` is the cost of predicting `classes[i]` when the truth is `classes[j]`, or NaN
    where that is a formula of the row; costs given row by row have a leading axis of rows.
    `classes` is sorted, or None if they were not named, and then the axes follow the sorted labels
    of the data.
    """

    classes: Array | None
    matrix: Floats
    _formulas: tuple[tuple[int, int, str], ...] = ()  # predicted class, true class, text

    def __init__(self, classes: Array | None, matrix: Array) -> None:
        formulas: tuple[Any, ...] = ()
        if matrix.dtype == object:
            formulas = tuple((*at, c) for at, c in np.ndenumerate(matrix) if type(c) is str)
            numbers = [np.nan if type(cost) is str else cost for cost in matrix.flat]
            matrix = np.array(numbers, np.float64).reshape(matrix.shape)
        super().__init__(classes=classes, matrix=matrix, _formulas=formulas)

    def _names(self) -> list[Any] | None:
        return None if self.classes is None else list(self.classes.tolist())

    def _entries(self) -> Array:
        """The matrix, with each formula's text in its place."""
        entries = self.matrix.astype(object) if self._formulas else self.matrix
        for predicted, true, text in self._formulas:
            entries[predicted, true] = text
        return entries

    def _matrix_for(self, n_rows: int, X: Any, schema: Schema | None) -> Floats:
        """One matrix, or one for each row of `X`."""
        if self.matrix.ndim == 3 and len(self.matrix) != n_rows:
            raise ValueError(
                f"C has a matrix for each of {len(self.matrix)} rows, but there are {n_rows}"
            )
        if not self._formulas:
            return _within_limit(self.matrix)
        if X is None:
            raise ValueError(
                f"C has the formula {shown(self._formulas[0][2])}, so it needs the rows that it is "
                "worked out from; pass them as X, or give numbers where a function takes no X"
            )
        if (table := X if isinstance(X, Table) else as_table(X)).n_rows != n_rows:
            raise ValueError(f"X has {table.n_rows} rows, but costs are needed for {n_rows}")
        matrices = np.repeat(self.matrix[None], n_rows, axis=0)
        if n_rows:
            amounts = read_amounts(cost_columns(self), table, schema)
            values = cache(lambda text: parse_formula(text).values(amounts))
            for predicted, true, text in self._formulas:
                matrices[:, predicted, true] = values(text)
            check_not_inverted(matrices, self._formulas, amounts)
        return _within_limit(read_only(matrices))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Costs):
            return NotImplemented
        return self._names() == other._names() and np.array_equal(self._entries(), other._entries())

    def __hash__(self) -> int:
        return hash((self.matrix.shape, tuple(self._names() or ())))

    def __str__(self) -> str:
        return self._in_words(range(self.matrix.shape[-1]))

    def _in_words(self, truths: Iterable[int]) -> str:
        """`truths` are the classes that have rows. One such as "refer" is never the truth."""
        if self.matrix.ndim == 3:
            return f"Costs: a matrix for each of {len(self.matrix):,} rows."
        names = self._names() or list(range(len(self.matrix)))
        return "\n".join(cost_lines(self.matrix, self._entries(), names, truths))

    def __repr__(self) -> str:
        values = self._entries().tolist() if self.matrix.size <= 100 else self._entries()
        return f"cost_matrix({values!r}, rows='predicted', classes={self._names()})"


class CostSource(Frozen, ABC):
    """A value from a higher layer that may be passed as `C`."""

    @abstractmethod
    def _as_costs(self) -> Costs: ...


def cost_matrix(values: Any, *, rows: str, classes: Any = None) -> Costs:
    """Costs from a matrix, a frame or a nested dict.

    `rows` says what the rows (or outer keys) are: "true" or "predicted". `classes` names the
    axes in the order given. Pairs left out of a dict cost 1, or 0 on the diagonal. A cost may be a
    formula of the row, such as "0.6 * Amount".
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
    return Costs(None, matrix.copy()) if names is None else Costs(*in_sorted_order(names, matrix))


def bind_costs(
    C: Any,
    labels: Array,
    n_rows: int,
    *,
    allow_absent: bool = False,
    X: Any = None,
    schema: Schema | None = None,
) -> tuple[Array, Floats]:
    """The classes that `C` and the sorted `labels` name together, and the matrix over them.

    A plain dict may name a class outside `labels` only if `allow_absent`. Formulas are worked out
    from the user's table `X`, whose columns `schema` names if it does not itself.
    """
    costs = stated_costs(C, labels, allow_absent)
    assert costs.classes is not None
    return costs.classes, costs._matrix_for(n_rows, X, schema)


def stated_costs(C: Any, labels: Array, allow_absent: bool = False) -> Costs:
    """`C` over the classes that `bind_costs` gives, with its formulas not yet worked out."""
    C = as_named_costs(C)
    if isinstance(C, Mapping):
        return _from_plain_dict(C, labels, allow_absent)
    costs = C if isinstance(C, Costs) else Costs(None, _square(C, "C"))
    if costs.classes is None:
        if costs.matrix.shape[-1] != len(labels):
            raise ValueError(
                f"C is for {costs.matrix.shape[-1]} classes, but there are {len(labels)} "
                f"({listed(labels)}); to have a class without rows, name the classes with "
                "cost_matrix(C, rows='predicted', classes=[...]), or pass model.costs"
            )
        return replaced(costs, classes=labels)
    named = costs.classes.tolist()
    if (spelt := spelt_as(named, labels)) != named:
        costs = Costs(*in_sorted_order(named_labels(spelt, "C"), costs._entries()))
    classes = costs.classes
    assert classes is not None
    if len(unknown := labels[positions_in(classes, labels) < 0]):
        raise ValueError(
            f"C has no costs for {listed(unknown)}; it knows the classes {listed(classes)}"
        )
    if len(labels) == len(classes):
        return replaced(costs, classes=labels)
    if not allow_absent:
        warn_of_slips(classes, costs.matrix, has_rows=positions_in(labels, classes) >= 0)
    return replaced(costs, classes=sorted_labels([*labels.tolist(), *classes.tolist()], "C"))


def cost_columns(C: Any) -> tuple[str, ...]:
    """The columns that the formulas in `C` name."""
    C = as_named_costs(C)
    if isinstance(C, Mapping):
        entries = list(C.values())
    elif isinstance(C, Costs):
        entries = [text for _, _, text in C._formulas]
    else:
        entries = list(_square(C, "C").flat) if _has_text(C) else []
    texts = dict.fromkeys(entry for entry in entries if isinstance(entry, str))
    return tuple(dict.fromkeys(name for text in texts for name in parse_formula(text).columns))


def as_named_costs(C: Any) -> Any:
    """`C`, or the costs that it stands for, unless it hides which axis is the truth."""
    if isinstance(C, CostSource):
        return C._as_costs()
    if library_of(C) == "pandas" and type(C).__name__ == "Series":
        return dict(zip(named_labels(list(C.index), "the index of C"), C.tolist(), strict=True))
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
        extra = matrix - matrix.min(axis=-2, keepdims=True)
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


def _within_limit(matrix: Floats) -> Floats:
    if (too_large := matrix[np.abs(matrix) > MAX_COST]).size:
        raise ValueError(f"C has a cost of {too_large[0]:g}, but the limit is {MAX_COST:g} in size")
    return matrix


def _square(values: Any, name: str) -> Array:
    """Floats, or objects if some are formulas."""
    if not is_vector(values):
        raise TypeError(
            f"{name} must be a cost matrix, or a dict of the cost of missing each class, "
            f"not {shown(values)}"
        )
    if _has_text(values):
        matrix = np.array(values, object)
        for at, cost in np.ndenumerate(matrix):
            matrix[at] = cost_entry(cost, f"{name}{list(at)}")
    else:
        matrix = number_array(values, name)
    if matrix.ndim not in (2, 3) or not matrix.shape[-1] == matrix.shape[-2] > 0:
        raise ValueError(
            f"{name} must be K x K for K classes, or rows x K x K, not shape {matrix.shape}"
        )
    return matrix


def _has_text(values: Any) -> bool:
    """Whether it is one matrix, with text among its entries."""
    if isinstance(values, np.ndarray) and values.dtype.kind not in "OU":
        return False
    is_matrix = is_vector(values) and all(map(is_vector, values))
    return is_matrix and any(isinstance(cost, str) for row in values for cost in row)


def _from_plain_dict(costs: Mapping[Any, Any], labels: Array, allow_absent: bool) -> Costs:
    named = named_labels(spelt_as([plain(name) for name in costs], labels), "C")
    absent = [name for name, at in zip(named, positions_in(labels, named), strict=True) if at < 0]
    if absent and (not allow_absent or respelt(absent, labels.tolist())):
        raise ValueError(f"C has a cost for {listed(absent)}, but the labels are {listed(labels)}")
    classes = sorted_labels([*labels.tolist(), *absent], "C") if absent else labels
    given = [cost_entry(cost, f"C[{shown(name)}]") for name, cost in costs.items()]
    missed = np.ones(len(classes), object if str in map(type, given) else np.float64)
    missed[positions_in(classes, named)] = given
    return Costs(classes, miss_matrix(missed))


def miss_matrix(missed: Array) -> Array:
    """The matrix in which a mistake costs what its true class costs to miss."""
    return read_only(np.where(np.eye(len(missed), dtype=bool), 0.0, missed))


def _from_nested_dict(
    values: Mapping[Any, Any], names: list[Any] | None
) -> tuple[list[Any], Array]:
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
    matrix: Array = 1 - np.eye(len(names))
    for outer, inner in values.items():
        for key, cost in inner.items():
            entry = cost_entry(cost, f"values[{shown(outer)}][{shown(key)}]")
            matrix = matrix.astype(object, copy=False) if isinstance(entry, str) else matrix
            matrix[position[outer], position[key]] = entry
    return names, matrix


def _from_frame(
    values: Any, names: list[Any] | None, are_rows_true: bool
) -> tuple[list[Any] | None, Array]:
    rows, columns, entries = frame_axes(values)
    truths, predictions = (rows, columns) if are_rows_true else (columns, rows)
    if set(truths) < set(predictions) and not is_default_axis(rows):  # as "refer" is never true
        nested = [dict(zip(columns, row, strict=True)) for row in entries.tolist()]
        return _from_nested_dict(dict(zip(rows, nested, strict=True)), names)
    return named_square(rows, columns, _square(entries, "values"), names)


class BoundCosts(NamedTuple):
    classes: Array
    matrix: Floats  # predicted x true, with a leading axis of rows if the costs differ by row
    stated: Costs | None  # what the model keeps; None for an array of costs for each row


def with_costs(training: TrainingSet, C: Any) -> tuple[TrainingSet, BoundCosts]:
    """The training set over every class that `C` names, and the costs of its rows."""
    costs = stated_costs(C, training.classes)
    assert costs.classes is not None
    matrix = costs._matrix_for(training.n_rows, training.table, training.schema)
    kept = replaced(costs, matrix=costs.matrix.copy()) if costs.matrix.ndim == 2 else None
    return training.over(costs.classes), BoundCosts(costs.classes, matrix, kept)
