"""Columns whose type is for the file to show: the features and the labels of a training table.

This decides only what text spells. What is left out is decided as it is for a frame.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Array, Bools, Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.common.wording import counted
from metacost_nb.files.tables.columns import (
    DAYS_SUFFIX,
    Numbers,
    Reading,
    Tally,
    categories,
    is_missing,
)
from metacost_nb.files.tables.options import option
from metacost_nb.files.tables.raw_table import ColumnSpec
from metacost_nb.files.tables.spelling import (
    Cell,
    MissingValues,
    Spellings,
    days,
    fits_unit,
    is_number,
    label_key,
    lookalikes,
    text_of,
    unit_of,
    usual_unit,
)
from metacost_nb.table.column_types import LeftOut, are_dates, is_row_id, why_not_categories
from metacost_nb.table.frame import Coded
from metacost_nb.table.labels import MAX_CLASSES

# Cells are tallied until so many differ that a column of numbers cannot be a few codes.
_ENOUGH_TO_TELL = 64
# Up to this many different values may well be codes or grades, such as 2, 4 and "more".
_FEW = 10
_MOST_ASKED = 5000  # distinct cells; a bound on the time that guessing takes
_VAGUE = ("none", "nil", "unknown")
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|day|timestamp)|date[\W_].*)|.*[a-z]Date")
_LONG_INTEGER = re.compile(r"\d{16,}")  # from here on, float64 may run whole numbers together
# Codes are written like this, and quantities hardly ever.
_CODE = re.compile(r"^(0\d{1,20}|\d+E\d\d?)$", re.M)
_LONGEST_INLINE = 32  # NumPy gives every label the room of the longest
_OTHER_TARGET = "if it is not the class, name the column that is, as in "


class Feature:
    """`wanted` is "numeric" or "categorical" if the user has said which."""

    def __init__(self, spec: ColumnSpec, wanted: str | None, reading: Reading) -> None:
        self.name, self._spec, self._reading = spec.name, spec, reading
        self._wanted, self._kind = wanted, wanted or spec.kind
        self._tally, self._next_look = Tally(), _ENOUGH_TO_TELL
        self._numbers: Numbers | None = None
        self._may_be_codes = self._kind == "guess"  # until it has a fraction

    @property
    def unit(self) -> str | None:
        return self._numbers.unit if self._numbers else None

    @property
    def takes_floats(self) -> bool:
        return self._numbers is not None and self._numbers.takes_floats and not self._may_be_codes

    def add(self, cells: Sequence[Cell] | Floats, lines: Sequence[int]) -> None:
        if self._numbers and self._may_be_codes and not isinstance(cells, np.ndarray):
            texts = "\n".join(cell for cell in cells if isinstance(cell, str))
            self._may_be_codes = "." not in texts and "," not in texts
            if self._may_be_codes and _CODE.search(texts):  # only all its cells can tell
                floats, self._numbers = np.asarray(self._numbers.floats), None
                self._tally.add(floats, [0] * len(floats))
                self._next_look = np.iinfo(np.intp).max
        if not self._numbers and len(self._tally.cells) > self._next_look:
            self._next_look = 16 * len(self._tally.cells)
            if not _codes_among(self._tally.cells) and self._current_kind() == "numeric":
                self._become_numbers()
        (self._numbers or self._tally).add(cells, lines)

    def finish(self) -> Floats | Coded | str:
        """The column, or the reason to leave it out."""
        kind = "numeric" if self._numbers else self._current_kind()
        return self._as_numbers() if kind == "numeric" else self._as_categories(kind)

    def _current_kind(self) -> str:
        if self._kind != "guess":
            return self._kind
        return _guess_kind(self._tally.counts(), self._reading.missing)

    def _become_numbers(self) -> Numbers:
        cells, is_guess = self._tally.cells, self._kind == "guess"
        known = [c for c in cells[:_MOST_ASKED] if not self._reading.missing.among_numbers(c)]
        is_days = self._wanted == "numeric" and (
            are_dates(list(map(text_of, known))) or any(days(cell) > -np.inf for cell in known)
        )
        if is_guess and (codes := [code for code in _codes_among(cells) if len(code) > 2]):
            self._reading.notes.remark(
                f"read {shown(self.name)} as numbers; if {codes[0]} is a code, use "
                f"{option('categorical', [self.name])}"
            )
        self._numbers = Numbers(self.name, self._reading, is_guess, is_days)
        self.name += DAYS_SUFFIX * is_days
        self._numbers.add(self._tally)
        self._tally = Tally()
        return self._numbers

    def _as_numbers(self) -> Floats | str:
        floats, table = (self._numbers or self._become_numbers()).finish(), self._reading.table
        is_unnamed = self._spec.heading == "" and self._reading.has_header
        if np.isnan(floats).all():
            if is_unnamed:
                self._reading.n_missing[""] -= len(floats)
                return LeftOut.EMPTY
            self._reading.notes.remark(f"{shown(self.name)} has no values")
        if self._kind != "guess":
            return floats
        if is_row_id("" if is_unnamed and table.specs[0] is self._spec else self.name, floats):
            return LeftOut.ROW_NUMBERS
        return LeftOut.DATES if _are_serial_dates(self.name, floats) else floats

    def _as_categories(self, kind: str) -> Coded | str:
        column = categories(self._tally, self._spec, self._reading)
        values, notes, name = list(column.values), self._reading.notes, shown(self.name)
        n_known = int((column.codes >= 0).sum())
        why = None if kind == "categorical" else why_not_categories(values, n_known)
        if units := _mixed_units(values, kind):
            named = listed(filter(None, units), 4) + (", and some without" if "" in units else "")
            notes.warn(
                f"column {name} has numbers in mixed units ({named}), so it "
                f"was {'left out' if why else 'read as categories'}; convert them to one unit"
            )
            if why:
                return LeftOut.MIXED_UNITS
        elif why:
            return LeftOut.MIXED if kind == "mixed" and not all(map(is_number, values)) else why
        elif kind == "mixed" or (
            values and all(map(is_number, values)) and kind == "text" and not unit_of(values[0])
        ):
            words = [value for value in values if not is_number(value)]
            fault = (
                f"words ({listed(words, 3)}) among its" if words else "codes or text that look like"
            )
            notes.warn(
                f"column {name} has {fault} numbers, and was read as categories; confirm "
                f"that with {option('categorical', [self.name])}, or use "
                + (option("missing", words[:3]) if words else option("numeric", [self.name]))
            )
        if self._spec.values is None and (pair := lookalikes(values)):
            notes.warn(
                f"column {name} has both {shown(pair[0])} and {shown(pair[1])}, which "
                "were kept apart; if they are one category, spell them alike"
            )
        self._count_missing()
        return column

    def _count_missing(self) -> None:
        """Also note any missing value that could be a category, like NA for Namibia."""
        reading = self._reading
        for cell, count in self._tally.counts().items():
            if is_missing(cell, self._spec, reading):
                reading.n_missing[text := text_of(cell)] += count
                if text not in ("", "?", *reading.missing.added) and self._spec.values is None:
                    reading.maybe_categories.setdefault(text, []).append(self.name)


def _codes_among(cells: list[Cell]) -> list[str]:
    return _CODE.findall("\n".join(cell for cell in cells if isinstance(cell, str)))


def _guess_kind(counts: Counter[Cell], missing: MissingValues) -> str:
    """One of "numeric", "mixed" (categories, some of them numbers) and "text".

    A numeric column may hold stray words; they are refused when it is converted.
    """
    known = [cell for cell in list(counts)[:_MOST_ASKED] if not missing.among_numbers(cell)]
    if not known:
        return "numeric" if all(map(missing.among_words, counts)) else "text"
    units = list(map(unit_of, known))
    usual = usual_unit(units)
    numbers = [cell for cell, unit in zip(known, units, strict=True) if fits_unit(unit, usual)]
    if not numbers or (usual.isalpha() and len(numbers) <= _FEW):
        return "text"
    texts = list(map(text_of, numbers))
    if all(map(_LONG_INTEGER.fullmatch, texts)) or _would_merge(set(map(text_of, counts))):
        return "mixed"  # account numbers, or codes
    n_cells, n_numbers = sum(counts[cell] for cell in known), sum(counts[cell] for cell in numbers)
    n_words, n_word_cells = len(known) - len(numbers), n_cells - n_numbers
    if not n_words:
        # Among a few codes, a common "none" or "unknown" is likelier a code than a missing value.
        vague = (c for c in counts if text_of(c).lower() in _VAGUE and not missing.among_words(c))
        are_codes = len(numbers) <= _FEW and all(map(str.isdecimal, texts))
        is_common = are_codes and sum(counts[cell] for cell in vague) > max(1, n_cells / 20)
        return "mixed" if is_common else "numeric"
    are_strays = n_word_cells <= max(1, n_cells / 20) and n_numbers > n_word_cells
    if are_strays or (len(numbers) > _FEW and n_words <= min(_FEW, len(numbers) / 4)):
        return "numeric"
    return "mixed" if 4 * n_numbers >= n_cells else "text"


def _would_merge(texts: set[str]) -> bool:
    """Whether codes that differ, such as 01 and 001, are equal as numbers."""
    codes = [text for text in texts if text.isdecimal() or _CODE.fullmatch(text)]
    has_fractions = any("." in text and is_number(text) for text in texts)
    return not has_fractions and len(set(map(float, codes))) < len(codes)


def _mixed_units(values: list[str], kind: str) -> list[str]:
    """The units of a column that would be numbers if it had only one, with "" for no unit."""
    if kind == "categorical" or (kind == "text" and len(values) <= _FEW):
        return []
    units = dict.fromkeys(map(unit_of, values[:_MOST_ASKED]))
    return [] if None in units or len(units) < 2 else [unit or "" for unit in units]


def _are_serial_dates(name: str, numbers: Floats) -> bool:
    """A spreadsheet that loses a date's format leaves its days since 1900."""
    if not _DATE_NAME.fullmatch(name) or np.isnan(numbers).all():
        return False
    return bool(np.nanmin(numbers) > 20_000 and np.nanmax(numbers) < 60_000)  # 1954 to 2064


