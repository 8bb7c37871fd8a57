"""Reads a file with a fitted model's own columns and types, so that nothing is guessed anew."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.checks import listed, shown
from metacost_nb.common.wording import counted
from metacost_nb.files.tables.columns.numbers import NumericColumn
from metacost_nb.files.tables.columns.reading import Reading
from metacost_nb.files.tables.columns.tally import GrowingArray, code_type
from metacost_nb.files.tables.notes import option
from metacost_nb.files.tables.raw_table import RawTable, distinct
from metacost_nb.files.tables.text.dates import DAYS_SUFFIX
from metacost_nb.files.tables.text.words import Spellings, tidy
from metacost_nb.model.model import Estimator
from metacost_nb.table.frame import Coded

_MOST_UNSEEN_SHOWN = 3


def expected_names(model: Estimator) -> list[str]:
    return [name.removesuffix(DAYS_SUFFIX) for name in model.feature_names]


def feature_positions(model: Estimator, reading: Reading, target: int | None) -> list[int]:
    """Where each of the model's features is: by name, or in order if either side has no names."""
    table, names = reading.table, model.feature_names
    own = set(table.names)
    found = table.find([name if name in own else name.removesuffix(DAYS_SUFFIX) for name in names])
    absent = [name for name, at in zip(names, found, strict=True) if at is None]
    if not absent and target not in found and len(set(found)) == len(found):
        return [at for at in found if at is not None]
    are_made_up = all(name[:1] == "x" and name[1:].isdecimal() for name in names)
    if reading.has_header and not are_made_up:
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
        return spare[:-1]
    if len(spare) != len(names):
        raise ValueError(
            f"its {counted(len(spare), 'column')} cannot be matched by name or in order to the "
            f"model's {len(names)}, {listed(names)}"
        )
    return spare


def find_target(model: Estimator, table: RawTable, features: list[int]) -> tuple[int, RawTable]:
    """The spare column that holds the model's classes, and the table with its first block back."""
    spare = sorted(set(range(len(table.specs))) - set(features))
    if not spare:
        raise ValueError("it has only the model's features, and no column of true classes")
    start = list(itertools.islice(table.blocks, 1))
    find = Spellings(model.classes.tolist(), is_lenient=True).find
    fitting = [
        j for j in spare if start and all(find(tidy(c)) >= 0 for c in set(start[0].columns[j]))
    ]
    if len(fitting) > 1:
        raise ValueError(
            f"any of {listed(table.names[j] for j in fitting)} could be the true class; "
            f"say which, as in {option('target', table.names[fitting[-1]])}"
        )
    return (fitting or spare)[-1], table._replace(blocks=itertools.chain(start, table.blocks))


class KnownNumbers(NumericColumn):
    """`name` is the model's name for it, and `heading` the file's."""

    def __init__(self, name: str, heading: str, reading: Reading) -> None:
        are_dates = name.endswith(DAYS_SUFFIX) and not heading.endswith(DAYS_SUFFIX)
        super().__init__(heading, reading, False, are_dates)
        self.name = name


class KnownCategories:
    """A value that the model has not seen is missing."""

    def __init__(self, name: str, values: Sequence[Any], reading: Reading) -> None:
        self.name, self._values, self._reading = name, values, reading
        self._spellings = Spellings(values, is_lenient=False)
        self._codes = GrowingArray(code_type(len(values)))
        self._unseen: dict[str, None] = {}
        self._n_unseen = 0

    def convert(self, cells: Sequence[str], lines: Sequence[int]) -> Coded:
        texts, _, places = distinct(cells)
        codes = list(map(self._code, texts, np.bincount(places).tolist()))
        return Coded(self._values, np.array(codes, code_type(len(self._values)))[places])

    def _code(self, cell: str, count: int) -> int:
        text, missing = tidy(cell), self._reading.missing
        code = -1 if text in missing.added else self._spellings.find(cell)
        code = self._spellings.find(text) if code < 0 and text not in missing.added else code
        if code < 0 and missing.among_words(text):
            self._reading.n_missing[text] += count
        elif code < 0:
            self._n_unseen += count
            if len(self._unseen) < _MOST_UNSEEN_SHOWN:
                self._unseen[text] = None
        return code

    def add(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        self._codes.extend(self.convert(cells, lines).codes)

    def finish(self) -> Coded:
        if self._n_unseen:
            self._reading.notes.warn(
                f"column {shown(self.name)} has {counted(self._n_unseen, 'value')} not seen in "
                f"training, such as {listed(self._unseen)}; they count as missing"
            )
        return Coded(self._values, self._codes.array())


Known = KnownNumbers | KnownCategories


def known_columns(model: Estimator, positions: list[int], reading: Reading) -> dict[int, Known]:
    categories, names = model.categories, reading.table.names
    return {
        j: KnownCategories(name, categories[name], reading)
        if name in categories
        else KnownNumbers(name, names[j], reading)
        for name, j in zip(model.feature_names, positions, strict=True)
    }
