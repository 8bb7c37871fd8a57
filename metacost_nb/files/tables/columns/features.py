"""A column whose type is for the file to show."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.columns.kinds import (
    are_serial_dates,
    guess_kind,
    is_row_id,
    lookalikes,
    mixed_units,
    why_useless,
)
from metacost_nb.files.tables.columns.numbers import NumericColumn
from metacost_nb.files.tables.columns.reading import Reading
from metacost_nb.files.tables.columns.tally import Tally, code_type
from metacost_nb.files.tables.notes import option
from metacost_nb.files.tables.raw_table import ColumnSpec, LeftOut
from metacost_nb.files.tables.text.dates import DAYS_SUFFIX
from metacost_nb.files.tables.text.numerals import is_number
from metacost_nb.files.tables.text.words import VERBATIM
from metacost_nb.table.cells import text_key
from metacost_nb.table.frame import Coded

# Cells are kept as text until so many differ that a column of numbers cannot be codes.
_ENOUGH_TO_TELL = 64
_ZERO_LED = re.compile(r"^0\d{2,20}$", re.M)


class Feature:
    """`wanted` is "numeric" or "categorical" if the user has said which."""

    def __init__(self, spec: ColumnSpec, wanted: str | None, reading: Reading) -> None:
        self.name, self._spec, self._reading = spec.name, spec, reading
        self._wanted, self._kind = wanted, wanted or spec.kind
        self._tally, self._next_look = Tally(), _ENOUGH_TO_TELL
        self._numbers: NumericColumn | None = None

    @property
    def unit(self) -> str | None:
        return self._numbers.unit if self._numbers else None

    def add(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        if len(self._tally) > self._next_look:
            self._next_look = 16 * len(self._tally)
            if self._current_kind() == "numeric":
                self._become_numbers()
        (self._numbers or self._tally).add(cells, lines)

    def finish(self) -> Floats | Coded | str:
        """The column, or the reason to leave it out."""
        kind = "numeric" if self._numbers else self._current_kind()
        return self._as_numbers() if kind == "numeric" else self._as_categories(kind)

    def _current_kind(self) -> str:
        if self._kind != "guess":
            return self._kind
        return guess_kind(self._tally.counts(), self._reading.missing)

    def _become_numbers(self) -> NumericColumn:
        tally, texts = self._tally, self._tally.texts()
        known = (text for text in texts if not self._reading.missing.among_numbers(text))
        are_dates = self._wanted == "numeric" and why_useless(list(known), 0) == LeftOut.DATES
        if self._kind == "guess" and (code := _ZERO_LED.search("\n".join(texts))):
            self._reading.notes.remark(
                f"read {shown(self.name)} as numbers; if {code[0]} is a code, use "
                f"{option('categorical', [self.name])}"
            )
        self._numbers = NumericColumn(self.name, self._reading, self._kind == "guess", are_dates)
        self.name += DAYS_SUFFIX * are_dates
        self._numbers.add(tally.distinct(), tally.lines.array().tolist())
        self._tally = Tally()
        return self._numbers

    def _as_numbers(self) -> Floats | str:
        floats = (self._numbers or self._become_numbers()).finish()
        specs, has_header = self._reading.table.specs, self._reading.has_header
        if np.isnan(floats).all():
            if has_header and not self._spec.is_named:
                self._reading.n_missing[""] -= len(floats)
                return LeftOut.EMPTY
            self._reading.notes.remark(f"{shown(self.name)} has no values")
        if not self._wanted and is_row_id(
            self._spec, floats, has_header and specs[0] is self._spec
        ):
            return LeftOut.ROW_NUMBERS
        are_dates = not self._wanted and are_serial_dates(self._spec, floats)
        return LeftOut.DATES if are_dates else floats

    def _as_categories(self, kind: str) -> Coded | str:
        column = categories(self._tally, self._spec, self._reading)
        values, notes = list(column.values), self._reading.notes
        n_known = int((column.codes >= 0).sum())
        why = None if kind == "categorical" else why_useless(values, n_known)
        if units := mixed_units(values, kind):
            named = listed(filter(None, units), 4) + (", and some without" if "" in units else "")
            notes.warn(
                f"column {shown(self.name)} has numbers in mixed units ({named}), so it "
                f"was {'left out' if why else 'read as categories'}; convert them to one unit"
            )
            if why:
                return LeftOut.MIXED_UNITS
        elif why:
            has_words = kind == "mixed" and not all(map(is_number, values))
            return LeftOut.MIXED if has_words else why
        report_missing(self._tally, self._spec, self._reading)
        if kind == "mixed" and not units:
            words = [value for value in values if not is_number(value)]
            fault = f"has words ({listed(words, 3)}) among its" if words else "has very long"
            notes.warn(
                f"column {shown(self.name)} {fault} numbers, and was read as categories; confirm "
                f"that with {option('categorical', [self.name])}, or use "
                + (option("missing", words[:3]) if words else option("numeric", [self.name]))
            )
        if self._spec.values is None and (pair := lookalikes(values)):
            notes.warn(
                f"column {shown(self.name)} has both {shown(pair[0])} and {shown(pair[1])}, which "
                "were kept apart; if they are one category, spell them alike"
            )
        return column


def _is_missing(text: str, spec: ColumnSpec, reading: Reading) -> bool:
    if not reading.missing.among_words(text):
        return text.strip(VERBATIM) in reading.missing.added
    is_declared = text in (spec.values or ()) and text not in ("", "?")
    return not is_declared or text in reading.missing.added


def categories(tally: Tally, spec: ColumnSpec, reading: Reading) -> Coded:
    """The tally with its missing values marked, and with 1 and 1.0 as one value."""
    texts, declared = tally.texts(), set(spec.values or ())
    known = [text for text in texts if not _is_missing(text, spec, reading)]
    strays = [text for text in known if text not in declared and not text.startswith(VERBATIM)]
    if spec.values is not None and strays:
        line = tally.lines.array()[texts.index(strays[0])]
        raise ValueError(
            f"line {line:,} has {shown(strays[0])} in column "
            f"{shown(spec.name)}, which is declared to hold {listed(spec.values)}"
        )
    present = set(known)
    spelling = {
        text: whole
        if "." in text and not declared and (whole := text_key(text)) in present
        else text.strip(VERBATIM)
        for text in known
    }
    position = {value: at for at, value in enumerate(dict.fromkeys(spelling.values()))}
    positions = [position[spelling[text]] if text in spelling else -1 for text in texts]
    codes = np.array(positions, code_type(len(position)))[tally.codes.array()]
    return Coded(list(position), codes, spec.order)


def report_missing(tally: Tally, spec: ColumnSpec, reading: Reading) -> None:
    """Count the missing values, and note any that could be a category, like NA for Namibia."""
    for text, count in tally.counts().items():
        if _is_missing(text, spec, reading):
            reading.n_missing[text := text.strip(VERBATIM)] += count
            if text not in ("", "?", *reading.missing.added) and spec.values is None:
                reading.maybe_categories.setdefault(text, []).append(spec.name)
