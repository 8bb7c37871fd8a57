"""Numbers as people write them. Python's `float` does the rounding, so it is exact."""

from __future__ import annotations

import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.tokens import UNSIGNED_NUMBER
from metacost_nb.files.tables.notes import option
from metacost_nb.table.units import CURRENCIES, is_currency

_PLAIN = re.compile(rf"[-+]?{UNSIGNED_NUMBER}")
_FORMATTED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>[A-Z]{{0,2}}[{CURRENCIES}]|(?:USD|EUR|GBP|CHF) )? ?"
    r"(?P<inner>-?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)(?P<last>-?)"
    rf"(?P<after> ?[%{CURRENCIES}]| ?\xb0[CF]?|[kmc]?[gm]| [^\W\d_]{{1,8}}(?:/[^\W\d_]+)?[23]?)?",
)
# A spreadsheet's accounting format writes zero as a dash beside the currency sign.
_ACCOUNTING_ZERO = re.compile(rf"([A-Z]{{0,2}}[{CURRENCIES}]) *-|- +([{CURRENCIES}])")
# Currencies whose users mostly group thousands with a point.
_POINT_GROUPED = re.compile(r"[\u20ac\u20bd]|R\$|EUR|\b(kr|z\u0142|K\u010d|Ft)\b")
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_LOOKALIKES = str.maketrans("\u2212\u2013\u2019", "--'")
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_MOST_MISSING_SPELLINGS = 100  # more in one block are not missing values, and will be refused
_LONGEST_FORMATTED = 100  # matching takes quadratic time


is_plain = _PLAIN.fullmatch


def parse(text: str, decimal: str) -> tuple[float, str] | None:
    """A number and its unit, if that is what the text is under this decimal mark."""
    if decimal == "." and _PLAIN.fullmatch(text):
        return float(text), ""
    if len(text) > _LONGEST_FORMATTED:
        return None
    text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).strip()
    if zero := _ACCOUNTING_ZERO.fullmatch(text):
        return 0.0, zero[1] or zero[2]
    is_bracketed = text.startswith("(") and text.endswith(")")
    match = _FORMATTED.fullmatch(text[1:-1] if is_bracketed else text)
    if not match or not _DIGITS[decimal].fullmatch(match["digits"]):
        return None
    signs = "-" * is_bracketed + match["sign"] + match["inner"] + match["last"]
    if len(signs) > 1:
        return None
    size = float(match["digits"].translate(_TO_PYTHON[decimal]))
    unit = (match["before"] or "").strip() + (match["after"] or "").strip()
    return -size if signs == "-" else size, unit


def unit_of(text: str) -> str | None:
    """The unit of a number under either decimal mark ("" if it has none); None for a word."""
    number = parse(text, ".") or parse(text, ",")
    return number[1] if number else None


def is_number(text: str) -> bool:
    return unit_of(text) is not None


def fits_unit(unit: str | None, usual: str) -> bool:
    """People leave out a currency sign now and then, but 12% among 0.3s is another scale."""
    return unit == usual or (unit == "" and is_currency(usual))


def usual_unit(units: Iterable[str | None]) -> str:
    counts = Counter(unit for unit in units if unit is not None)
    ranked = [unit for unit, _ in counts.most_common(2)] or [""]
    return ranked[1] if ranked[1:] and ranked[0] == "" and fits_unit("", ranked[1]) else ranked[0]


def mark_shown_by(text: str) -> str | None:
    """The only decimal mark under which the text is a number, or "?" for the likes of 1,234."""
    if "." not in text and "," not in text:
        return None
    point, comma = parse(text, "."), parse(text, ",")
    if point and comma:
        return "?"
    return "." if point else "," if comma else None


def mark_of(texts: Iterable[str]) -> str | None:
    """The decimal mark that these cells show, unless they show both or neither."""
    marks = {mark_shown_by(text) for text in texts} & {".", ","}
    return marks.pop() if len(marks) == 1 else None


def is_ambiguous(text: str, separator: str) -> bool:
    """Whether this could be read with either decimal mark, if no other cell shows which.

    Where commas part the cells, a point is a decimal mark and a comma groups thousands, but
    `1.500 EUR` is in doubt anywhere.
    """
    if "," in text:
        is_usual = separator == ","
    else:
        is_usual = separator != ";" and not _POINT_GROUPED.search(text)
    return not is_usual and mark_shown_by(text) == "?"


class NumberReader:
    """Reads one column's numbers, and holds it to one decimal mark and one unit."""

    def __init__(self, decimal: str | None, elsewhere: str | None, separator: str) -> None:
        self.decimal, self.unit = decimal, ""
        self.doubt: str | None = None  # a cell such as 1.234 that nothing in the file explains
        self._elsewhere, self._separator = elsewhere, separator
        self._has_numbers = False
        self._as_nan: dict[str, str] = {}  # the words met so far, which need no second look

    @property
    def reads_plain_numbers(self) -> bool:
        """Whether it is settled that a bare number needs no unit."""
        return self._has_numbers and not self.unit

    def read(self, cells: Sequence[str]) -> Floats:
        """NaN for each cell that is not a number."""
        joined = "\n".join(cells)
        if self.decimal is None and ("." in joined or "," in joined):
            self._choose_mark(cells)
        numbers = self._read_plain(cells, joined)
        if numbers is None:
            numbers = self._read_formatted(cells)
        self._has_numbers = self._has_numbers or not np.isnan(numbers).all()
        return numbers

    def _read_plain(self, cells: Sequence[str], joined: str) -> Floats | None:
        if self.unit or "_" in joined:  # Python reads 1_000
            return None
        if self.decimal == ",":
            if "." in joined or joined.count("\n") >= len(cells):
                return None
            cells = joined.replace(",", ".").split("\n")
        texts = map(self._as_nan.get, cells, cells) if self._as_nan else cells
        try:
            return np.fromiter(map(float, texts), np.float64, len(cells))
        except ValueError:
            return None

    def _read_formatted(self, cells: Sequence[str]) -> Floats:
        found = {cell: parse(cell.strip(), self.decimal or ".") for cell in dict.fromkeys(cells)}
        words = (cell for cell, number in found.items() if number is None and not is_number(cell))
        self._as_nan |= dict.fromkeys(itertools.islice(words, _MOST_MISSING_SPELLINGS), "nan")
        if not self._has_numbers:
            self.unit = usual_unit(number[1] for number in found.values() if number)
        value = {
            cell: number[0] if number and fits_unit(number[1], self.unit) else math.nan
            for cell, number in found.items()
        }
        return np.fromiter(map(value.__getitem__, cells), np.float64, len(cells))

    def _choose_mark(self, cells: Sequence[str]) -> None:
        unclear = None
        for cell in map(str.strip, cells):
            mark = mark_shown_by(cell)
            if mark == "?":
                unclear = unclear or cell
            elif mark:
                self.decimal = mark
                return
        if unclear is None:
            return
        self.decimal = self._elsewhere or "."
        if self._elsewhere is None and "," in unclear and self._separator != ",":
            raise ValueError(
                f"{unclear!r} may have a decimal comma or a thousands comma; say which with "
                f"{option('decimal', ',')} or {option('decimal', '.')}"
            )
        if self._elsewhere is None and ("," in unclear or is_ambiguous(unclear, self._separator)):
            self.doubt = unclear
