"""The target column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Bools
from metacost_nb.common.checks import listed, shown
from metacost_nb.common.wording import counted
from metacost_nb.files.tables.columns.features import categories
from metacost_nb.files.tables.columns.kinds import lookalikes
from metacost_nb.files.tables.columns.reading import Reading
from metacost_nb.files.tables.columns.tally import Tally
from metacost_nb.files.tables.notes import option
from metacost_nb.files.tables.raw_table import ColumnSpec
from metacost_nb.files.tables.text.words import Spellings
from metacost_nb.table.labels import MAX_CLASSES

_LONGEST_INLINE = 32  # NumPy gives every label the room of the longest
_OTHER_TARGET = "if it is not the class, name the column that is, as in "


class Labels:
    """Labels as text, or as the `known` classes of a model."""

    def __init__(self, spec: ColumnSpec, reading: Reading, known: Array | None = None) -> None:
        self._spec, self._reading, self._known = spec, reading, known
        self._tally, self._name = Tally(), shown(spec.name)

    def add(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        self._tally.add(cells, lines)
        if len(self._tally) > MAX_CLASSES:
            missing = self._reading.missing
            if len({t for t in self._tally.texts() if not missing.among_words(t)}) > MAX_CLASSES:
                raise ValueError(
                    f"the target, {self._name}, has over {MAX_CLASSES:,} different values, which "
                    f"is the limit; {_OTHER_TARGET}{option('target', 'NAME')}"
                )

    def finish(self) -> tuple[Array, Bools | None]:
        """The labels, and which rows have one unless all do."""
        spec = self._spec
        if self._known is not None and spec.values is None:  # a class may be called NA
            texts = self._tally.texts()
            kept = set(map(str, self._known.tolist()))
            missing = self._reading.missing
            spec = spec._replace(
                values=tuple(t for t in texts if t in kept or not missing.among_words(t))
            )
        column = categories(self._tally, spec, self._reading)
        codes, has_label = column.codes, column.codes >= 0
        if not has_label.all():
            self._allow_missing(has_label)
            codes = codes[has_label]
        values = (
            self._own(column.values, len(codes))
            if self._known is None
            else self._as_known(column.values, self._known)
        )
        return values[codes], None if has_label.all() else has_label

    def _allow_missing(self, has_label: Bools) -> None:
        code = self._tally.codes.array()[np.argmin(has_label)]
        text, line = self._tally.texts()[code], self._tally.lines.array()[code]
        rows = counted(int((~has_label).sum()), "row")
        if self._reading.options.drop_unlabelled and has_label.any():
            self._reading.notes.remark(f"dropped {rows} without a label")
            return
        keep = f", or make {text!r} a class with {option('not_missing', [text])}" if text else ""
        raise ValueError(
            f"the target, {self._name}, is missing in {rows}, first on line {line:,}; drop such "
            f"rows with {option('drop_unlabelled', True)}{keep}"
        )

    def _own(self, values: Sequence[str], n_rows: int) -> Array:
        notes = self._reading.notes
        if pair := lookalikes(values):
            notes.warn(
                f"the labels {shown(pair[0])} and {shown(pair[1])} differ only in case, spacing or "
                "a period, and were kept as two classes; if they are one, spell them alike"
            )
        if len(values) > max(20, n_rows / 2):
            notes.warn(
                f"the target, {self._name}, has {len(values):,} different values in {n_rows:,} "
                f"rows; {_OTHER_TARGET}{option('target', 'NAME')}"
            )
        is_short = max(map(len, values), default=0) <= _LONGEST_INLINE
        return np.array(values, dtype=str if is_short else object)

    def _as_known(self, values: Sequence[Any], known: Array) -> Array:
        positions = list(map(Spellings(known.tolist(), is_lenient=True).find, values))
        if unknown := [value for value, at in zip(values, positions, strict=True) if at < 0]:
            raise ValueError(
                f"the target, {self._name}, has {listed(unknown, 4)}, but the model's classes are "
                f"{listed(known)}; {_OTHER_TARGET}{option('target', 'NAME')}"
            )
        return known[np.array(positions, np.int64)]