class Labels:
    """Labels as text, or as the `known` classes of a model."""

    def __init__(self, spec: ColumnSpec, reading: Reading, known: Array | None = None) -> None:
        self._spec, self._reading, self._known = spec, reading, known
        self._tally, self._name = Tally(), shown(spec.name)

    def add(self, cells: Sequence[Cell], lines: Sequence[int]) -> None:
        distinct, missing = self._tally.add(cells, lines).cells, self._reading.missing
        if (
            len(distinct) > MAX_CLASSES
            and len({c for c in distinct if not missing.among_words(c)}) > MAX_CLASSES
        ):
            raise ValueError(
                f"the target, {self._name}, has over {MAX_CLASSES:,} different values, which "
                f"is the limit; {_OTHER_TARGET}{option('target', 'NAME')}"
            )

    def finish(self) -> tuple[Array, Bools | slice]:
        """The labels, and the rows that have one."""
        spec, missing = self._spec, self._reading.missing
        if self._known is not None and spec.values is None:  # a class may be called NA
            kept = set(map(str, self._known.tolist()))
            cells = (c for c in self._tally.cells if c in kept or not missing.among_words(c))
            spec = spec._replace(values=tuple(map(text_of, cells)))
        column = categories(self._tally, spec, self._reading)
        has_label = column.codes >= 0
        if not has_label.all():
            self._allow_missing(has_label)
        codes = column.codes[has_label]
        if self._known is None:
            values = self._own(column.values, np.bincount(codes).tolist())
        else:
            values = self._as_known(column.values, self._known)
        return values[codes], slice(None) if has_label.all() else has_label

    def _allow_missing(self, has_label: Bools) -> None:
        code = self._tally.codes()[np.argmin(has_label)]
        text, line = text_of(self._tally.cells[code]), self._tally.lines[code]
        rows = counted(int((~has_label).sum()), "row")
        if self._reading.options.drop_unlabelled and has_label.any():
            self._reading.notes.remark(f"dropped {rows} without a label")
            return
        keep = f", or make {text!r} a class with {option('not_missing', [text])}" if text else ""
        raise ValueError(
            f"the target, {self._name}, is missing in {rows}, first on line {line:,}; drop such "
            f"rows with {option('drop_unlabelled', True)}{keep}"
        )

    def _own(self, values: Sequence[str], counts: list[int]) -> Array:
        if len(values) > max(20, sum(counts) / 2):
            self._reading.notes.warn(
                f"the target, {self._name}, has {len(values):,} different values in "
                f"{sum(counts):,} rows; {_OTHER_TARGET}{option('target', 'NAME')}"
            )
        if self._spec.kind != "categorical" and (pair := lookalikes(values)):
            values = self._spelt_alike(values, counts, pair)
        is_short = max(map(len, values), default=0) <= _LONGEST_INLINE
        return np.array(values, dtype=str if is_short else object)

    def _spelt_alike(
        self, values: Sequence[str], counts: list[int], pair: tuple[str, str]
    ) -> list[str]:
        """Each label as the commonest of those that differ from it only in case or spacing."""
        ranked = sorted(zip(counts, values, strict=True), key=lambda each: -each[0])
        usual = {label_key(value): value for _, value in reversed(ranked)}
        found = f"the labels {listed(pair)} differ only in case, spacing or a period"
        apart = f"to keep them apart, give {option('categorical', [self._spec.name])}"
        if len(usual) == 1 or (len(usual) > 2 and len(label_key(pair[0])) == 1):
            raise ValueError(f"{found}; spell them alike, or {apart}")  # as in a font of letters
        self._reading.notes.warn(f"{found}, and were read as one class; {apart}")
        return [usual[label_key(value)] for value in values]

    def _as_known(self, values: Sequence[Any], known: Array) -> Array:
        positions = list(map(Spellings(known.tolist(), is_lenient=True).find, values))
        if unknown := [value for value, at in zip(values, positions, strict=True) if at < 0]:
            raise ValueError(
                f"the target, {self._name}, has {listed(unknown, 4)}, but the model's classes are "
                f"{listed(known)}; {_OTHER_TARGET}{option('target', 'NAME')}"
            )
        return known[positions]
