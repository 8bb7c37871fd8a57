"""Matrices with classes on both axes, as costs and judgements are: from frames, and sorted."""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import listed
from metacost_nb.table.labels import named_labels, order_by_name, positions_in, sorted_labels
from metacost_nb.table.tables import as_table, is_default_axis, library_of


def in_sorted_order(names: list[Any], matrix: Array) -> tuple[Array, Array]:
    """The sorted classes, and the matrix with its last two axes in their order."""
    if len(names) != matrix.shape[-1]:
        raise ValueError(
            f"classes has {len(names)} names, but the matrix is for {matrix.shape[-1]} classes"
        )
    classes = sorted_labels(names, "classes")
    order = np.argsort(positions_in(classes, names))
    return classes, matrix[..., order, :][..., order]


def frame_axes(frame: Any) -> tuple[list[Any], list[Any], Array]:
    """The classes of the rows and of the columns, both empty if it names none, and the entries.

    The rows are named by the frame's index, or by a leading column. In a square frame, an axis
    without names follows the other.
    """
    columns, entries = list(frame.columns), frame.to_numpy()
    rows = list(frame.index) if library_of(frame) == "pandas" else list(range(len(entries)))
    if is_default_axis(rows) and len(columns) > len(entries) > 0:
        first = list(as_table(frame).column(0).to_numpy())  # `entries` may have made them floats
        if len(columns) == len(entries) + 1 or all(isinstance(name, str) for name in first):
            rows, columns, entries = first, columns[1:], entries[:, 1:]
    if is_default_axis(rows) and is_default_axis(columns):
        return [], [], entries
    if len(rows) == len(columns) and set(rows) != set(columns):
        rows = columns if is_default_axis(rows) else rows
        columns = rows if is_default_axis(columns) else columns
    rows, columns = named_labels(rows, "the frame's index"), named_labels(columns, "the frame")
    # A header read from a file is text, even where the labels are numbers.
    order = order_by_name(columns, rows)
    return rows, columns if order is None else [rows[at] for at in order], entries


def named_square(
    rows: list[Any], columns: list[Any], matrix: Array, names: list[Any] | None
) -> tuple[list[Any] | None, Array]:
    """The classes, and the matrix in their order. `names` are those that the user gave."""
    if not rows:
        return names, matrix
    if set(rows) != set(columns):
        raise ValueError(
            f"the frame's rows ({listed(rows)}) and columns ({listed(columns)}) "
            "must name the same classes"
        )
    if names is not None and set(names) != set(rows):
        raise ValueError(f"classes is {listed(names)}, but the frame names {listed(rows)}")
    position = {name: at for at, name in enumerate(columns)}
    return rows, matrix[:, [position[name] for name in rows]]
