"""Reads a file with a fitted model's own columns and types, so that nothing is guessed anew."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.common.wording import counted
from metacost_nb.files.tables.columns.numbers import NumericColumn
from metacost_nb.files.tables.columns.reading import Reading
from metacost_nb.files.tables.columns.tally import GrowingArray, code_type
from metacost_nb.files.tables.notes import option
from metacost_nb.files.tables.raw_table import Distinct, RawTable, distinct, find_names
from metacost_nb.files.tables.text.dates import DAYS_SUFFIX
from metacost_nb.files.tables.text.numerals import is_plain
from metacost_nb.files.tables.text.words import VERBATIM, Spellings, tidy
from metacost_nb.model.model import Estimator, Model
from metacost_nb.table.cells import BOOLEANS, canonical, text_key
from metacost_nb.table.frame import Coded
from metacost_nb.table.units import check_unit

_MOST_UNSEEN_SHOWN = 3


def expected_names(model: Estimator) -> list[str]:
    return [name.removesuffix(DAYS_SUFFIX) for name in model.feature_names]


def used_features(model: Estimator) -> Sequence[int]:
    """Those that a file must have: all, if the model finds its columns by position."""
    if isinstance(model, Model) and model._schema.is_named:
        return model._used_features
    return range(len(model.feature_names))


def feature_positions(model: Estimator, reading: Reading, target: int | None) -> dict[int, int]:
    """Each feature's column in the file: by name, or in order if either side has no names.

    By name, a feature that the model does not use may be absent.
    """
    table, names = reading.table, model.feature_names
    own = set(table.names)
    wanted = [name if name in own else name.removesuffix(DAYS_SUFFIX) for name in names]
    found = {f: at for f, at in enumerate(find_names(table.names, wanted)) if at is not None}
    are_made_up = all(name[:1] == "x" and name[1:].isdecimal() for name in names)
    is_by_name, columns = reading.has_header and not are_made_up, set(found.values())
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


def find_target(model: Estimator, table: RawTable, taken: set[int]) -> tuple[int, RawTable]:
    """The spare column that holds the model's classes, and the table with its first block back."""
    spare = sorted(set(range(len(table.specs))) - taken)
    if not spare:
        raise ValueError("it has only the model's features, and no column of true classes")
    start = list(itertools.islice(table.blocks, 1))
    find = Spellings(model.classes.tolist(), is_lenient=True).find
    texts = {
        j: set(map(tidy, start[0].columns[j]))
        for j in spare
        if start and table.specs[j].kind != "unused"
    }
    fitting = [j for j in texts if all(find(text.strip(VERBATIM)) >= 0 for text in texts[j])]
    keys = {text_key(str(label)) for label in model.classes.tolist()}
    if any(keys.issuperset(map(text_key, texts[j])) for j in fitting):  # True is 1 only at a pinch
        fitting = [j for j in fitting if keys.intersection(map(text_key, texts[j]))]
    if len(fitting) > 1:
        raise ValueError(
            f"any of {listed(table.names[j] for j in fitting)} could be the true class; "
            f"say which, as in {option('target', table.names[fitting[-1]])}"
        )
    return (fitting or spare)[-1], table._replace(blocks=itertools.chain(start, table.blocks))


class KnownNumbers(NumericColumn):
    """`name` is the model's name for it, and `heading` the file's. True and False are 1 and 0."""

    def __init__(
        self, name: str, heading: str, reading: Reading, unit: str | None, is_used: bool
    ) -> None:
        are_dates = name.endswith(DAYS_SUFFIX) and not heading.endswith(DAYS_SUFFIX)
        super().__init__(heading, reading, False, are_dates)
        self.name, self._trained_unit, self._is_unchecked = name, unit, is_used

    @property
    def unit(self) -> str | None:
        """The model's, since the file's has been checked against it."""
        return self._trained_unit

    def _convert_distinct(self, cells: Distinct, lines: Sequence[int]) -> Floats:
        texts = [str(BOOLEANS.get(text.strip().lower(), text)) for text in cells.texts]
        numbers = super()._convert_distinct(cells._replace(texts=texts), lines)
        if self._is_unchecked and not np.isnan(numbers).all():
            self._is_unchecked = False
            if doubt := check_unit(f"column {shown(self.name)}", super().unit, self.unit):
                self._reading.notes.warn(doubt)
        return numbers


class KnownCategories:
    """`on_unseen` is what becomes of a value that the model does not know.

    With "warn" and "ignore" it is missing; with "keep" it is a further category.
    """

    unit = None

    def __init__(self, name: str, values: Sequence[Any], reading: Reading, on_unseen: str) -> None:
        self.name, self._values, self._reading = name, values, reading
        self._spellings, self._on_unseen = Spellings(values, is_lenient=False), on_unseen
        self._codes = GrowingArray(np.int8)
        self._unseen: dict[str, int] = {}  # each one's code
        self._n_unseen = 0

    def convert(self, cells: Sequence[str], lines: Sequence[int]) -> Coded:
        texts, _, places = distinct(cells)
        codes = list(map(self._code, texts, np.bincount(places).tolist()))
        dtype = code_type(len(self._values) + len(self._unseen))
        return Coded(self._values, np.array(codes, dtype)[places])

    def _code(self, cell: str, count: int) -> int:
        text, missing = tidy(cell), self._reading.missing
        value, code = text.strip(VERBATIM), -1
        if value not in missing.added and text != self._reading.table.missing_mark:
            code = self._spellings.find(cell.strip(VERBATIM))
            code = self._spellings.find(value) if code < 0 else code
        if code < 0 and (missing.among_words(text) or value in missing.added):
            self._reading.n_missing[value] += count
        elif code < 0 and self._on_unseen == "keep":
            return self._unseen.setdefault(value, len(self._values) + len(self._unseen))
        elif code < 0:
            self._n_unseen += count
            if len(self._unseen) < _MOST_UNSEEN_SHOWN:
                self._unseen[value] = -1
        return code

    def add(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        self._codes.extend(self.convert(cells, lines).codes)

    def finish(self) -> Coded:
        if self._n_unseen and self._on_unseen == "warn":
            self._reading.notes.warn(
                f"column {shown(self.name)} has {counted(self._n_unseen, 'value')} not seen in "
                f"training, such as {listed(self._unseen)}; they count as missing"
            )
        are_numbers = not any(isinstance(value, str) for value in self._values)
        kept = [
            canonical(float(text)) if are_numbers and is_plain(text) else text
            for text in (self._unseen if self._on_unseen == "keep" else ())
        ]
        return Coded([*self._values, *kept], self._codes.array())


Known = KnownNumbers | KnownCategories


def known_columns(
    model: Estimator, positions: dict[int, int], reading: Reading, on_unseen: str = "warn"
) -> dict[int, Known]:
    """A reader for each of these features, by its column in the file."""
    schema, headings, columns = model._schema, reading.table.names, dict[int, Known]()
    used = set(model._used_features) if isinstance(model, Model) else positions
    for f, j in positions.items():
        name, known = schema.names[f], schema.categories[f]
        if known is None:
            columns[j] = KnownNumbers(name, headings[j], reading, schema.units[f], f in used)
        else:
            # Of an ID-like column, the model has kept only the values that it names.
            is_telling = f in used and not (isinstance(model, Model) and f in model._abridged)
            columns[j] = KnownCategories(
                name, known, reading, on_unseen if is_telling else "ignore"
            )
    return columns
