"""Reads a file with a fitted model's own columns and types, so that nothing is guessed anew."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.checks import listed, shown
from metacost_nb.common.wording import counted
from metacost_nb.files.tables.columns import DAYS_SUFFIX, Numbers, Reading, Tally
from metacost_nb.files.tables.options import option
from metacost_nb.files.tables.raw_table import RawTable
from metacost_nb.files.tables.spelling import Cell, Exact, Spellings, text_of
from metacost_nb.model.model import Estimator, Model
from metacost_nb.table.cells import BOOLEANS, canonical, is_numeral, text_key
from metacost_nb.table.frame import Coded
from metacost_nb.table.schema import check_unit

_MOST_UNSEEN_SHOWN = 3


def expected_names(model: Estimator) -> list[str]:
    return [name.removesuffix(DAYS_SUFFIX) for name in model.feature_names]


def used_features(model: Estimator) -> Sequence[int]:
    """Those that a file must have: all, if the model finds its columns by position."""
    if isinstance(model, Model) and model.schema.is_named:
        return model.used_features
    return range(len(model.feature_names))


def feature_positions(model: Estimator, reading: Reading, target: int | None) -> dict[int, int]:
    """Each feature's column in the file: by name, or in order if either side has no names.

    By name, a feature that the model does not use may be absent.
    """
    table, names = reading.table, model.feature_names
    own = set(table.names)
    wanted = [name if name in own else name.removesuffix(DAYS_SUFFIX) for name in names]
    found = {f: at for f, at in enumerate(table.find(wanted)) if at is not None}
    is_by_name, columns = reading.has_header and not _has_made_up_names(model), set(found.values())
    needed = used_features(model) if is_by_name else range(len(names))
    absent = [names[f] for f in needed if f not in found]
    if not absent and target not in columns and len(columns) == len(found):
        return found
    if is_by_name:
        if not absent:
            raise ValueError(f"the target is one of the model's features, {listed(names)}")
        raise ValueError(
            f"it lacks the model's columns {listed(absent)}; it has {listed(table.names, 30)}"
        )
    ignored = set(table.positions(reading.options.ignore, "a column to ignore"))
    spare = [j for j in range(len(table.specs)) if j != target and j not in ignored]
    if len(spare) == len(names) + 1 and target is None:
        reading.notes.warn(
            "its columns were matched to the model's in order, taking the last for the class; "
            f"if another is, name it, as in {option('target', 0)}"
        )
        return dict(enumerate(spare[:-1]))
    if len(spare) != len(names):
        raise ValueError(
            f"its {counted(len(spare), 'column')} cannot be matched by name or in order to the "
            f"model's {len(names)}, {listed(names)}"
        )
    return dict(enumerate(spare))


def _has_made_up_names(model: Estimator) -> bool:
    return all(name[:1] == "x" and name[1:].isdecimal() for name in model.feature_names)


def find_target(model: Estimator, reading: Reading, taken: set[int]) -> tuple[int, RawTable]:
    """The spare column that holds the model's classes, and the table with its first block back."""
    table = reading.table
    spare = sorted(set(range(len(table.specs))) - taken)
    if not spare:
        raise ValueError("it has only the model's features, and no column of true classes")
    record = model.record if isinstance(model, Model) else None
    if record and (name := record.options.get("target")) and reading.has_header:
        if (at := table.find([name])[0]) in spare:
            return at, table
        if not _has_made_up_names(model):  # any other column of classes may hold past decisions
            raise ValueError(
                f"it lacks {shown(name)}, which held the true classes in training; if another "
                f"column holds them, say which, as in {option('target', table.names[spare[-1]])}"
            )
    start = list(itertools.islice(table.blocks, 1))
    find = Spellings(model.classes.tolist(), is_lenient=True).find
    texts = {
        j: set(map(text_of, Tally().add(start[0].columns[j], start[0].lines).cells))
        for j in spare
        if start and table.specs[j].kind != "unused"
    }
    fitting = [j for j in texts if all(find(text) >= 0 for text in texts[j])]
    keys = {text_key(str(label)) for label in model.classes.tolist()}
    if any(keys.issuperset(map(text_key, texts[j])) for j in fitting):  # True is 1 only at a pinch
        fitting = [j for j in fitting if keys.intersection(map(text_key, texts[j]))]
    if len(fitting) > 1:
        raise ValueError(
            f"any of {listed(table.names[j] for j in fitting)} could be the true class; "
            f"say which, as in {option('target', table.names[fitting[-1]])}"
        )
    return (fitting or spare)[-1], table._replace(blocks=itertools.chain(start, table.blocks))


