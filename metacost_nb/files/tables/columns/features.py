"""A column whose type is for the file to show."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed, shown
from metacost_nb.files.tables.columns.collecting import Growing, Numbers, Reading, Tally
from metacost_nb.files.tables.columns.kinds import (
    are_serial_dates,
    guess_kind,
    is_row_id,
    lookalikes,
    why_useless,
)
from metacost_nb.files.tables.notes import option
from metacost_nb.files.tables.sheet import Field
from metacost_nb.files.tables.text.dates import DAYS_SUFFIX
from metacost_nb.files.tables.text.numerals import is_number
from metacost_nb.files.tables.text.words import whole_key
from metacost_nb.table.frame import Coded

# Cells are kept as text until so many differ that a column of numbers cannot be codes.
_ENOUGH_TO_TELL = 64
_ZERO_LED = re.compile(r"^0\d{2,20}$", re.M)


class Feature:
    """`wanted` is "numeric" or "categorical" if the user has said which."""

    def __init__(self, field: Field, wanted: str | None, reading: Reading) -> None:
        self.name, self._field, self._reading = field.name, field, reading
        self._wanted, self._kind = wanted, wanted or field.kind
        self._tally, self._next_look = Tally(), _ENOUGH_TO_TELL
        self._numbers: Numbers | None = None
        self._floats = Growing(np.float64)

    def add(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        if len(self._tally) > self._next_look:
            self._next_look = 16 * len(self._tally)
            if self._current_kind() == "numeric":
                self._become_numbers()
        if self._numbers:
            self._floats.extend(self._numbers.convert(cells, lines))
        else:
            self._tally.add(cells, lines)

    def finish(self) -> Floats | Coded | str:
        """The column, or the reason to leave it out."""
        kind = "numeric" if self._numbers else self._current_kind()
        return self._as_numbers() if kind == "numeric" else self._as_categories(kind)

    def _current_kind(self) -> str:
        if self._kind != "guess":
            return self._kind
        return guess_kind(counts_by_text(self._tally), self._reading.gaps)

    def _become_numbers(self) -> Numbers:
        tally, texts = self._tally, self._tally.texts()
        known = (text for text in texts if not self._reading.gaps.among_numbers(text))
        are_dates = self._wanted == "numeric" and why_useless(list(known), 0) == "dates"
        if self._kind == "guess" and (code := _ZERO_LED.search("\n".join(texts))):
            self._reading.notes.remark(
                f"read {shown(self.name)} as numbers; if {code[0]} is a code, use "
                f"{option('categorical', [self.name])}"
            )
        self._numbers = Numbers(self.name, self._reading, self._kind == "guess", are_dates)
        self.name += DAYS_SUFFIX * are_dates
        values = self._numbers.convert(texts, tally.lines(), tally.counts())
        self._floats.extend(values[tally.codes.array()])
        self._tally = Tally()
        return self._numbers

    def _as_numbers(self) -> Floats | str:
        (self._numbers or self._become_numbers()).report()
        floats, fields = self._floats.array(), self._reading.sheet.fields
        has_header = self._reading.has_header
        if np.isnan(floats).all():
            if has_header and not self._field.is_named:
                self._reading.n_missing[""] -= len(floats)
                return "empty"
            self._reading.notes.remark(f"{shown(self.name)} has no values")
        if not self._wanted and is_row_id(
            self._field, floats, has_header and fields[0] is self._field
        ):
            return "row numbers or an ID"
        return "dates" if not self._wanted and are_serial_dates(self._field, floats) else floats

    def _as_categories(self, kind: str) -> Coded | str:
        column = categories(self._tally, self._field, self._reading)
        values, notes = list(column.values), self._reading.notes
        if kind != "categorical" and (why := why_useless(values, int((column.codes >= 0).sum()))):
            has_words = kind == "mixed" and not all(map(is_number, values))
            return "numbers mixed with words" if has_words else why
        report_gaps(self._tally, self._field, self._reading)
        if kind == "mixed":
            words = [value for value in values if not is_number(value)]
            fault = f"has words ({listed(words, 3)}) among its" if words else "has very long"
            notes.warn(
                f"column {shown(self.name)} {fault} numbers, and was read as categories; confirm "
                f"that with {option('categorical', [self.name])}, or use "
                + (option("missing", words[:3]) if words else option("numeric", [self.name]))
            )
        if self._field.values is None and (pair := lookalikes(values)):
            notes.warn(
                f"column {shown(self.name)} has both {shown(pair[0])} and {shown(pair[1])}, which "
                "were kept apart; if they are one category, spell them alike"
            )
        return column


def counts_by_text(tally: Tally) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, count in zip(tally.texts(), tally.counts().tolist(), strict=True):
        counts[text] += count
    return counts


def _is_gap(text: str, field: Field, reading: Reading) -> bool:
    if not reading.gaps.among_words(text):
        return False
    is_declared = text in (field.values or ()) and text not in ("", "?")
    return not is_declared or text in reading.gaps.added


def categories(tally: Tally, field: Field, reading: Reading) -> Coded:
    """The tally with its gaps marked, and with 1 and 1.0 as one value."""
    texts, declared = tally.texts(), set(field.values or ())
    known = [text for text in texts if not _is_gap(text, field, reading)]
    if field.values is not None and (strays := [text for text in known if text not in declared]):
        raise ValueError(
            f"line {tally.lines()[texts.index(strays[0])]:,} has {shown(strays[0])} in column "
            f"{shown(field.name)}, which is declared to hold {listed(field.values)}"
        )
    present = set(known)
    spelling = {
        text: whole
        if "." in text and not declared and (whole := whole_key(text)) in present
        else text
        for text in known
    }
    position = {value: at for at, value in enumerate(dict.fromkeys(spelling.values()))}
    positions = [position[spelling[text]] if text in spelling else -1 for text in texts]
    return Coded(list(position), tally.recoded(positions, len(position)))


def report_gaps(tally: Tally, field: Field, reading: Reading) -> None:
    """Count the gaps, and warn of any that could have been a category, like NA for Namibia."""
    for text, count in counts_by_text(tally).items():
        if _is_gap(text, field, reading):
            reading.n_missing[text] += count
            if text not in ("", "?", *reading.gaps.added) and field.values is None:
                reading.doubtful_gaps.setdefault(text, []).append(field.name)
