"""A pandas or Polars frame with classes on both axes, as costs and judgements may be given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from metacost_nb.common.arrays import Array, Floats
from metacost_nb.common.checks import listed
from metacost_nb.table.labels import named_labels
from metacost_nb.table.tables import as_table, is_default_axis, library_of

Reader = Callable[[Array], Floats]


class ClassFrame(NamedTuple):
    """The names of the rows and of the columns, and the cells."""

    rows: list[Any]
    columns: list[Any]
    cells: Array

    def as_square(self, names: list[Any] | None, read: Reader) -> tuple[list[Any] | None, Floats]:
        """The classes, and the matrix in their order. An axis without names follows the other."""
        rows, columns, matrix = self.rows, self.columns, read(self.cells)
        if is_default_axis(rows) and is_default_axis(columns):
            return names, matrix
        if is_default_axis(rows) and set(rows) != set(columns):
            rows = columns
        elif is_default_axis(columns) and set(rows) != set(columns):
            columns = rows
        rows, columns = named_labels(rows, "the frame's index"), named_labels(columns, "the frame")
        if (order := _order(rows, columns)) is None:
            raise ValueError(
                f"the frame's rows ({listed(rows)}) and columns ({listed(columns)}) "
                "must name the same classes"
            )
        if names is not None and set(names) != set(rows):
            raise ValueError(f"classes is {listed(names)}, but the frame names {listed(rows)}")
        return rows, matrix[:, order]

    def has_further_answers(self, are_rows_true: bool) -> bool:
        """Whether it has answers, such as "refer", that are never the truth."""
        rows, columns = set(self.rows), set(self.columns)
        are_distinct = (len(rows), len(columns)) == self.cells.shape
        is_wider = rows < columns if are_rows_true else columns < rows
        return is_wider and are_distinct and not is_default_axis(self.rows)

    def as_nested_dict(self) -> dict[Any, dict[Any, Any]]:
        nested = [dict(zip(self.columns, row, strict=True)) for row in self.cells.tolist()]
        return dict(zip(self.rows, nested, strict=True))


def class_frame(frame: Any) -> ClassFrame:
    """The rows are named by the frame's index, or by a leading column."""
    columns, cells = list(frame.columns), frame.to_numpy()
    index = list(frame.index) if library_of(frame) == "pandas" else list(range(len(cells)))
    if is_default_axis(index) and len(columns) > len(cells) > 0:
        first = list(as_table(frame).column(0).to_numpy())  # in `cells`, labels may now be floats
        if len(columns) == len(cells) + 1 or all(isinstance(name, str) for name in first):
            return ClassFrame(first, columns[1:], cells[:, 1:])
    return ClassFrame(index, columns, cells)


def named_square(
    frame: Any, names: list[Any] | None, read: Reader
) -> tuple[list[Any] | None, Floats]:
    return class_frame(frame).as_square(names, read)


def _order(rows: list[Any], columns: list[Any]) -> list[int] | None:
    """Each row's column. A header read from a file is text even where the labels are numbers."""
    for spelt in (str, lambda name: str(name).removesuffix(".0")):
        column_at = {spelt(name): at for at, name in enumerate(columns)}
        if set(map(spelt, rows)) == column_at.keys() and len(column_at) == len(columns):
            return [column_at[spelt(name)] for name in rows]
    return None