class KnownNumbers(Numbers):
    """`name` is the model's name for it, and `heading` the file's. True and False are 1 and 0."""

    def __init__(
        self, name: str, heading: str, reading: Reading, unit: str | None, is_used: bool
    ) -> None:
        are_dates = name.endswith(DAYS_SUFFIX) and not heading.endswith(DAYS_SUFFIX)
        super().__init__(heading, reading, False, are_dates)
        self.name, self.trained_unit, self._is_unchecked = name, unit, is_used

    def _read(self, cells: list[Cell]) -> list[float]:
        numbers = super()._read([BOOLEANS.get(text_of(cell).lower(), cell) for cell in cells])
        if self._is_unchecked and self.unit is not None:
            self._is_unchecked = False
            if doubt := check_unit(
                f"column {shown(self.name)}", self.unit or None, self.trained_unit
            ):
                self._reading.notes.warn(doubt)
        return numbers


class KnownCategories:
    """The model's own `values`, and after them any that it has not seen."""

    def __init__(self, name: str, values: Sequence[Any], reading: Reading, warns: bool) -> None:
        self.name, self._values, self._reading, self._warns = name, values, reading, warns
        self._find = Spellings(values, is_lenient=False).find
        self._are_texts = any(isinstance(value, str) for value in values) or not values
        self._tally = Tally()
        self._unseen: dict[str, None] = {}  # the first few
        self._n_unseen = 0

    def add(self, cells: Sequence[Cell], lines: Sequence[int]) -> None:
        self._tally.add(cells, lines)

    def convert(self, cells: Sequence[Cell], lines: Sequence[int]) -> Coded:
        return self._coded(Tally().add(cells, lines))

    def _coded(self, tally: Tally) -> Coded:
        counts = np.bincount(tally.codes()).tolist()
        return tally.coded(
            list(map(self._value, tally.raw_cells(), tally.cells, counts)), self._values
        )

    def _value(self, raw: Cell, cell: Cell, count: int) -> Any:
        text, missing = text_of(cell), self._reading.missing
        is_marked = not isinstance(cell, Exact) and text == self._reading.table.missing_mark
        can_match = cell is not None and not is_marked and text not in missing.added
        if can_match and (at := self._find(text_of(raw))) >= 0:
            return self._values[at]
        if missing.among_words(cell):
            self._reading.n_missing[text] += count
            return None
        self._n_unseen += count
        if len(self._unseen) < _MOST_UNSEEN_SHOWN:
            self._unseen[text] = None
        is_number = not self._are_texts and is_numeral(text) and np.isfinite(float(text))
        return canonical(float(text)) if is_number else text

    def finish(self) -> Coded:
        column = self._coded(self._tally)
        if self._n_unseen and self._warns:
            self._reading.notes.warn(
                f"column {shown(self.name)} has {counted(self._n_unseen, 'value')} not seen in "
                f"training, such as {listed(self._unseen)}"
            )
        return column


Known = KnownNumbers | KnownCategories


def known_columns(
    model: Estimator, positions: dict[int, int], reading: Reading, warns: bool = True
) -> dict[int, Known]:
    """A reader for each of these features, by its column. `warns` is of unseen categories."""
    schema, headings, columns = model.schema, reading.table.names, dict[int, Known]()
    used = set(model.used_features) if isinstance(model, Model) else positions
    for f, j in positions.items():
        name, known = schema.names[f], schema.categories[f]
        if known is None:
            columns[j] = KnownNumbers(name, headings[j], reading, schema.units[f], f in used)
        else:
            # Of an ID-like column, the model has kept only the values that it names.
            is_telling = f in used and not (isinstance(model, Model) and f in model.abridged)
            columns[j] = KnownCategories(name, known, reading, warns and is_telling)
    return columns
