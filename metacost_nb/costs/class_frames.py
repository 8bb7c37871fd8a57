"""A pandas or Polars frame with classes on both axes, as costs and judgements may be given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from metacost_nb.common.arrays import Array
from metacost_nb.common.checks import listed
from metacost_nb.table.labels import named_labels, order_by_name
from metacost_nb.table.tables import as_table, is_default_axis, library_of

Reader = Callable[[Array], Array]


class ClassFrame(NamedTuple):
    """The classes of the rows and of the columns, spelt alike; both empty if it names none."""

    rows: list[Any]
    columns: list[Any]
    entries: Array

    def as_square(self, names: list[Any] | None, read: Reader) -> tuple[list[Any] | None, Array]:
        """The classes, and the matrix in their order."""
        rows, columns, matrix = self.rows, self.columns, read(self.entries)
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

    def has_reject_option(self, are_rows_true: bool) -> bool:
        """Whether it has predictions, such as "refer", that are never the truth."""
        rows, columns = set(self.rows), set(self.columns)
        is_wider = rows < columns if are_rows_true else columns < rows
        return is_wider and not is_default_axis(self.rows)

    def as_nested_dict(self) -> dict[Any, dict[Any, Any]]:
        nested = [dict(zip(self.columns, row, strict=True)) for row in self.entries.tolist()]
        return dict(zip(self.rows, nested, strict=True))


def class_frame(frame: Any) -> ClassFrame:
    """The rows are named by the frame's index, or by a leading column.

    In a square frame, an axis without names follows the other.
    """
    columns, entries = list(frame.columns), frame.to_numpy()
    rows = list(frame.index) if library_of(frame) == "pandas" else list(range(len(entries)))
    if is_default_axis(rows) and len(columns) > len(entries) > 0:
        first = list(as_table(frame).column(0).to_numpy())  # `entries` may have made them floats
        if len(columns) == len(entries) + 1 or all(isinstance(name, str) for name in first):
            rows, columns, entries = first, columns[1:], entries[:, 1:]
    if is_default_axis(rows) and is_default_axis(columns):
        return ClassFrame([], [], entries)
    if len(rows) == len(columns) and set(rows) != set(columns):
        rows = columns if is_default_axis(rows) else rows
        columns = rows if is_default_axis(columns) else columns
    rows, columns = named_labels(rows, "the frame's index"), named_labels(columns, "the frame")
    return ClassFrame(rows, _spelt_as(rows, columns), entries)


def named_square(
    frame: Any, names: list[Any] | None, read: Reader
) -> tuple[list[Any] | None, Array]:
    return class_frame(frame).as_square(names, read)


def _spelt_as(rows: list[Any], columns: list[Any]) -> list[Any]:
    """A header read from a file is text, even where the labels are numbers."""
    order = order_by_name(columns, rows) if len(rows) == len(columns) else None
    return columns if order is None else [rows[at] for at in order]
